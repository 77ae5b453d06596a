"""A row crop with weeds, in red, green, blue and near infrared."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from .paint import axes, blur, colour, log_uniform, noise, over, shadows

BANDS = ("red", "green", "blue", "nir")
CROP, WEED = 1, 2
ZOOM = 2  # Leaves are drawn finer than the pixels, then averaged.


@dataclass(frozen=True)
class Field:
    image: np.ndarray  # Rows x columns x BANDS, about 0 to 1.
    classes: np.ndarray  # 0 soil, 1 crop, 2 weed.


@dataclass(frozen=True)
class Species:
    label: int
    radius: float
    leaves: int
    leaf_length: float  # As a share of the radius: short leaves scatter, long ones form a rosette.
    leaf_width: float  # As a share of the length.
    reflectance: np.ndarray


class Canvas:
    """Leaves seen from above, each covering what was drawn before it."""

    def __init__(self, size: int) -> None:
        self.leaf_at = np.zeros((size * ZOOM, size * ZOOM), np.int32)
        self.leaves = [np.zeros(len(BANDS) + 2)]  # Reflectance, class and height; the first is soil.

    def plant(self, rng: Generator, species: Species, x: float, y: float, vigour: float) -> None:
        radius, turn = species.radius * vigour, rng.uniform(0, 360)
        for leaf in range(species.leaves):
            angle = turn + leaf * 137.5 + rng.normal(0, 12)
            reach = radius * (1 - 0.55 * leaf / species.leaves) * rng.uniform(0.75, 1.15)
            half = reach * species.leaf_length / 2
            direction = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
            centre = ((x, y) + direction * (reach - half)) * ZOOM
            extent = np.maximum([2 * half * ZOOM, 2 * half * species.leaf_width * ZOOM], 1.5)
            cv2.ellipse(self.leaf_at, (centre.tolist(), extent.tolist(), angle), len(self.leaves), -1)
            height = radius * (0.2 + 0.3 * leaf / species.leaves)
            self.leaves.append(np.r_[species.reflectance * rng.uniform(0.75, 1.25), species.label, height])

    def pixels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Reflectance times cover, the cover of crop and of weed, and height."""
        table = np.array(self.leaves, np.float32)
        planes = table[:, :4], table[:, 4] == CROP, table[:, 4] == WEED, table[:, 5]
        light, crop, weed, height = (
            cv2.resize(p.astype(np.float32)[self.leaf_at], None, None, 1 / ZOOM, 1 / ZOOM, cv2.INTER_AREA)
            for p in planes
        )
        return light, crop, weed, height


def field(seed: int, size: int = 384, pixel_cm: float = 0.7, ground: np.ndarray | None = None) -> Field:
    """A square scene; the same arguments always give the same scene.

    `ground` is a real RGB picture of bare soil of that size, from 0 to 1.
    """
    rng = np.random.default_rng(seed)
    angle, row_gap = rng.uniform(0, np.pi), rng.uniform(35, 70) / pixel_cm
    crop_radius = min(log_uniform(rng, 5, 24) / pixel_cm, row_gap * 0.5)
    crop = Species(
        CROP, crop_radius, int(rng.integers(5, 15)), rng.uniform(0.6, 0.9), rng.uniform(0.3, 0.7), leaf(rng)
    )
    canvas = Canvas(size)
    for _ in range(rng.integers(1, 4)):
        sow_weeds(rng, canvas, size, pixel_cm, crop_radius)
    sow_rows(rng, canvas, size, crop, angle, row_gap, rng.uniform(14, 28) / pixel_cm)

    light, crop_cover, weed_cover, height = canvas.pixels()
    cover = crop_cover + weed_cover
    light *= np.exp(rng.uniform(0.02, 0.12) * noise(rng, size, 4))[..., None]
    earth = soil(rng, size, angle) if ground is None else np.dstack([ground, ground[..., 0] * 1.2])
    image = over(earth, np.zeros(4, np.float32), cover) + light
    shade = blur(shadows(height, rng.uniform(0, 2 * np.pi), rng.uniform(0.6, 1.4)), 0.8)
    # Leaves let infrared through, so their shadows are paler in that band.
    image *= 1 - shade[..., None] * np.array([1, 1, 0.9, 0.75], np.float32) * rng.uniform(0, 0.6)
    classes = np.where(blur(cover, 0.7) > 0.35, np.where(blur(crop_cover - weed_cover, 0.7) > 0, CROP, WEED), 0)
    return Field(blur(image, rng.uniform(0.4, 1.1)), classes.astype(np.uint8))


def leaf(rng: Generator) -> np.ndarray:
    return np.r_[colour(rng, (85, 130), (0.55, 0.85), (0.25, 0.45)), rng.uniform(0.6, 0.95)]


def soil(rng: Generator, size: int, angle: float) -> np.ndarray:
    visible = colour(rng, (20, 42), (0.2, 0.5), (0.28, 0.5))
    tone = np.append(visible, visible[0] * np.float32(rng.uniform(1.0, 1.5)))
    furrows = np.sin(axes(size, angle)[1] / rng.uniform(1.5, 8) + noise(rng, size, 60, 2))
    stones = noise(rng, size, 4, 1) > rng.uniform(2.2, 3.5)
    texture = rng.uniform(0.04, 0.16) * noise(rng, size, 90, 7, 0.9) + rng.uniform(0, 0.07) * furrows
    return tone * np.exp(texture + np.float32(0.35) * stones)[..., None]


def sow_rows(
    rng: Generator, canvas: Canvas, size: int, crop: Species, angle: float, row_gap: float, plant_gap: float
) -> None:
    missing, cos, sin = rng.uniform(0, 0.35), np.cos(angle), np.sin(angle)
    for row in np.arange(-size * 0.75 - rng.uniform(0, row_gap), size * 0.75, row_gap):
        for place in np.arange(-size * 0.75 - rng.uniform(0, plant_gap), size * 0.75, plant_gap):
            along, across = place + rng.normal(0, plant_gap * 0.1), row + rng.normal(0, row_gap * 0.025)
            x, y = along * cos - across * sin, along * sin + across * cos
            if max(abs(x), abs(y)) < size / 2 + crop.radius and rng.random() > missing:
                canvas.plant(rng, crop, x + size / 2, y + size / 2, rng.lognormal(0, 0.18))


def sow_weeds(rng: Generator, canvas: Canvas, size: int, pixel_cm: float, crop_radius: float) -> None:
    radius = min(log_uniform(rng, 2, 9) / pixel_cm, crop_radius * 0.8)
    leaves, length, width = [(4, 0.9, 0.5), (7, 1.0, 0.1), (18, 0.3, 0.7)][
        rng.integers(3)
    ]  # Seedling, grass, herb.
    species = Species(WEED, radius, leaves, length, width, leaf(rng))
    density = np.exp(rng.uniform(0.4, 2) * noise(rng, size, rng.uniform(60, 250))).ravel().astype(float)
    count = int((size * pixel_cm / 100) ** 2 * log_uniform(rng, 1, 50))
    for spot in rng.choice(density.size, count, p=density / density.sum()):
        canvas.plant(rng, species, spot % size, spot // size, rng.lognormal(0, 0.3))
