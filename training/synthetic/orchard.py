"""An orchard at about 10 cm a pixel: rough crowns as a height field, lit by the sun."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from .ground import Ground, ground
from .paint import blur, bumps, colour, grain, log_uniform, noise, over, ramp, shadows, silhouettes


@dataclass(frozen=True)
class Orchard:
    image: np.ndarray  # Rows x columns x RGB, in bytes.
    crowns: np.ndarray  # A number for each tree, 0 on the ground.


@dataclass(frozen=True)
class Planting:
    """Lengths are in pixels."""

    diameter: float
    tree_gap: float
    row_gap: float
    angle: float = 0.3
    stagger: float = 0.0  # Shift from row to row, as a share of `tree_gap`.
    jitter: float = 0.03
    missing: float = 0.05
    saplings: float = 0.0
    size_spread: float = 0.1
    ailing: float = 0.0  # The share of trees that have lost leaves, or their colour.

    @classmethod
    def random(cls, rng: Generator) -> Planting:
        diameter = log_uniform(rng, 22, 66) if rng.random() < 0.75 else log_uniform(rng, 11, 115)
        tree_gap = diameter * (rng.uniform(0.68, 1.05) if rng.random() < 0.42 else log_uniform(rng, 1.05, 2.8))
        return cls(
            diameter,
            tree_gap,
            row_gap=max(tree_gap * rng.uniform(1, 1.5), diameter * rng.uniform(0.95, 1.7)),
            angle=rng.uniform(0, np.pi),
            stagger=float(rng.choice([0, 0.5, rng.random()])),
            jitter=rng.uniform(0.01, 0.09) if rng.random() < 0.85 else 0.3,
            missing=float(rng.choice([0, 0.05, 0.15, 0.4, 0.8, 1], p=[0.25, 0.3, 0.2, 0.13, 0.07, 0.05])),
            saplings=float(rng.choice([0, 0, 0.15, 0.5])),
            size_spread=rng.uniform(0.04, 0.25),
        )

    def trees(self, rng: Generator, plantable: np.ndarray) -> Iterator[tuple[float, float, float]]:
        """Column, row and radius of each tree that shows in the scene."""
        size, cos, sin = len(plantable), np.cos(self.angle), np.sin(self.angle)
        reach = int(size / self.tree_gap) + 2
        for row in range(-reach, reach):
            for place in range(-reach, reach):
                along = (place + row * self.stagger % 1 + rng.normal(0, self.jitter)) * self.tree_gap
                across = row * self.row_gap + rng.normal(0, self.jitter) * self.tree_gap
                x, y = size / 2 + along * cos - across * sin, size / 2 + along * sin + across * cos
                radius = self.diameter / 2 * min(rng.lognormal(0, self.size_spread), 1.35)
                radius = max(4.5, radius * (rng.uniform(0.25, 0.7) if rng.random() < self.saplings else 1))
                in_view = min(x, y) > -radius and max(x, y) < size + radius
                if in_view and rng.random() > self.missing and plantable[_clamp(y, size), _clamp(x, size)]:
                    yield x, y, radius


def _clamp(position: float, size: int) -> int:
    return int(min(max(position, 0), size - 1))


def orchard(
    seed: int,
    size: int = 320,
    planting: Planting | None = None,
    backdrop: np.ndarray | None = None,
    foliage: np.ndarray | None = None,
    low_sun: bool = False,
) -> Orchard:
    """A square scene; the same arguments always give the same scene.

    `backdrop` and `foliage` are real RGB pictures of that size, from 0 to 1, to use as ground and leaves.
    """
    rng = np.random.default_rng(seed)
    planting = planting or Planting.random(rng)
    site = ground(rng, size, planting.angle, planting.row_gap)
    if backdrop is not None:
        site = Ground(backdrop, np.zeros_like(site.height), np.ones_like(site.plantable))
    tufts = bumps(rng, size, max(1.2, planting.diameter * log_uniform(rng, 0.02, 0.1)))
    tufts = (tufts + rng.uniform(0.3, 1) * noise(rng, size, planting.diameter / 5, 4, 0.8)) / 1.2
    height, crowns = grow(rng, planting, site.plantable, tufts)

    # Thin crowns let the ground show through, most of all at their rims.
    rim = 1 - blur(crowns > 0, planting.diameter / 12)
    gaps = noise(rng, size, rng.uniform(1.5, 4), 2) - tufts / 2 + 3 * rim > rng.uniform(1.8, 7)
    opacity = blur((crowns > 0) & ~gaps, 0.55)
    canopy = leaves(rng, crowns, tufts, foliage, site.albedo)
    if planting.ailing:
        canopy, opacity = ailing(rng, crowns, planting.ailing, canopy, opacity)
    albedo = over(site.albedo, canopy, opacity)
    albedo *= np.exp(grain(rng, size))[..., None]
    # Light grazes a crown's rim, and little reaches the ground beneath it.
    albedo *= 1 - max(rng.uniform(-0.3, 0.45), 0) * (4 * rim * (1 - rim))[..., None] ** 2
    lit = albedo * light(rng, height, site.height, opacity, planting.diameter, low_sun)
    return Orchard(photograph(rng, lit), outlined(crowns))


def grow(
    rng: Generator, planting: Planting, plantable: np.ndarray, tufts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The height of the canopy, and the tree that is on top at each pixel."""
    size = len(plantable)
    height, crowns = np.zeros((size, size), np.float32), np.zeros((size, size), np.int32)
    lobing, ragged, trunk = rng.uniform(0.05, 0.55), rng.uniform(0.03, 0.16), rng.uniform(0.05, 1.1)
    dome, rough = rng.uniform(0.5, 1.1), log_uniform(rng, 0.015, 0.14)
    for number, (x, y, radius) in enumerate(planting.trees(rng, plantable), 1):
        rows, columns = (slice(_clamp(c - 1.5 * radius, size), _clamp(c + 1.5 * radius, size) + 1) for c in (y, x))
        down, right = np.ogrid[rows, columns]
        offset = (((right - x) + 1j * (down - y)) * np.exp(1j * rng.uniform(0, np.pi)) / radius).astype("c8")
        offset.real *= rng.lognormal(0, 0.08)
        # One central mass, and boughs that reach the outline.
        count = int(rng.integers(5, 15))
        girth = np.r_[1 - lobing, rng.uniform(0.2, 0.5, count)]
        spokes = np.exp(2j * np.pi * (np.arange(count) + rng.normal(0, 0.4, count)) / count)
        centres = np.r_[0, spokes * (1 - girth[1:]) * rng.uniform(0.7, 1.2, count)]
        girth, centres = girth[:, None, None], centres[:, None, None]
        inside = girth**2 - np.abs(offset - centres) ** 2 + 1.5 * ragged * girth * tufts[rows, columns]
        boughs = np.sqrt(np.maximum(inside, 0)) + 0.4 * (1 - np.abs(centres))
        surface = np.maximum(trunk + dome * boughs + rough * tufts[rows, columns], 0.05)
        surface = np.where(inside > 0, surface, 0).max(0) * radius
        on_top = surface > height[rows, columns]
        height[rows, columns][on_top], crowns[rows, columns][on_top] = surface[on_top], number
    return height, crowns


