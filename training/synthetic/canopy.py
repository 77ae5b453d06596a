"""The shapes of generated crowns, as a height field seen from above."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from .layout import OrchardLayout, clamp_index
from .paint import blur, log_uniform, make_bumps, make_noise

CROWN_REACH = 1.5  # Radii from the trunk. A crown is drawn only within this window.
LOWEST_FOLIAGE = 0.05  # Radii above the ground, so that every pixel of a crown has a height.


@dataclass(frozen=True)
class Canopy:
    """Arrays of rows x columns."""

    height: np.ndarray  # 0 on the ground.
    crowns: np.ndarray  # The number of the tree that is on top, from 1; 0 on the ground.
    tufts: np.ndarray  # The fine relief of foliage, everywhere, with a standard deviation of about 1.


@dataclass(frozen=True)
class Habit:
    """The growth habit that the trees of one orchard share. Lengths are in crown radii."""

    lobing: float  # How far the central mass stays inside the outline, which leaves the boughs standing out.
    raggedness: float  # How far tufts move the outline.
    trunk_height: float
    doming: float  # The height of the crown over its radius: 1 for a sphere.
    roughness: float  # How far tufts raise the surface.

    @classmethod
    def draw(cls, rng: Generator) -> Habit:
        return cls(
            lobing=rng.uniform(0.05, 0.55),
            raggedness=rng.uniform(0.03, 0.16),
            trunk_height=rng.uniform(0.05, 1.1),
            doming=rng.uniform(0.5, 1.1),
            roughness=log_uniform(rng, 0.015, 0.14),
        )


def grow_canopy(rng: Generator, layout: OrchardLayout, plantable: np.ndarray) -> Canopy:
    """Draw the crowns one by one with a z-buffer: where two overlap, the higher one shows."""
    size = len(plantable)
    tufts = _make_tufts(rng, size, layout.diameter)
    habit = Habit.draw(rng)
    height = np.zeros((size, size), np.float32)
    crowns = np.zeros((size, size), np.int32)
    for number, (x, y, radius) in enumerate(layout.place_trees(rng, plantable), start=1):
        window = _slice_around(y, radius, size), _slice_around(x, radius, size)
        rows, columns = np.ogrid[window]
        from_trunk = (columns - x) + 1j * (rows - y)
        turn = np.exp(1j * rng.uniform(0, np.pi))
        positions = (from_trunk * turn / radius).astype(np.complex64)
        positions.real *= rng.lognormal(0, 0.08)  # A crown is slightly oval.

        surface = _shape_crown(rng, habit, positions, tufts[window]) * radius
        on_top = surface > height[window]
        height[window][on_top] = surface[on_top]
        crowns[window][on_top] = number
    return Canopy(height, crowns, tufts)


def smooth_outlines(crowns: np.ndarray) -> np.ndarray:
    """Crowns as a person would draw them: across small notches, not around every twig."""
    inside = blur(crowns > 0, sigma=1.6) > 0.3
    filled = np.where(crowns > 0, crowns, dilate_crowns(crowns, pixels=2))
    return np.where(inside, filled, 0)


def dilate_crowns(crowns: np.ndarray, pixels: int) -> np.ndarray:
    """Widen each numbered crown by some pixels. Where two meet, the higher number wins."""
    square = np.ones((2 * pixels + 1, 2 * pixels + 1))
    return cv2.dilate(crowns.astype(np.float32), square).astype(np.int32)  # OpenCV cannot dilate int32.


def _make_tufts(rng: Generator, size: int, diameter: float) -> np.ndarray:
    """Small round tufts on larger, irregular clumps, both in scale with the crowns."""
    tuft_radius = max(1.2, diameter * log_uniform(rng, 0.02, 0.1))
    tufts = make_bumps(rng, size, radius=tuft_radius)
    clumps = rng.uniform(0.3, 1) * make_noise(rng, size, grain=diameter / 5, octaves=4, falloff=0.8)
    return (tufts + clumps) / 1.2


def _slice_around(position: float, radius: float, size: int) -> slice:
    first = clamp_index(position - CROWN_REACH * radius, size)
    last = clamp_index(position + CROWN_REACH * radius, size)
    return slice(first, last + 1)


def _shape_crown(rng: Generator, habit: Habit, positions: np.ndarray, tufts: np.ndarray) -> np.ndarray:
    """The height of one crown at `positions`, which are complex numbers from its trunk; 0 outside it.

    The crown is a union of spheres: one central mass, and a ring of boughs that reach the outline. All lengths
    are in crown radii.
    """
    boughs = int(rng.integers(5, 15))
    bough_radii = rng.uniform(0.2, 0.5, boughs)
    places_in_ring = np.arange(boughs) + rng.normal(0, 0.4, boughs)
    directions = np.exp(2j * np.pi * places_in_ring / boughs)
    bough_centres = directions * (1 - bough_radii) * rng.uniform(0.7, 1.2, boughs)

    # From here on, arrays are spheres x rows x columns.
    radii = np.r_[1 - habit.lobing, bough_radii][:, None, None]
    centres = np.r_[0, bough_centres][:, None, None]
    rise_squared = radii**2 - np.abs(positions - centres) ** 2  # Negative outside a sphere.
    rise_squared += 1.5 * habit.raggedness * radii * tufts
    lift = 0.4 * (1 - np.abs(centres))  # Spheres near the trunk sit higher.
    rise = np.sqrt(np.maximum(rise_squared, 0)) + lift
    tops = np.maximum(habit.trunk_height + habit.doming * rise + habit.roughness * tufts, LOWEST_FOLIAGE)
    return np.where(rise_squared > 0, tops, 0).max(axis=0)
