"""Labelled regions as polygons along their pixels' edges.

An outline is fixed by its corners, so no pixel is walked. The corners are found all at once, each is linked to the
next along its edge, and the links are followed round. A region always lies to the right of the way:

    0---->----1
    | # # # # |
    ^ # # # # 2-->--3       Corner 2 is concave, and the others are convex.
    | # # # # # # # |
    5-------<-------4
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from .graph import label_components


class _Corners(NamedTuple):
    """An entry for each turn of an outline, where a horizontal and a vertical edge meet. Flags are 0 or 1."""

    x: np.ndarray
    y: np.ndarray
    label: np.ndarray
    goes_right: np.ndarray  # The horizontal edge lies to the right of the corner.
    goes_down: np.ndarray  # The vertical edge lies below the corner.
    region_below: np.ndarray  # The region lies below the horizontal edge.
    region_right: np.ndarray  # The region lies to the right of the vertical edge.


def trace_outlines(labels: np.ndarray, corner: tuple[int, int] = (0, 0)) -> np.ndarray:
    """A valid polygon for each label from 1 up, in pixels. `corner` is the x and y of the array's top left.

    `labels` has the shape (rows, columns), and leaves no number out. Each region's pixels must be connected by
    their edges.
    """
    # This is 4 to 7 times as fast as rasterio.features.shapes with shapely.geometry.shape. On two threads it is
    # 7 to 16 times as fast, because those hold the GIL and array work does not.
    corners = _find_corners(np.pad(labels, 1))
    if not len(corners.x):
        return np.empty(0, object)
    following = _link_corners(corners)
    ring_of_corner = label_components(len(following), np.stack([np.arange(len(following)), following]))
    starts = _find_ring_starts(corners, ring_of_corner)

    ring_sizes = np.bincount(ring_of_corner)[ring_of_corner[starts]]
    open_rings = _walk_rings(following, starts)
    closed_rings = np.insert(open_rings, ring_sizes.cumsum(), starts)
    points = np.column_stack([corners.x[closed_rings], corners.y[closed_rings]]).astype(float) + corner
    ring_offsets = np.r_[0, (ring_sizes + 1).cumsum()]
    polygon_offsets = np.bincount(corners.label[starts]).cumsum()  # Label 0 has no ring, so these start at 0.
    return shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (ring_offsets, polygon_offsets))


def _find_corners(labels: np.ndarray) -> _Corners:
    """`labels` has a rim of 0. Four pixels meet at each point of the grid, and an outline may turn around any.

    convex      concave
    .   .       ?   #       # is the region, . is anything else, and ? is either.
      +---        +---      The outline turns around the pixel at the lower right.
    . | #       # | .
    """
    differs_across = labels[:, 1:] != labels[:, :-1]
    differs_down = labels[1:] != labels[:-1]
    on_vertical_edge = differs_across[1:] | differs_across[:-1]
    on_horizontal_edge = differs_down[:, 1:] | differs_down[:, :-1]
    y, x = np.divmod(np.flatnonzero(on_vertical_edge & on_horizontal_edge), on_vertical_edge.shape[1])
    quad = {(row, column): labels[y + row, x + column] for row, column in product((0, 1), repeat=2)}

    found = []
    for (row, column), own in quad.items():
        other_row, other_column = 1 - row, 1 - column
        beside = quad[row, other_column]
        stacked = quad[other_row, column]
        diagonal = quad[other_row, other_column]
        # Where a region touches itself at a corner, the outline turns around the other pixels, as validity asks.
        convex = np.flatnonzero((own > 0) & (own != beside) & (own != stacked) & (own != diagonal))
        concave = np.flatnonzero((beside > 0) & (beside == stacked) & (beside != own))
        # Either way, the two edges are sides of this pixel. Only the side that the region is on differs.
        found.append(np.broadcast_arrays(x[convex], y[convex], own[convex], column, row, row, column))
        found.append(
            np.broadcast_arrays(x[concave], y[concave], beside[concave], column, row, other_row, other_column)
        )
    return _Corners(*np.hstack(found))


def _link_corners(corners: _Corners) -> np.ndarray:
    """For each corner, the index of the next one on its outline."""
    horizontal = _pair_edge_ends(corners.y, corners.region_below, corners.x, corners.goes_right)
    vertical = _pair_edge_ends(corners.x, corners.region_right, corners.y, corners.goes_down)
    # To have the region on its right, the way goes right above it and left below it.
    leaves_horizontally = corners.region_below == corners.goes_right
    return np.where(leaves_horizontally, horizontal, vertical)


def _pair_edge_ends(line: np.ndarray, side: np.ndarray, position: np.ndarray, opens: np.ndarray) -> np.ndarray:
    """For each corner, the index of the one at the other end of its edge.

    Along one `line` of the grid, the edges that have their regions on one `side` cannot overlap. So in order of
    `position`, corners open and close edges in turn. Where two share a position, the one that `opens` is second.
    """
    order = np.argsort(_pack_keys(line * 2 + side, position * 2 + opens))
    opening, closing = order[0::2], order[1::2]
    other_end = np.empty(len(line), int)
    other_end[opening] = closing
    other_end[closing] = opening
    return other_end


def _find_ring_starts(corners: _Corners, ring_of_corner: np.ndarray) -> np.ndarray:
    """The first corner of each ring, in order of label and then of reading. So a shell comes before its holes."""
    order = np.lexsort((_pack_keys(corners.y, corners.x), corners.label))
    _, first_of_ring = np.unique(ring_of_corner[order], return_index=True)
    return order[np.sort(first_of_ring)]


def _walk_rings(following: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The indices of all corners, ring after ring, each from its start.

    The link that would close a ring is led to the start of the next. One walk in compiled code then covers all.
    """
    count = len(following)
    redirected = np.arange(count)
    redirected[starts] = np.roll(starts, -1)
    graph = csr_array((np.ones(count), redirected[following], np.arange(count + 1)), shape=(count, count))
    return breadth_first_order(graph, starts[0], return_predecessors=False)


def _pack_keys(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """One key that sorts as these two would. Neither is negative."""
    return major.astype(np.int64) << 32 | minor
