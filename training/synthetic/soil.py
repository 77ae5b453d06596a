"""The ground of a generated field: soil of any colour, with clods, stones, straw and things that are no plants."""

import cv2
import numpy as np
from numpy.random import Generator

from .lighting import Sun, cast_shadows
from .paint import Palette, blend, blur, log_uniform, make_axes, make_noise, soft_step, vary_brightness

BROWN_SOIL = Palette(hue=(20, 46), saturation=(0.15, 0.5), value=(0.28, 0.7))
RED_SOIL = Palette(hue=(8, 25), saturation=(0.35, 0.7), value=(0.3, 0.7))
BLACK_SOIL = Palette(hue=(-140, 45), saturation=(0, 0.15), value=(0.14, 0.4))
SOILS = (BROWN_SOIL, BROWN_SOIL, RED_SOIL, BLACK_SOIL)
STRAW = Palette(hue=(25, 52), saturation=(0.1, 0.55), value=(0.45, 0.95))
STONE = Palette(hue=(10, 50), saturation=(0, 0.35), value=(0.3, 0.95))
PAINT = Palette(hue=(-190, 55), saturation=(0, 0.8), value=(0.05, 1))  # Any hue but a leaf's.
SKYLIGHT = np.array([0.85, 0.95, 1.15, 0.9], np.float32)  # The colour of shadows.


def paint_field_soil(rng: Generator, size: int, angle: float) -> np.ndarray:
    """Bare soil in red, green, blue and near infrared, with wet patches, and furrows that run along `angle`."""
    tone = _draw_dead_colour(rng, SOILS[rng.integers(len(SOILS))])
    wet_tone = tone * np.float32(rng.uniform(0.55, 1)) * rng.lognormal(0, 0.04, len(tone)).astype(np.float32)
    wetness = soft_step(rng.uniform(0.5, 3) * make_noise(rng, size, grain=rng.uniform(60, 400), octaves=6))

    _, across = make_axes(size, angle)
    pixels_per_radian = log_uniform(rng, 1.5, 25)
    wobble = make_noise(rng, size, grain=60, octaves=2)
    furrows = rng.uniform(0, 0.1) * np.sin(across / pixels_per_radian + wobble)
    crumbs = log_uniform(rng, 0.02, 0.2) * make_noise(rng, size, grain=40, octaves=6, falloff=1.0)
    return vary_brightness(blend(tone, wet_tone, wetness), crumbs + furrows)


def roughen_soil(rng: Generator, soil: np.ndarray, sun: Sun) -> np.ndarray:
    """Perhaps add stones and straw, and the shadows of those and of clods."""
    size = len(soil)
    clod_size = log_uniform(rng, 3, 25)
    height = make_noise(rng, size, grain=clod_size) * clod_size * log_uniform(rng, 0.02, 0.3)
    if rng.random() < 0.5:
        stone_size = log_uniform(rng, 3, 20)
        stones = make_noise(rng, size, grain=stone_size, octaves=2, falloff=0.4) - rng.uniform(1, 2.8)
        soil = blend(soil, vary_brightness(_draw_dead_colour(rng, STONE), 0.2 * stones), soft_step(8 * stones))
        height += np.sqrt(np.maximum(stones, 0)) * stone_size / 3
    if rng.random() < 0.4:
        straw = _scatter_straw(rng, size)
        soil = blend(soil, _draw_dead_colour(rng, STRAW) * straw[..., None], blur(straw > 0, sigma=0.5))
        height += 3 * straw
    shade = blur(cast_shadows(height - height.min(), sun), sigma=0.7)
    return blend(soil, soil * SKYLIGHT * np.float32(rng.uniform(0.2, 0.85)), shade)


def paint_object(rng: Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The picture and the mask of a rectangle of any size, which stands for a marker, a road, a roof or water."""
    along, across = make_axes(size, rng.uniform(0, np.pi))
    half_length, half_width = (log_uniform(rng, 0.01, 2) * size for _ in range(2))
    offset = rng.uniform(-0.5, 0.5) * size
    mask = (np.abs(along - offset) < half_length) & (np.abs(across) < half_width)

    colour = _draw_dead_colour(rng, PAINT)
    colour[-1] = colour[0] * log_uniform(rng, 0.3, 1.3)
    ribs = 0.15 * rng.random() ** 2 * np.sin(along / log_uniform(rng, 1, 10))
    stains = log_uniform(rng, 0.005, 0.08) * make_noise(rng, size, grain=30, octaves=5, falloff=0.9)
    return vary_brightness(colour, ribs + stains), mask


def _draw_dead_colour(rng: Generator, palette: Palette) -> np.ndarray:
    """What is not alive is little brighter in the near infrared than in red."""
    rgb = palette.draw(rng)
    return np.append(rgb, rgb[0] * np.float32(rng.uniform(1.1, 1.35)))


def _scatter_straw(rng: Generator, size: int) -> np.ndarray:
    """The brightness of the topmost stalk at each pixel, and 0 where there is none."""
    straw = np.zeros((size, size), np.float32)
    usual_length = log_uniform(rng, 8, 70)
    thickness = 1 + int(usual_length / rng.uniform(15, 50))
    layers = log_uniform(rng, 0.01, 1.5)
    count = int(layers * size**2 / (usual_length * (thickness + 1)))
    starts = rng.uniform(0, size, (count, 2))
    ends = starts + rng.normal(0, usual_length, (count, 2))
    stalks = np.stack([starts, ends], axis=1).astype(np.int32)
    for stalk, brightness in zip(stalks, rng.uniform(0.55, 1.15, count), strict=True):
        cv2.polylines(straw, [stalk], False, brightness, thickness)
    return straw