def leaves(
    rng: Generator, crowns: np.ndarray, tufts: np.ndarray, foliage: np.ndarray | None, floor: np.ndarray
) -> np.ndarray:
    size = len(crowns)
    green, silver, dark = (
        ((62, 110), (0.35, 0.85), (0.25, 0.6)),
        ((52, 135), (0.1, 0.42), (0.3, 0.8)),
        ((20, 170), (0.1, 0.6), (0.1, 0.38)),
    )
    tone = colour(rng, *[green, silver, dark][rng.choice(3, p=[0.45, 0.33, 0.22])])
    if floor[..., 1].mean() > 1.1 * floor[..., 0].mean() and rng.random() < 0.45:
        # As green as the grass, so that only shape and shade tell.
        tone = floor.mean((0, 1)) * rng.uniform(0.5, 0.95) * rng.lognormal(0, 0.07, 3).astype(np.float32)
    if foliage is None:
        flush = tone * np.array([rng.uniform(1, 1.7), rng.uniform(1, 1.4), rng.uniform(0.7, 1.4)], np.float32)
        speckle = log_uniform(rng, 0.04, 0.32) * noise(rng, size, rng.uniform(1.5, 5), 3, 1.0)
        texture = over(tone, flush, ramp(tufts * 0.6)) * np.exp(speckle + rng.uniform(0, 0.2) * tufts)[..., None]
    else:
        detail = np.log((foliage + 0.03) / (blur(foliage, 6) + 0.03))
        if rng.random() < 0.5:
            tone = blur(foliage, 12) * np.float32(tone.mean() / foliage.mean())
        texture = tone * np.exp(detail.clip(-1.5, 0.8) * min(rng.uniform(0.15, 0.45) / (detail.std() + 1e-6), 3))
    # Small dark hollows between the leaves.
    hollows = ramp(2 * (noise(rng, size, rng.uniform(1.5, 4), 2, 1.0) - tufts / 2 - rng.uniform(0.3, 2)))
    texture *= 1 - rng.uniform(0.1, 0.8) * hollows[..., None]
    count = crowns.max() + 1
    own_tint = rng.lognormal(0, rng.uniform(0.02, 0.16), (count, 1)) * rng.lognormal(0, 0.04, (count, 3))
    return (
        texture * own_tint.astype(np.float32)[cv2.dilate(crowns.astype(np.float32), np.ones((3, 3))).astype(int)]
    )


