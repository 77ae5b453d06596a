"""Crop plants and weeds, drawn leaf by leaf as rosettes of ellipses."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

SOIL, CROP, WEED = 0, 1, 2
BANDS = ("red", "green", "blue", "nir")
SUPERSAMPLING = 2  # Leaves are drawn this much finer than the pixels, then averaged.
THINNEST_LEAF = 1.5  # In those finer pixels.
GOLDEN_ANGLE = 137.5  # Degrees from one leaf to the next in spiral phyllotaxis.


class Rosette(NamedTuple):
    leaves: int
    leaf_length: float  # As a share of the leaf's reach: short leaves scatter, and long ones meet at the stem.
    leaf_width: float  # As a share of the length.


@dataclass(frozen=True)
class Species:
    label: int  # CROP or WEED.
    radius: float
    rosette: Rosette
    reflectance: np.ndarray  # In BANDS.


class LeafLayers(NamedTuple):
    """Arrays of rows x columns, which are 0 on bare soil."""

    reflectance: np.ndarray  # With BANDS last, and premultiplied by the share of the pixel that leaves cover.
    crop_cover: np.ndarray
    weed_cover: np.ndarray
    height: np.ndarray


class _Leaf(NamedTuple):
    reflectance: np.ndarray
    label: int
    height: float


class Canvas:
    """Leaves seen from above, by the painter's algorithm: each covers what was drawn before it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._leaves = [_Leaf(np.zeros(len(BANDS)), SOIL, height=0)]  # The first stands for bare soil.
        self._top_leaf = np.zeros((size * SUPERSAMPLING, size * SUPERSAMPLING), np.int32)

    def add_plant(self, rng: Generator, species: Species, x: float, y: float, vigour: float) -> None:
        """Draw a plant of `vigour` times its species' radius. Its younger leaves are shorter, and stand higher."""
        radius = species.radius * vigour
        leaves, leaf_length, leaf_width = species.rosette
        first_degrees = rng.uniform(0, 360)
        for leaf in range(leaves):
            degrees = first_degrees + leaf * GOLDEN_ANGLE + rng.normal(0, 12)
            reach = radius * (1 - 0.55 * leaf / leaves) * rng.uniform(0.75, 1.15)  # From the stem to the tip.
            length = reach * leaf_length
            direction = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
            centre = (x, y) + direction * (reach - length / 2)
            self._fill_ellipse(centre, length, length * leaf_width, degrees, number=len(self._leaves))

            reflectance = species.reflectance * rng.uniform(0.75, 1.25)
            height = radius * (0.2 + 0.3 * leaf / leaves)
            self._leaves.append(_Leaf(reflectance, species.label, height))

    def render(self) -> LeafLayers:
        labels = np.array([leaf.label for leaf in self._leaves])
        return LeafLayers(
            reflectance=self._average(np.array([leaf.reflectance for leaf in self._leaves])),
            crop_cover=self._average(labels == CROP),
            weed_cover=self._average(labels == WEED),
            height=self._average(np.array([leaf.height for leaf in self._leaves])),
        )

    def _fill_ellipse(self, centre: np.ndarray, length: float, width: float, degrees: float, number: int) -> None:
        axes = np.maximum([length * SUPERSAMPLING, width * SUPERSAMPLING], THINNEST_LEAF)
        box = (centre * SUPERSAMPLING).tolist(), axes.tolist(), degrees
        cv2.ellipse(self._top_leaf, box, color=number, thickness=cv2.FILLED)

    def _average(self, by_leaf: np.ndarray) -> np.ndarray:
        """The mean within each pixel of a value that each leaf has."""
        fine = by_leaf.astype(np.float32)[self._top_leaf]
        return cv2.resize(fine, (self.size, self.size), interpolation=cv2.INTER_AREA)
