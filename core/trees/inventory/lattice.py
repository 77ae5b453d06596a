"""The planting pattern around each tree: its block, the step along its row, and the width to the next row.

    o     o     o     o     o
                |
                | width
                |
    o     o     o---->o     o
                 step

Each tree has its own step and width, measured among its neighbours, so rows may curve and blocks may differ.
Places and steps are complex: see `places`.
"""

from dataclasses import dataclass

import numpy as np

from .blocks import FEWEST_TREES, find_blocks
from .groups import NONE
from .places import delaunay_edges, find_nearest, to_unit

NEIGHBOURHOOD_TREES = 20  # The pattern at a tree is read from this many nearest trees, with itself.
OTHER_ROW_STEPS = 0.5  # A neighbour that lies further to the side is in another row.
LONE_ROW_WIDTH_STEPS = 1.5  # Stands in for the width where there is no other row.
LIKE_WIDTH = 0.4  # A distance within this share of the rough width leads to the next row.


@dataclass(frozen=True)
class Lattice:
    """Each array has one value for each tree. The step and width of a tree in no block mean nothing."""

    places: np.ndarray
    block: np.ndarray  # NONE for a tree in no block.
    step: np.ndarray  # In metres. All the steps of a block point one way.
    width: np.ndarray  # From row to row, in metres.

    def measure_offsets(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """From the trees `start` to the trees `end`: metres ahead (real part) and to the left (imaginary part).

        On a curve, "ahead" lies half-way between the directions of the row at the two trees.
        """
        heading = np.angle(to_unit(self.step[start]) + to_unit(self.step[end]))
        return (self.places[end] - self.places[start]) * np.exp(-1j * heading)


def fit_lattice(places: np.ndarray, direction: complex | None = None) -> Lattice:
    """The pattern of the trees at `places`. If a `direction` is given, rows must run about that way."""
    if len(places) < FEWEST_TREES:
        return Lattice(places, np.full(len(places), NONE), np.ones(len(places), complex), np.ones(len(places)))
    _, neighbours = find_nearest(places, places, NEIGHBOURHOOD_TREES)
    block, step = find_blocks(places, neighbours, direction)
    if (block == NONE).all():
        return Lattice(places, block, step, abs(step))
    return Lattice(places, block, step, _measure_widths(places, neighbours, block, step))


def _measure_widths(places: np.ndarray, neighbours: np.ndarray, block: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The distance between the rows around each tree, in metres: first a robust guess, then a mean near it."""
    count = len(places)
    start, end = delaunay_edges(places)
    sideways = abs(((places[end] - places[start]) / step[start]).imag)  # In steps, like all widths below.
    crosses = (sideways > OTHER_ROW_STEPS) & (block[start] == block[end])
    start, sideways = start[crosses], sideways[crosses]
    in_same_block = block[neighbours] == block[:, None]

    # A track or a stray tree gives a few trees a wrong distance, so the guess is the median of those around.
    to_next_row = np.full(count, np.inf)
    np.minimum.at(to_next_row, start, sideways)
    rough = _upper_median(np.where(in_same_block, to_next_row[neighbours], np.inf))
    rough[np.isinf(rough)] = LONE_ROW_WIDTH_STEPS

    # The least of several noisy distances is too small, so the mean of all that are like the guess is taken.
    is_like = abs(sideways / rough[start] - 1) < LIKE_WIDTH
    own_total = np.bincount(start[is_like], sideways[is_like], minlength=count)
    own_count = np.bincount(start[is_like], minlength=count)
    total_around = (own_total[neighbours] * in_same_block).sum(axis=1)
    count_around = (own_count[neighbours] * in_same_block).sum(axis=1)
    width = (total_around + rough) / (count_around + 1)  # The guess counts as one more distance.
    return width * abs(step)


def _upper_median(values: np.ndarray) -> np.ndarray:
    """Of the finite values in each row: the middle one, or the higher of two. Infinite if there are none."""
    middle = np.isfinite(values).sum(axis=1) // 2
    return np.sort(values, axis=1)[np.arange(len(values)), middle]
