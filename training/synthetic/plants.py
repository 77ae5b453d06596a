"""Crop plants and weeds, drawn leaf by leaf as rosettes."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from .paint import log_uniform

SOIL, CROP, WEED = 0, 1, 2
BANDS = ("red", "green", "blue", "nir")
SUPERSAMPLING = 2  # Leaves are drawn this much finer than the pixels, then averaged.
THINNEST_LEAF = 0.8  # In those finer pixels.
SUBPIXEL_BITS = 4  # Of the corners that OpenCV draws with.
GOLDEN_ANGLE = 137.5  # Degrees from one leaf to the next in spiral phyllotaxis.
OUTLINE_POINTS = 12  # On each side of a leaf, and four more for each lobe.
WIDEST_WITHOUT_MIDRIB = 5  # Pixels. A narrower leaf shows none.


class Rosette(NamedTuple):
    """The form of a species."""

    leaves: int
    leaf_length: float  # As a share of the leaf's reach: short leaves scatter, and long ones meet at the stem.
    leaf_width: float  # As a share of the length.
    widest_at: float = 0.5  # As a share of the length.
    bluntness: float = 0.5  # At 0 a leaf ends in a point, and at 1 it is round.
    lobes: int = 0
    lobe_depth: float = 0.0  # As a share of the width.
    bend: float = 0.2  # The usual turn from a leaf's base to its tip, in radians.
    leaf_degrees: float = GOLDEN_ANGLE


def draw_rosette(rng: Generator) -> Rosette:
    """A random species, of one of six forms. Any of them can be a crop or a weed."""
    uniform = rng.uniform

    def integers(low: int, high: int) -> int:
        return int(rng.integers(low, high))

    widest_at, bluntness = uniform(0.3, 0.65), uniform(0, 1)
    broad = Rosette(integers(3, 14), uniform(0.55, 0.95), uniform(0.3, 0.8), widest_at, bluntness)
    bushy = Rosette(integers(15, 70), uniform(0.2, 0.45), uniform(0.45, 0.95), widest_at, bluntness)
    strap = Rosette(integers(3, 9), 1, uniform(0.1, 0.25), 0.45, 0.3, bend=0.6, leaf_degrees=uniform(140, 180))
    tuft = Rosette(integers(3, 30), 1, log_uniform(rng, 0.025, 0.09), 0.3, 0.5, bend=uniform(0.2, 0.9))
    lobed = broad._replace(leaf_width=uniform(0.2, 0.5), lobes=integers(3, 8), lobe_depth=uniform(0.25, 0.8))
    feathery = lobed._replace(leaves=integers(5, 25), lobes=integers(4, 10), lobe_depth=0.95, bend=0.4)
    forms = [broad, broad, bushy, strap, tuft, lobed, feathery]
    return forms[integers(0, len(forms))]


@dataclass(frozen=True)
class Species:
    label: int  # CROP or WEED.
    radius: float
    rosette: Rosette
    reflectance: np.ndarray  # In BANDS.
    midrib: float  # Its brightness, as a multiple of the leaf's.


class LeafLayers(NamedTuple):
    """Arrays of rows x columns, which are 0 on bare soil."""

    reflectance: np.ndarray  # With BANDS last, and premultiplied by the share of the pixel that leaves cover.
    crop_cover: np.ndarray
    weed_cover: np.ndarray
    height: np.ndarray


class _Facet(NamedTuple):
    """Half of a leaf, or its midrib."""

    reflectance: np.ndarray
    label: int
    height: float


class Canvas:
    """Leaves seen from above, by the painter's algorithm: each covers what was drawn before it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._facets = [_Facet(np.zeros(len(BANDS)), SOIL, height=0)]  # The first stands for bare soil.
        self._top_facet = np.zeros((size * SUPERSAMPLING, size * SUPERSAMPLING), np.int32)

    def add_plant(self, rng: Generator, species: Species, x: float, y: float, vigour: float) -> None:
        """Draw a plant of `vigour` times its species' radius. Its younger leaves are shorter, and stand higher."""
        radius = species.radius * vigour
        rosette = species.rosette
        youth = np.linspace(0, 1, max(2, round(rosette.leaves * min(vigour, 1.5))), endpoint=False)
        midribs, half_widths = _shape_leaves(rng, rosette, radius, youth)
        lines = [midribs, midribs + half_widths, midribs - half_widths]
        midribs, left_edges, right_edges = (_to_corners(line + complex(x, y)) for line in lines)
        has_midribs = radius * rosette.leaf_length * rosette.leaf_width > WIDEST_WITHOUT_MIDRIB

        tint = species.reflectance * rng.lognormal(0, 0.04, len(BANDS))
        shades = rng.lognormal(0, 0.13, len(youth)) * (0.85 + 0.3 * youth)
        folds = rng.lognormal(0, 0.08, len(youth))  # One half of a leaf faces the sun more than the other.
        for leaf, midrib in enumerate(midribs):
            height = radius * (0.2 + 0.3 * youth[leaf])
            for edge, fold in ((left_edges[leaf], folds[leaf]), (right_edges[leaf], 1 / folds[leaf])):
                number = self._add_facet(tint * shades[leaf] * fold, species.label, height)
                cv2.fillPoly(self._top_facet, [np.concatenate([midrib, edge[::-1]])], number, shift=SUBPIXEL_BITS)
            if has_midribs:
                number = self._add_facet(tint * shades[leaf] * species.midrib, species.label, height)
                cv2.polylines(self._top_facet, [midrib], False, number, shift=SUBPIXEL_BITS)

    def render(self) -> LeafLayers:
        labels = np.array([facet.label for facet in self._facets])
        return LeafLayers(
            reflectance=self._average(np.array([facet.reflectance for facet in self._facets])),
            crop_cover=self._average(labels == CROP),
            weed_cover=self._average(labels == WEED),
            height=self._average(np.array([facet.height for facet in self._facets])),
        )

    def _add_facet(self, reflectance: np.ndarray, label: int, height: float) -> int:
        self._facets.append(_Facet(reflectance, label, height))
        return len(self._facets) - 1

    def _average(self, by_facet: np.ndarray) -> np.ndarray:
        """The mean within each pixel of a value that each facet has."""
        fine = by_facet.astype(np.float32).take(self._top_facet, axis=0)
        return cv2.resize(fine, (self.size, self.size), interpolation=cv2.INTER_AREA)


