"""A row crop with weeds, in red, green, blue and near infrared."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .lighting import Sun, cast_shadows
from .paint import Palette, blend, blur, log_uniform, make_axes, make_noise, vary_brightness
from .plants import BANDS, CROP, SOIL, WEED, Canvas, LeafLayers, Rosette, Species

LEAF_COLOURS = Palette(hue=(85, 130), saturation=(0.55, 0.85), value=(0.25, 0.45))
SOIL_COLOURS = Palette(hue=(20, 42), saturation=(0.2, 0.5), value=(0.28, 0.5))
SEEDLING = Rosette(leaves=4, leaf_length=0.9, leaf_width=0.5)
GRASS = Rosette(leaves=7, leaf_length=1.0, leaf_width=0.1)
HERB = Rosette(leaves=18, leaf_length=0.3, leaf_width=0.7)
WEED_ROSETTES = (SEEDLING, GRASS, HERB)

SOIL_NIR_OVER_RED = 1.2  # For a picture of soil that has no infrared band.
SHADOW_DEPTHS = np.array([1, 1, 0.9, 0.75], np.float32)  # In BANDS. Leaves let infrared through.
LEAST_COVER = 0.35  # A pixel is labelled as a plant where leaves cover more than this share of it.
ROW_REACH = 0.75  # Scene widths either side of the centre, so that rows at any angle reach the corners.


@dataclass(frozen=True)
class FieldScene:
    image: np.ndarray  # Rows x columns x BANDS: reflectance, from about 0 to 1.
    classes: np.ndarray  # SOIL, CROP or WEED, in bytes.


def generate_field(
    seed: int, size: int = 384, pixel_cm: float = 0.7, backdrop: np.ndarray | None = None
) -> FieldScene:
    """A square scene. The same arguments always give the same scene.

    `backdrop` is an RGB picture of bare soil of that size, from 0 to 1, for the plants to grow on.
    """
    rng = np.random.default_rng(seed)
    row_angle = rng.uniform(0, np.pi)
    leaves = _grow_plants(rng, size, pixel_cm, row_angle)
    cover = leaves.crop_cover + leaves.weed_cover
    mottling = rng.uniform(0.02, 0.12) * make_noise(rng, size, grain=4)
    if backdrop is None:
        image = paint_field_soil(rng, size, row_angle)
    else:
        image = np.dstack([backdrop, backdrop[..., 0] * SOIL_NIR_OVER_RED])
    black = np.zeros(len(BANDS), np.float32)
    image = blend(image, black, cover)  # The leaves' reflectance is premultiplied, so it is simply added.
    image += vary_brightness(leaves.reflectance, mottling)

    sun = Sun(azimuth=rng.uniform(0, 2 * np.pi), elevation=rng.uniform(0.6, 1.4))
    shade = blur(cast_shadows(leaves.height, sun), sigma=0.8)
    sun_share = rng.uniform(0, 0.6)
    image *= 1 - shade[..., None] * SHADOW_DEPTHS * sun_share
    lens_blur = rng.uniform(0.4, 1.1)
    return FieldScene(blur(image, lens_blur), _label_pixels(leaves, cover))


def paint_field_soil(rng: Generator, size: int, angle: float) -> np.ndarray:
    """Bare soil in BANDS, with clods, pale stones, and furrows that run along `angle`."""
    rgb = SOIL_COLOURS.draw(rng)
    nir = rgb[0] * np.float32(rng.uniform(1.0, 1.5))

    _, across = make_axes(size, angle)
    pixels_per_radian = rng.uniform(1.5, 8)
    wobble = make_noise(rng, size, grain=60, octaves=2)
    furrows = np.sin(across / pixels_per_radian + wobble)
    stones = make_noise(rng, size, grain=4, octaves=1) > rng.uniform(2.2, 3.5)
    clods = rng.uniform(0.04, 0.16) * make_noise(rng, size, grain=90, octaves=7, falloff=0.9)
    furrow_contrast = rng.uniform(0, 0.07)
    return vary_brightness(np.append(rgb, nir), clods + furrow_contrast * furrows + np.float32(0.35) * stones)


def _grow_plants(rng: Generator, size: int, pixel_cm: float, row_angle: float) -> LeafLayers:
    """One to three species of weed, and the crop over them. Lengths are drawn in centimetres."""
    row_gap = rng.uniform(35, 70) / pixel_cm
    crop_radius = min(log_uniform(rng, 5, 24) / pixel_cm, row_gap * 0.5)
    rosette = Rosette(
        leaves=int(rng.integers(5, 15)), leaf_length=rng.uniform(0.6, 0.9), leaf_width=rng.uniform(0.3, 0.7)
    )
    crop = Species(CROP, crop_radius, rosette, _draw_leaf_reflectance(rng))

    canvas = Canvas(size)
    for _ in range(rng.integers(1, 4)):
        _scatter_weeds(rng, canvas, pixel_cm, largest_radius=crop_radius * 0.8)
    plant_gap = rng.uniform(14, 28) / pixel_cm
    _sow_rows(rng, canvas, crop, row_angle, row_gap, plant_gap)
    return canvas.render()


def _draw_leaf_reflectance(rng: Generator) -> np.ndarray:
    rgb = LEAF_COLOURS.draw(rng)
    nir = rng.uniform(0.6, 0.95)
    return np.r_[rgb, nir]


def _scatter_weeds(rng: Generator, canvas: Canvas, pixel_cm: float, largest_radius: float) -> None:
    """One species, in patches: the plants fall at random on a log-normal map of density."""
    size = canvas.size
    radius = min(log_uniform(rng, 2, 9) / pixel_cm, largest_radius)
    rosette = WEED_ROSETTES[rng.integers(len(WEED_ROSETTES))]
    weed = Species(WEED, radius, rosette, _draw_leaf_reflectance(rng))

    patchiness = rng.uniform(0.4, 2)
    patches = make_noise(rng, size, grain=rng.uniform(60, 250))
    density = np.exp(patchiness * patches).ravel().astype(float)
    area_m2 = (size * pixel_cm / 100) ** 2
    plants_per_m2 = log_uniform(rng, 1, 50)
    for pixel in rng.choice(density.size, int(area_m2 * plants_per_m2), p=density / density.sum()):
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
