"""Where trees are missing: within rows and at their ends, but not on tracks or headlands."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .lattice import as_xy, find_nearest
from .tree_rows import TreeRows

OPEN = 1.3  # Steps. A longer link may be part of a track.
TRACK_ROWS, TRACK_ROWS_FROM_EDGE, TRACK_ROWS_ACROSS = 12, 8, 5
FEWEST = 3  # Rows that show a track, and trees that show where a row is heading.
TRACK_ANGLES = np.radians(np.arange(-60, 61, 5))
IN_LINE = 0.27  # Steps, along the row.


class Gaps(NamedTuple):
    places: np.ndarray
    beside: np.ndarray  # The place in the chains' trees of a tree in the same row.
    steps: np.ndarray  # From that tree.


def spread(chains: TreeRows, counts: np.ndarray) -> Gaps:
    """This many places, evenly along each link."""
    lattice, beside = chains.lattice, np.repeat(chains.links, counts)
    steps = np.arange(len(beside)) - np.repeat(counts.cumsum() - counts, counts) + 1
    start, end, share = chains.trees[beside], chains.trees[beside + 1], steps / np.repeat(counts + 1, counts)
    # A long gap follows the row's curve.
    bow = -0.5j * np.angle(lattice.step[end] / lattice.step[start]) * share * (1 - share)
    return Gaps(
        lattice.places[start] + (lattice.places[end] - lattice.places[start]) * (share + bow), beside, steps
    )


def tracks(chains: TreeRows) -> np.ndarray:
    """For each link, whether it crosses a straight lane that is open in many rows, or in all."""
    lattice, strides = chains.lattice, chains.strides
    places, beside, _ = spread(chains, np.where(strides > OPEN, np.maximum(strides.round() - 1, 1), 0).astype(int))
    index = KDTree(as_xy(np.r_[places, lattice.places[chains.trees]]))
    step, width = lattice.step[chains.trees[beside]], lattice.width[chains.trees[beside]]
    on_track = np.zeros(len(places), bool)
    in_block = np.bincount(chains.block[np.diff(chains.row, prepend=0) > 0])[chains.block[beside]]
    for angle in TRACK_ANGLES:
        rows, edges = np.ones(len(places), int), np.zeros(len(places), int)
        for side in (1, -1):
            going, stride = np.flatnonzero(~on_track), side * step / abs(step) * width * (1j + np.tan(angle))
            for count in range(1, TRACK_ROWS):
                distance, found = index.query(as_xy(places[going] + count * stride[going]))
                outside = distance > 0.75 * np.maximum(width, abs(step))[going]
                edges[going[outside]] += 1
                going = going[~outside & (found < len(places))]
                rows[going] += 1
        on_track |= rows >= np.choose(
            edges, [TRACK_ROWS, TRACK_ROWS_FROM_EDGE, in_block.clip(FEWEST, TRACK_ROWS_ACROSS)]
        )
    return np.isin(chains.links, beside[on_track])


def at_ends(chains: TreeRows) -> Gaps:
    """The place just beyond a row's end, if the rows beside it show that the planting goes that far."""
    lattice, row = chains.lattice, chains.row
    first, last = (np.flatnonzero(np.diff(row, **{side: -1})) for side in ("prepend", "append"))
    beside, way = np.r_[first, last], np.repeat([-1, 1], len(first))
    tree = chains.trees[beside]
    step, width = (lattice.step[tree] * way)[:, None], lattice.width[tree, None]
    places = lattice.places[tree, None] + step
    near = find_nearest(lattice.places[chains.trees], places[:, 0], 40)[1]
    offsets = (lattice.places[chains.trees[near]] - places) / step
    lanes = np.where(
        chains.block[near] == chains.block[beside, None], (offsets.imag * abs(step) / width).round(), 0
    )
    # How far beyond the place the two rows on each side go; NaN where there is no such row.
    far_left, left, right, far_right = (
        np.fmax.reduce(np.where(lanes == lane, offsets.real, np.nan), axis=1) for lane in (-2, -1, 1, 2)
    )
    # In a regular planting, the line between two rows' ends passes half or third steps from the place.
    edge = np.fmax.reduce([(left + right) / 2, (far_left + 2 * right) / 3 - 0.1, (2 * left + far_right) / 3 - 0.1])
    inside = (edge > -IN_LINE) & (edge < 1 + IN_LINE) & (abs(left - right) < 2)
    for outer, inner, far in ((left, right, far_right), (right, left, far_left)):  # A square corner.
        inside |= np.isnan(outer) & (abs(inner) < IN_LINE) & (abs(far) < IN_LINE)
    inside &= np.bincount(row)[row[beside]] >= FEWEST
    return Gaps(places[inside, 0], beside[inside], way[inside])
