"""Hedgerows, in which single trees cannot be told apart.

A long shape is replaced by a string of places, so that rows are found in the same way as for single trees:

     ___________________       ________
    ( .   .   .   .   . )     ( .    . )
     -------------------       --------
    |------ hedge ------| gap |- hedge-|

Shapes are in metres, and places are complex: see `places`.
"""

from typing import NamedTuple

import numpy as np
import shapely

from .places import as_xy, places_of
from .tree_rows import TreeRows

# A shape is a stretch of hedge if it is longer than both of these.
LONG_OWN_WIDTHS = 2.2
LONG_USUAL_WIDTHS = 1.8  # Of the layer's median width.
VERTICES_PER_SLICE = 4  # Along each side of a stretch, at least.

SHORTEST_GAP_M = 0.5  # Shapes that are closer than this touch.
WHOLE_STEP_TOLERANCE = 0.28  # In steps.
# These are shares of a block's links.
REGULAR_SHARE = 0.7  # Single trees have at least this many of a whole number of steps.
WITHIN_SHAPE_SHARE = 0.35  # A hedge has more that stay within one shape,
TOUCHING_SHARE = 0.6  # or else is irregular, and has more between shapes that touch.


class BlockKinds(NamedTuple):
    """Indexed by block number. The number 0, for trees in no block, is of neither kind."""

    hedge: np.ndarray
    regular: np.ndarray  # Single trees at whole steps, among which missing ones can be told.


def place_crowns(crowns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One place for each crown, but a string of them for a stretch of hedge; and the index of each one's crown."""
    centres = places_of(crowns)
    area = shapely.area(crowns)
    length = 2 * shapely.minimum_bounding_radius(crowns)
    # A shape's width is that of an ellipse with its area and length: area / length * 4 / pi.
    usual_width = np.median(area / length) * 4 / np.pi if len(crowns) else 0
    is_narrow = length**2 > LONG_OWN_WIDTHS * area * 4 / np.pi
    is_long = is_narrow & (length > LONG_USUAL_WIDTHS * usual_width)

    strings = [_trace_midline(shape, usual_width) for shape in crowns[is_long]]
    string_owners = np.repeat(np.flatnonzero(is_long), [len(string) for string in strings])
    return np.concatenate([centres[~is_long], *strings]), np.r_[np.flatnonzero(~is_long), string_owners]


def _trace_midline(shape: shapely.Geometry, spacing_m: float) -> np.ndarray:
    """Places about `spacing_m` apart along a long shape: the middles of slices across its principal axis."""
    outline = shapely.get_coordinates(shapely.segmentize(shape, spacing_m / VERTICES_PER_SLICE)) @ [1, 1j]
    # Squared, the offsets towards both ends point one way. Half the angle of their sum is that of the axis.
    squared_offsets = (outline - outline.mean()) ** 2
    axis = np.exp(0.5j * np.angle(squared_offsets.sum()))
    along, across = as_xy(outline / axis).T

    length = np.ptp(along)
    count = max(2, round(length / spacing_m))
    slices = ((along - along.min()) / length * count).astype(int).clip(max=count - 1)
    right_side = np.full(count, np.inf)
    left_side = np.full(count, -np.inf)
    np.minimum.at(right_side, slices, across)
    np.maximum.at(left_side, slices, across)

    filled = np.isfinite(left_side)  # A shape of several parts may have empty slices.
    middle_along = along.min() + (np.arange(count) + 0.5) * length / count
    middle_across = (right_side[filled] + left_side[filled]) / 2
    return (middle_along[filled] + 1j * middle_across) * axis


def classify_blocks(rows: TreeRows, shapes: np.ndarray) -> BlockKinds:
    """Which blocks are hedges, and which are regular. `shapes` has the crown of each tree, in row order."""
    links, strides = rows.links, rows.strides
    link_block = rows.block[links]
    size = rows.block.max(initial=0) + 1
    block_links = np.maximum(np.bincount(link_block, minlength=size), 1)

    def share_by_block(which_links: np.ndarray) -> np.ndarray:
        return np.bincount(link_block, which_links, minlength=size) / block_links

    whole_steps = strides.round()
    is_whole = (whole_steps >= 1) & (abs(strides - whole_steps) < WHOLE_STEP_TOLERANCE)
    start, end = shapes[links], shapes[links + 1]
    evenly_spaced = share_by_block(is_whole) >= REGULAR_SHARE
    long_shapes = share_by_block(start == end) > WITHIN_SHAPE_SHARE
    touching = share_by_block(shapely.dwithin(start, end, SHORTEST_GAP_M)) > TOUCHING_SHARE
    hedge = long_shapes | (touching & ~evenly_spaced)
    return BlockKinds(hedge, evenly_spaced & ~hedge)


def trace_hedgerow(
    places: np.ndarray, shapes: np.ndarray, excused: np.ndarray
) -> list[tuple[str, shapely.Geometry]]:
    """One row as lines, each with its kind: "hedge" or "gap".

    `places` and their `shapes` are in order along the row. `excused` says for each place whether an opening after
    it is no gap, as on a track.
    """
    points = as_xy(places)
    bridges = shapely.shortest_line(shapes[:-1], shapes[1:])
    lines = []
    first = 0  # The first place of the stretch that is being traced,
    begins = _find_tip(points[0], points[1], shapes[0])  # and the point at which its line begins.
    for last in np.flatnonzero(shapely.length(bridges) >= SHORTEST_GAP_M).tolist():
        ends, resumes = shapely.get_coordinates(bridges[last])
        lines.append(("hedge", shapely.LineString([begins, *points[first : last + 1], ends])))
        if not excused[last]:
            lines.append(("gap", bridges[last]))
        first = last + 1
        begins = resumes
    ends = _find_tip(points[-1], points[-2], shapes[-1])
    lines.append(("hedge", shapely.LineString([begins, *points[first:], ends])))
    return lines


def _find_tip(end: np.ndarray, before: np.ndarray, shape: shapely.Geometry) -> np.ndarray:
    """The line from `before` through `end`, carried on as far as the shape reaches. Points are (x, y)."""
    outwards = (end - before) / np.linalg.norm(end - before)
    reach_m = ((shapely.get_coordinates(shape) - end) @ outwards).max()
    return end + outwards * reach_m
