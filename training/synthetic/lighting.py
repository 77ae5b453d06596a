"""Sunlight, skylight and shadows on a height field that is seen from straight above."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from .paint import blur, make_noise, soft_step

SHADOW_BIAS = 0.3  # Pixels of height. An obstacle must hide the sun by more than this to cast any shadow.
OPAQUE = 0.7  # Foliage that is less opaque than this leaves a hole in its crown's shadow.
SHADOW_SLICES = 10  # The heights at which a crown's outline is projected onto the ground.


class Sun(NamedTuple):
    azimuth: float  # Where it shines from, clockwise from the right of the image.
    elevation: float  # Above the horizon.


def light_orchard(
    rng: Generator, trees: np.ndarray, floor: np.ndarray, opacity: np.ndarray, diameter: float, low_sun: bool
) -> np.ndarray:
    """The RGB light that falls on each pixel, about 1 on open, level ground.

    `trees` and `floor` are heights, `opacity` is that of the canopy, and `diameter` is that of the usual crown.
    """
    height = np.maximum(trees, floor)
    sun = Sun(azimuth=rng.uniform(0, 2 * np.pi), elevation=rng.uniform(0.4, 0.85 if low_sun else 1.4))
    clear_sky = rng.random() < 0.8 or low_sun
    sun_share = rng.uniform(0.4, 0.95) if clear_sky else rng.uniform(0, 0.25)

    shade = cast_shadows(height, sun)
    if rng.random() < 0.65:
        # Light passes under a crown that stands on a trunk, so its shadow lies apart and has its shape.
        of_crowns = _project_crowns(trees, opacity, sun, depth=rng.uniform(0.55, 0.9))
        shade = np.where(trees > 0, shade, np.maximum(of_crowns, cast_shadows(floor, sun)))
    shade = _soften_shadows(rng, shade, opacity)

    sunlight = (1 - shade) * _shade_slopes(rng, height, opacity, sun)
    skylight = _light_from_sky(rng, height, diameter)
    return (1 - sun_share) * skylight + sun_share * sunlight[..., None]


def cast_shadows(height: np.ndarray, sun: Sun) -> np.ndarray:
    """1 where something taller hides the sun, and 0 in the light.

    The top of the shadow over each pixel is the highest of the obstacles towards the sun, each lowered by the fall
    of a ray over its distance. Each pass doubles the distance that this running maximum covers.
    """
    fall_per_pixel = float(np.tan(sun.elevation))
    longest_shadow = height.max() / fall_per_pixel
    shadow_top = height
    step = 1.0
    while step < longest_shadow + 1:
        away_from_sun = np.array([[1, 0, -step * np.cos(sun.azimuth)], [0, 1, -step * np.sin(sun.azimuth)]])
        obstacles = cv2.warpAffine(shadow_top, away_from_sun, height.shape[::-1])
        shadow_top = np.maximum(shadow_top, obstacles - step * fall_per_pixel)
        step *= 2
    return np.clip(shadow_top - height - SHADOW_BIAS, 0, 1)


def _project_crowns(height: np.ndarray, opacity: np.ndarray, sun: Sun, depth: float) -> np.ndarray:
    """The shadows on level ground of crowns that fill only the top `depth` of their height, as a share of it."""
    rows, columns = np.nonzero((height > 0) & (opacity > OPAQUE))
    tops = height[rows, columns]
    shade = np.zeros(height.shape, np.float32)
    for share in np.linspace(1 - depth, 1, SHADOW_SLICES):
        reach = tops * share / np.tan(sun.elevation)
        y = (rows - reach * np.sin(sun.azimuth)).round().astype(int)
        x = (columns - reach * np.cos(sun.azimuth)).round().astype(int)
        in_scene = (np.minimum(y, x) >= 0) & (np.maximum(y, x) < len(height))
        shade[y[in_scene], x[in_scene]] = 1
    return shade


def _soften_shadows(rng: Generator, shade: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """Add a penumbra and sun flecks, and lighten the shadows that fall on leaves."""
    shade = blur(shade, sigma=rng.uniform(0.5, 1.5))
    noise = make_noise(rng, len(shade), grain=rng.uniform(2, 8))
    flecks = soft_step(1.5 * noise - rng.uniform(0.5, 4.5))
    shade *= 1 - flecks * 0.8
    translucency = rng.uniform(0, 0.4)
    shade *= 1 - opacity * translucency
    return shade


def _shade_slopes(rng: Generator, height: np.ndarray, opacity: np.ndarray, sun: Sun) -> np.ndarray:
    """Lambertian shading: the sunlight on each slope as a multiple of that on level ground, at lower contrast."""
    south, east = np.gradient(blur(height, sigma=0.8))
    rise_towards_sun = east * float(np.cos(sun.azimuth)) + south * float(np.sin(sun.azimuth))
    normal_length = np.sqrt(1 + east**2 + south**2)
    lambert = np.maximum(1 - rise_towards_sun / float(np.tan(sun.elevation)), 0) / normal_length
    lambert *= 1 + 0.3 * opacity  # Sunlit leaves are brighter than their slopes alone would make them.
    contrast = rng.uniform(0.2, 0.9)
    return 1 + (lambert - 1) * contrast


def _light_from_sky(rng: Generator, height: np.ndarray, diameter: float) -> np.ndarray:
    """Bluish RGB light with ambient occlusion: less of it reaches what lies below its surroundings."""
    below_surroundings = blur(height, sigma=diameter / 9) - height
    occlusion = np.clip(below_surroundings / (diameter * 0.18), -0.3, 1)
    brightness = 1 - rng.uniform(0.05, 0.6) * occlusion
    sky_colour = np.array([0.92, 1, rng.uniform(0.95, 1.5)], np.float32)
    return brightness[..., None] * sky_colour
