"""The colour and texture of generated crowns, before any light or shade."""

import numpy as np
from numpy.random import Generator

from .canopy import Canopy, dilate_crowns, smooth_outlines
from .paint import Palette, blend, blur, log_uniform, make_noise, soft_step, vary_brightness

GREEN_LEAVES = Palette(hue=(62, 110), saturation=(0.35, 0.85), value=(0.25, 0.6))
SILVER_LEAVES = Palette(hue=(52, 135), saturation=(0.1, 0.42), value=(0.3, 0.8))
DARK_LEAVES = Palette(hue=(20, 170), saturation=(0.1, 0.6), value=(0.1, 0.38))
PALE_LEAVES = Palette(hue=(55, 90), saturation=(0.4, 0.75), value=(0.4, 0.65))
GREY_TWIGS = Palette(hue=(10, 60), saturation=(0.05, 0.3), value=(0.25, 0.6))

GRASSY = 1.1  # A floor whose green is more than this multiple of its red is taken for grass.
BLACK_OFFSET = 0.03  # Added to a photograph's values, to keep their logarithms finite.
LARGEST_CONTRAST_GAIN = 3  # For the detail of a photograph that has little.


def thin_crowns(rng: Generator, canopy: Canopy, rim: np.ndarray) -> np.ndarray:
    """The canopy's opacity. The ground shows through between the tufts, most of all where `rim` is high."""
    noise = make_noise(rng, len(rim), grain=rng.uniform(1.5, 4), octaves=2)
    thinness = noise - canopy.tufts / 2 + 3 * rim
    gaps = thinness > rng.uniform(1.8, 7)
    return blur((canopy.crowns > 0) & ~gaps, sigma=0.55)


def paint_foliage(rng: Generator, canopy: Canopy, floor: np.ndarray, photo: np.ndarray | None) -> np.ndarray:
    """RGB leaves over the whole scene, with the texture of a `photo` of real foliage if there is one."""
    tone = _draw_leaf_tone(rng, floor)
    leaves = _invent_texture(rng, tone, canopy.tufts) if photo is None else _borrow_texture(rng, tone, photo)

    # Small dark hollows lie between the tufts.
    noise = make_noise(rng, len(floor), grain=rng.uniform(1.5, 4), octaves=2, falloff=1.0)
    hollows = soft_step(2 * (noise - canopy.tufts / 2 - rng.uniform(0.3, 2)))
    darkness = rng.uniform(0.1, 0.8)
    leaves *= 1 - darkness * hollows[..., None]
    return leaves * _tint_crowns(rng, canopy.crowns)


def defoliate(
    rng: Generator, crowns: np.ndarray, share: float, leaves: np.ndarray, opacity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """New leaves and opacity, in which a `share` of the crowns are grey twigs or pale leaves, and thinner."""
    size = len(crowns)
    count = crowns.max() + 1
    is_ailing = rng.random(count) < share
    loss_by_tree = np.where(is_ailing, rng.uniform(0.4, 1, count), 0).astype(np.float32)
    loss = loss_by_tree[smooth_outlines(crowns)]

    palette = GREY_TWIGS if rng.random() < 0.65 else PALE_LEAVES
    remains = vary_brightness(palette.draw(rng), 0.25 * make_noise(rng, size, grain=2, octaves=2))
    gaps = soft_step(make_noise(rng, size, grain=2.5, octaves=2) - rng.uniform(0, 1)) * loss
    return blend(leaves, remains, loss), opacity * (1 - 0.7 * gaps)


def _draw_leaf_tone(rng: Generator, floor: np.ndarray) -> np.ndarray:
    palettes = GREEN_LEAVES, SILVER_LEAVES, DARK_LEAVES
    tone = palettes[rng.choice(len(palettes), p=[0.45, 0.33, 0.22])].draw(rng)
    red, green = floor[..., 0], floor[..., 1]
    if green.mean() > GRASSY * red.mean() and rng.random() < 0.45:
        # As green as the grass, so that only shape and shade tell a tree.
        darker_grass = floor.mean(axis=(0, 1)) * rng.uniform(0.5, 0.95)
        return darker_grass * rng.lognormal(0, 0.07, 3).astype(np.float32)
    return tone


def _invent_texture(rng: Generator, tone: np.ndarray, tufts: np.ndarray) -> np.ndarray:
    """Speckled leaves, with lighter young growth on top of each tuft."""
    rgb_gains = np.array([rng.uniform(1, 1.7), rng.uniform(1, 1.4), rng.uniform(0.7, 1.4)], np.float32)
    leaves = blend(tone, tone * rgb_gains, soft_step(tufts * 0.6))
    speckle_contrast = log_uniform(rng, 0.04, 0.32)
    speckle = speckle_contrast * make_noise(rng, len(tufts), grain=rng.uniform(1.5, 5), falloff=1.0)
    tuft_contrast = rng.uniform(0, 0.2)
    return vary_brightness(leaves, speckle + tuft_contrast * tufts)


def _borrow_texture(rng: Generator, tone: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """A photograph's fine detail, by a high-pass filter on its logarithm, on `tone` or on its own colours."""
    detail = np.log((photo + BLACK_OFFSET) / (blur(photo, sigma=6) + BLACK_OFFSET))
    if rng.random() < 0.5:
        tone = blur(photo, sigma=12) * np.float32(tone.mean() / photo.mean())
    contrast = rng.uniform(0.15, 0.45)
    gain = min(contrast / (detail.std() + 1e-6), LARGEST_CONTRAST_GAIN)
    return tone * np.exp(detail.clip(-1.5, 0.8) * gain)


def _tint_crowns(rng: Generator, crowns: np.ndarray) -> np.ndarray:
    """RGB factors for each pixel, which give every tree a brightness and a hue of its own."""
    count = crowns.max() + 1
    brightness_spread = rng.uniform(0.02, 0.16)
    brightness = rng.lognormal(0, brightness_spread, (count, 1))
    colour_cast = rng.lognormal(0, 0.04, (count, 3))
    tints = (brightness * colour_cast).astype(np.float32)
    return tints[dilate_crowns(crowns, pixels=1)]  # A crown's soft edge reaches beyond its own pixels.