def _shape_leaves(
    rng: Generator, rosette: Rosette, radius: float, youth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Points along each leaf's midrib, and the steps from there to its edge.

    Both are (leaves, points), as complex numbers in pixels. The stem is at 0.
    """
    count = len(youth)
    degrees = rng.uniform(0, 360) + np.arange(count) * rosette.leaf_degrees + rng.normal(0, 14, count)
    reach = (radius * (1 - 0.6 * youth) * rng.uniform(0.7, 1.15, count))[:, None]  # From the stem to the tip.
    length = np.minimum(radius * rosette.leaf_length * rng.uniform(0.7, 1.1, (count, 1)), reach)

    along = np.linspace(0, 1, OUTLINE_POINTS + 4 * rosette.lobes)
    outwards = np.exp(1j * np.radians(degrees))[:, None]
    heading = outwards * np.exp(1j * rng.normal(0, rosette.bend, (count, 1)) * along)
    midribs = outwards * (reach - length) + length * heading.cumsum(axis=1) / len(along)

    skewed = along ** (np.log(0.5) / np.log(rosette.widest_at))
    profile = np.abs(np.sin(np.pi * skewed)) ** (1.1 - 0.65 * rosette.bluntness)
    profile *= 1 - rosette.lobe_depth * np.cos(np.pi * rosette.lobes * along) ** 2
    widths = np.maximum(length * rosette.leaf_width * profile, THINNEST_LEAF / SUPERSAMPLING)
    return midribs, 1j * heading * widths / 2


def _to_corners(points: np.ndarray) -> np.ndarray:
    """From complex pixels to OpenCV's fixed-point columns and rows on the finer grid."""
    return (np.stack([points.real, points.imag], axis=-1) * SUPERSAMPLING * 2**SUBPIXEL_BITS).astype(np.int32)