def ailing(
    rng: Generator, crowns: np.ndarray, share: float, canopy: np.ndarray, opacity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Some crowns as grey twigs or pale leaves, through which the ground shows."""
    count, size = crowns.max() + 1, len(crowns)
    loss = ((rng.random(count) < share) * rng.uniform(0.4, 1, count)).astype(np.float32)[outlined(crowns)]
    grey, pale = ((10, 60), (0.05, 0.3), (0.25, 0.6)), ((55, 90), (0.4, 0.75), (0.4, 0.65))
    twigs = (
        colour(rng, *(grey if rng.random() < 0.65 else pale)) * np.exp(0.25 * noise(rng, size, 2, 2))[..., None]
    )
    thinned = ramp(noise(rng, size, 2.5, 2) - rng.uniform(0, 1)) * loss
    return over(canopy, twigs, loss), opacity * (1 - 0.7 * thinned)


def light(
    rng: Generator, trees: np.ndarray, floor: np.ndarray, canopy: np.ndarray, diameter: float, low_sun: bool
) -> np.ndarray:
    """Sun and sky light on each pixel, in RGB, from the heights of the trees and of all else."""
    height = np.maximum(trees, floor)
    azimuth, elevation = rng.uniform(0, 2 * np.pi), rng.uniform(0.4, 0.85 if low_sun else 1.4)
    sun = rng.uniform(0.4, 0.95) if rng.random() < 0.8 or low_sun else rng.uniform(0, 0.25)
    shade = shadows(height, azimuth, elevation)
    if rng.random() < 0.65:
        # Light passes under a crown that stands on a trunk, so its shadow lies apart and has its shape.
        thrown = silhouettes(trees, canopy, azimuth, elevation, rng.uniform(0.55, 0.9))
        shade = np.where(trees > 0, shade, np.maximum(thrown, shadows(floor, azimuth, elevation)))
    shade = blur(shade, rng.uniform(0.5, 1.5))
    shade *= (
        1 - ramp(1.5 * noise(rng, len(height), rng.uniform(2, 8), 3) - rng.uniform(0.5, 4.5)) * 0.8
    )  # Sun flecks.
    shade *= 1 - canopy * rng.uniform(0, 0.4)
    south, east = np.gradient(blur(height, 0.8))
    towards = east * float(np.cos(azimuth)) + south * float(np.sin(azimuth))
    facing = np.maximum(1 - towards / float(np.tan(elevation)), 0) / np.sqrt(1 + east**2 + south**2)
    direct = (1 - shade) * (1 + (facing * (1 + 0.3 * canopy) - 1) * rng.uniform(0.2, 0.9))
    enclosed = np.clip((blur(height, diameter / 9) - height) / (diameter * 0.18), -0.3, 1)
    sky = (1 - rng.uniform(0.05, 0.6) * enclosed)[..., None] * np.array(
        [0.92, 1, rng.uniform(0.95, 1.5)], np.float32
    )
    return (1 - sun) * sky + sun * direct[..., None]


def photograph(rng: Generator, scene: np.ndarray) -> np.ndarray:
    """Through a lens and a JPEG encoder."""
    image = blur(scene, log_uniform(rng, 0.3, 0.7) if rng.random() < 0.65 else rng.uniform(0.7, 2.6))
    if rng.random() < 0.2:  # Noise reduction flattens fine texture.
        image = cv2.bilateralFilter(image, 7, rng.uniform(0.05, 0.3), 3)
    exposure = min(1, 0.62 / image.mean())
    pixels = np.clip(image[..., ::-1] * exposure * 255, 1, 255).astype(np.uint8)
    encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(65, 99))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


def outlined(crowns: np.ndarray) -> np.ndarray:
    """Crowns as a person would draw them: across small notches, not around every twig."""
    nearest = cv2.dilate(crowns.astype(np.float32), np.ones((5, 5))).astype(np.int32)
    return np.where(blur(crowns > 0, 1.6) > 0.3, np.where(crowns > 0, crowns, nearest), 0)
