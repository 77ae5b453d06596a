"""Which cells are sprayed. Shapes are in cells, and a row of cells is a lane along the driving direction."""

import math
from collections.abc import Iterable
from itertools import chain

import cv2
import numpy as np
import shapely
from rasterio.features import rasterize

SMALL = 1.5  # Cells across. Most weeds are smaller, and their bounds stand in for them.
PIECE = 0.25  # Cells. A large shape's outline is cut into pieces this long, and their bounds stand in for it.
BATCH = 2000  # Shapes.


def touched(shapes: np.ndarray, reach: float, size: tuple[int, int]) -> np.ndarray:
    """The cells that lie within `reach` of any shape. None is buffered: a ragged one would take gigabytes."""
    bounds = shapely.bounds(shapes)
    small = (bounds[:, 2:] - bounds[:, :2]).max(1, initial=0) <= SMALL
    large = shapes[~small & ~shapely.is_empty(shapes)]
    cells = rasterize(large, size, all_touched=True, dtype=np.uint8).view(bool)
    outlines = (_pieces(large[first : first + BATCH]) for first in range(0, len(large) if reach else 0, BATCH))
    return cells | _near(chain([bounds[small]], outlines), reach, size)


def _pieces(shapes: np.ndarray) -> np.ndarray:
    """The bounds of the short pieces of some shapes' outlines."""
    lines = np.where(shapely.get_dimensions(shapes) == 2, shapely.boundary(shapes), shapes)
    parts = shapely.get_parts(shapely.segmentize(lines, PIECE))
    points, line = shapely.get_coordinates(parts, return_index=True)
    following = np.where((np.roll(line, -1) == line)[:, None], np.roll(points, -1, 0), points)
    following[-1] = points[-1]
    return np.hstack([np.minimum(points, following), np.maximum(points, following)])


def _near(batches: Iterable[np.ndarray], reach: float, size: tuple[int, int]) -> np.ndarray:
    """The cells within `reach` of small boxes. Each box adds a run of cells to a few lanes."""
    changes = np.zeros((size[0], size[1] + 1), np.int32)
    for left, low, right, high in (bounds.T for bounds in batches):
        for step in range(math.ceil(2 * reach + SMALL) + 1):
            lane = np.floor(low - reach).astype(int) + step
            aside = np.maximum(np.maximum(lane - high, low - lane - 1), 0)
            near = (aside <= reach) & (lane < high + reach) & (lane >= 0) & (lane < size[0])
            along = np.sqrt(reach**2 - aside[near] ** 2)
            for edge, change in ((np.floor(left[near] - along), 1), (np.ceil(right[near] + along), -1)):
                np.add.at(changes, (lane[near], edge.clip(0, size[1]).astype(int)), np.int32(change))
    return np.cumsum(changes, 1, out=changes)[:, :-1] > 0


def grown(cells: np.ndarray, inside: np.ndarray, fewest: float) -> np.ndarray:
    """Each patch made longer, as far as the field lets it, until it has this many cells."""
    cells = cells & inside
    for step in range(2 * math.ceil(fewest)):
        _, patches, stats, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8), connectivity=4)
        small = cells & (stats[:, cv2.CC_STAT_AREA] < fewest - 1e-6)[np.asarray(patches, np.int32)]
        if not small.any():
            break
        # Forwards and backwards in turn; and sideways too, once it has grown long.
        kernel = (
            np.array([[1, 1, 0]] if step % 2 else [[0, 1, 1]], np.uint8) if step < 8 else np.ones((3, 3), np.uint8)
        )
        cells = cells | (cv2.dilate(small.view(np.uint8), kernel).view(bool) & inside)
    return cells
