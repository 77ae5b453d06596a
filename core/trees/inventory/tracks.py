"""Telling a track that crosses the rows from trees that are missing.

A track is a straight lane that is open in many rows, or in all. From each open place, a walk goes from row to row
in both directions, at each of several angles, until it meets a tree or leaves the planting.

    o  o  o  .  o  o  o  o  o
    o  o  o  .  o  o  x  x  o       .  a track
    o  o  o  .  o  o  x  x  o       x  missing trees
    o  o  o  .  o  o  o  o  o

Places and steps are complex: see `places`.
"""

import numpy as np
from scipy.spatial import KDTree

from .gaps import spread_along_links
from .groups import group_sum, starts_run
from .places import as_xy, to_unit
from .tree_rows import TreeRows

OPEN_STEPS = 1.3  # A longer link may cross a track.
ANGLES_RAD = np.radians(np.arange(-60, 61, 5))  # Of a track, from straight across the rows.
OUTSIDE_SPACINGS = 0.75  # A walk has left the planting this far from any tree or open place.

# The open rows that make a lane a track.
ROWS_INSIDE = 12  # If it ends at a tree both ways.
ROWS_FROM_EDGE = 8  # If it reaches one edge of the planting.
ROWS_RIGHT_ACROSS = 5  # If it reaches both edges. In a block with fewer rows, all of them are enough,
FEWEST_ROWS = 3  # but no fewer than these.


def find_tracks(rows: TreeRows) -> np.ndarray:
    """For each link, whether it crosses a track."""
    if not len(rows.links):
        return np.zeros(0, bool)
    strides = rows.strides
    counts = np.where(strides > OPEN_STEPS, np.maximum(strides.round() - 1, 1), 0).astype(int)
    openings = spread_along_links(rows, counts)
    index = KDTree(as_xy(np.r_[openings.places, rows.places]))

    step, width = rows.step[openings.beside], rows.width[openings.beside]
    outside_m = OUTSIDE_SPACINGS * np.maximum(width, abs(step))
    block_rows = group_sum(rows.block, starts_run(rows.row))[openings.beside]
    needed_by_edges = [ROWS_INSIDE, ROWS_FROM_EDGE, block_rows.clip(FEWEST_ROWS, ROWS_RIGHT_ACROSS)]

    on_track = np.zeros(len(openings.places), bool)
    for angle in ANGLES_RAD:
        # One width to the left (1j), and as far along the row as the angle takes it.
        to_next_row = to_unit(step) * width * (1j + np.tan(angle))
        undecided = np.flatnonzero(~on_track)
        rows_left, edge_left = _walk(index, openings.places, undecided, to_next_row, outside_m)
        rows_right, edge_right = _walk(index, openings.places, undecided, -to_next_row, outside_m)
        open_rows = rows_left + 1 + rows_right
        edges = np.count_nonzero([edge_left, edge_right], axis=0)
        on_track |= open_rows >= np.choose(edges, needed_by_edges)
    return np.isin(rows.links, openings.beside[on_track])


def _walk(
    index: KDTree, openings: np.ndarray, walking: np.ndarray, to_next_row: np.ndarray, outside_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each opening: how many more open rows its walk passes, and whether it then leaves the planting.

    `index` holds the openings and then the trees. Walks start only from the openings whose indices are `walking`.
    """
    open_rows = np.zeros(len(openings), int)
    reached_edge = np.zeros(len(openings), bool)
    for count in range(1, ROWS_INSIDE):
        distance_m, nearest = index.query(as_xy(openings[walking] + count * to_next_row[walking]))
        outside = distance_m > outside_m[walking]
        reached_edge[walking[outside]] = True
        is_opening = nearest < len(openings)
        walking = walking[is_opening & ~outside]
        open_rows[walking] += 1
    return open_rows, reached_edge
