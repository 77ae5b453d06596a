"""A row crop with weeds, in red, green, blue and near infrared."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .lighting import Sun, cast_shadows
from .paint import Palette, blend, blur, log_uniform, make_noise, vary_brightness
from .plants import BANDS, CROP, SOIL, WEED, Canvas, LeafLayers, Species, draw_rosette
from .soil import paint_field_soil, roughen_soil

LEAF_COLOURS = Palette(hue=(72, 135), saturation=(0.3, 0.8), value=(0.25, 0.6))
SHADOW_DEPTHS = np.array([1, 0.95, 0.9, 0.7], np.float32)  # In BANDS. Leaves let infrared through.
LEAST_COVER = 0.35  # A pixel is labelled as a plant where leaves cover more than this share of it.
ROW_REACH = 0.75  # Scene widths either side of the centre, so that rows at any angle reach the corners.
MOST_LEAVES = 5000  # Of one species of weed, which bounds the time that a scene takes.
GIANT_SHARE = 0.2  # Of the species of weed. Those are few, and larger than the crop.


@dataclass(frozen=True)
class FieldScene:
    image: np.ndarray  # Rows x columns x BANDS: reflectance, from about 0 to 1.
    classes: np.ndarray  # SOIL, CROP or WEED, in bytes.


def generate_field(seed: int, size: int = 384, pixel_cm: float = 0.7) -> FieldScene:
    """A square scene. The same arguments always give the same scene."""
    rng = np.random.default_rng(seed)
    row_angle = rng.uniform(0, np.pi)
    sun = Sun(azimuth=rng.uniform(0, 2 * np.pi), elevation=rng.uniform(0.6, 1.4))
    leaves = _grow_plants(rng, size, pixel_cm, row_angle)
    cover = leaves.crop_cover + leaves.weed_cover
    mottling = rng.uniform(0.03, 0.2) * make_noise(rng, size, grain=log_uniform(rng, 4, 16), falloff=0.8)
    soil = roughen_soil(rng, paint_field_soil(rng, size, row_angle), sun)
    black = np.zeros(len(BANDS), np.float32)
    image = blend(soil, black, cover)  # The leaves' reflectance is premultiplied, so it is simply added.
    image += vary_brightness(leaves.reflectance, mottling)

    shade = blur(cast_shadows(leaves.height, sun), sigma=0.8)
    sun_share = rng.uniform(0, 0.75)
    image *= 1 - shade[..., None] * SHADOW_DEPTHS * sun_share
    lens_blur = rng.uniform(0.4, 0.9)
    return FieldScene(blur(image, lens_blur), _label_pixels(leaves, cover))


def _grow_plants(rng: Generator, size: int, pixel_cm: float, row_angle: float) -> LeafLayers:
    """One to four species of weed, and the crop over most of them. Lengths are drawn in centimetres."""
    row_gap = rng.uniform(30, 75) / pixel_cm
    crop = _draw_species(rng, CROP, radius=min(log_uniform(rng, 4, 24) / pixel_cm, row_gap * 0.55))
    plant_gap = np.clip(crop.radius * log_uniform(rng, 0.7, 3.5), 5 / pixel_cm, 35 / pixel_cm)

    canvas = Canvas(size)
    giants = []
    for _ in range(rng.integers(1, 5)):
        if rng.random() < GIANT_SHARE:
            giants.append(_draw_species(rng, WEED, crop.radius * rng.uniform(0.9, 2.2)))
        else:
            radius = min(log_uniform(rng, 1.2, 10) / pixel_cm, crop.radius * 0.8)
            _scatter_weeds(rng, canvas, _draw_species(rng, WEED, radius), cover=log_uniform(rng, 0.003, 0.5))
    _sow_rows(rng, canvas, crop, row_angle, row_gap, plant_gap)
    for giant in giants:
        _scatter_weeds(rng, canvas, giant, cover=log_uniform(rng, 0.02, 0.2))
    return canvas.render()


def _draw_species(rng: Generator, label: int, radius: float) -> Species:
    reflectance = np.r_[LEAF_COLOURS.draw(rng), rng.uniform(0.6, 0.95)]
    return Species(label, radius, draw_rosette(rng), reflectance, midrib=rng.uniform(0.85, 1.5))


def _scatter_weeds(rng: Generator, canvas: Canvas, weed: Species, cover: float) -> None:
    """One species, in patches: the plants fall at random on a log-normal map of density.

    Their circles add up to about `cover`, as a share of the scene.
    """
    size = canvas.size
    patchiness = rng.uniform(0.4, 2)
    patches = make_noise(rng, size, grain=rng.uniform(60, 250))
    density = np.exp(patchiness * patches).ravel().astype(float)
    count = min(1 + int(cover * size**2 / (np.pi * weed.radius**2)), MOST_LEAVES // weed.rosette.leaves)
    for pixel in rng.choice(density.size, count, p=density / density.sum()):
        y, x = divmod(pixel, size)
        canvas.add_plant(rng, weed, x, y, vigour=rng.lognormal(0, 0.3))


def _sow_rows(
    rng: Generator, canvas: Canvas, crop: Species, angle: float, row_gap: float, plant_gap: float
) -> None:
    """Straight rows, in which each plant stands a little off its place and some are missing."""
    middle = canvas.size / 2
    reach = canvas.size * ROW_REACH
    cos, sin = np.cos(angle), np.sin(angle)
    missing_share = rng.uniform(0, 0.35)
    for row in np.arange(-reach - rng.uniform(0, row_gap), reach, row_gap):
        for place in np.arange(-reach - rng.uniform(0, plant_gap), reach, plant_gap):
            along = place + rng.normal(0, plant_gap * 0.1)
            across = row + rng.normal(0, row_gap * 0.025)
            x = along * cos - across * sin
            y = along * sin + across * cos
            in_view = max(abs(x), abs(y)) < middle + crop.radius
            if in_view and rng.random() > missing_share:
                canvas.add_plant(rng, crop, x + middle, y + middle, vigour=rng.lognormal(0, 0.18))


def _label_pixels(leaves: LeafLayers, cover: np.ndarray) -> np.ndarray:
    is_plant = blur(cover, sigma=0.7) > LEAST_COVER
    mostly_crop = blur(leaves.crop_cover - leaves.weed_cover, sigma=0.7) > 0
    return np.where(is_plant, np.where(mostly_crop, CROP, WEED), SOIL).astype(np.uint8)
