"""Numbered regions as polygons along their pixels' edges. It is all array work, so threads run it side by side."""

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from .overlay import label_components


def trace_outlines(numbers: np.ndarray, corner: tuple[int, int] = (0, 0)) -> np.ndarray:
    """A valid polygon for each number from 1 up. Each region's pixels must be connected by their edges."""
    x, y, region, rightwards, downwards, below, beside = _corners(np.pad(numbers, 1))
    if not len(x):
        return np.empty(0, object)
    # Along a line of the grid, and on one side of it, corners start and end edges in turn.
    across, down = _partners(y * 2 + below, x * 2 + rightwards), _partners(x * 2 + beside, y * 2 + downwards)
    following = np.where(below == rightwards, across, down)

    # Cut each ring open, and tie it to the next: one walk then puts all corners in order.
    ring = label_components(len(x), np.stack([np.arange(len(x)), following]))
    order = np.lexsort((y.astype(np.int64) << 32 | x, region))
    firsts = order[np.sort(np.unique(ring[order], return_index=True)[1])]  # A region's shell comes first.
    onwards = np.arange(len(x))
    onwards[firsts] = np.roll(firsts, -1)
    path = csr_array((np.ones(len(x)), onwards[following], np.arange(len(x) + 1)), shape=(len(x), len(x)))
    walk = breadth_first_order(path, firsts[0], return_predecessors=False)
    sizes = np.bincount(ring)[ring[firsts]]
    closed = np.insert(walk, sizes.cumsum(), firsts)
    offsets = np.r_[0, (sizes + 1).cumsum()], np.bincount(region[firsts]).cumsum()
    points = np.column_stack([x[closed], y[closed]]).astype(float) + corner
    return shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, offsets)


def _corners(numbers: np.ndarray) -> np.ndarray:
    """For each turn of an outline: its place and region; whether its edges go right and down from it; and
    whether the region lies below the level edge, and to the right of the upright one.
    """
    level, upright = numbers[:, 1:] != numbers[:, :-1], numbers[1:] != numbers[:-1]
    y, x = np.divmod(np.flatnonzero((level[1:] | level[:-1]) & (upright[:, 1:] | upright[:, :-1])), level.shape[1])
    around = [[numbers[y + row, x + column] for column in (0, 1)] for row in (0, 1)]
    found = []
    for row, column in np.ndindex(2, 2):
        own, opposite = around[row][column], around[1 - row][1 - column]
        sideways, upwards = around[row][1 - column], around[1 - row][column]
        # Where a region touches itself at a corner, the outline turns around the other pixels, as validity asks.
        convex = (own > 0) & (own != sideways) & (own != upwards) & (own != opposite)
        concave = (sideways > 0) & (sideways == upwards) & (own != sideways)
        for turns, region, inner in ((convex, own, 0), (concave, sideways, 1)):
            at = np.flatnonzero(turns)
            found.append(np.broadcast_arrays(x[at], y[at], region[at], column, row, row ^ inner, column ^ inner))
    return np.hstack(found)


def _partners(line: np.ndarray, place: np.ndarray) -> np.ndarray:
    pairs = np.argsort(line.astype(np.int64) << 32 | place).reshape(-1, 2)
    partners = np.empty(len(line), int)
    partners[pairs] = pairs[:, ::-1]
    return partners
