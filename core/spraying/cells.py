"""Which cells are sprayed. Shapes are in cells, and a row of cells is a lane along the driving direction."""

import math

import cv2
import numpy as np
import shapely
from rasterio.features import rasterize

SMALL = 1.5  # Cells across. Most weeds are smaller, and their bounds stand in for them.
CHORDS = 4  # In a quarter of a buffer's circle.


def touched(shapes: np.ndarray, reach: float, size: tuple[int, int]) -> np.ndarray:
    """The cells that lie within `reach` of any shape."""
    bounds = shapely.bounds(shapes)
    small = (bounds[:, 2:] - bounds[:, :2]).max(1, initial=0) <= SMALL
    # The chords must lie outside the true circle.
    large = (
        shapely.buffer(shapes[~small], reach / math.cos(math.pi / 2 / CHORDS), quad_segs=CHORDS)
        if reach
        else shapes[~small]
    )
    cells = rasterize(large, size, all_touched=True, dtype=np.uint8).view(bool)

    # Each small shape adds a run of cells to a few lanes.
    left, low, right, high = bounds[small].T
    changes = np.zeros((size[0], size[1] + 1), np.int32)
    for step in range(math.ceil(2 * reach + SMALL) + 1):
        lane = np.floor(low - reach).astype(int) + step
        aside = np.maximum(np.maximum(lane - high, low - lane - 1), 0)
        near = (aside <= reach) & (lane < high + reach) & (lane >= 0) & (lane < size[0])
        along = np.sqrt(reach**2 - aside[near] ** 2)
        for edge, change in ((np.floor(left[near] - along), 1), (np.ceil(right[near] + along), -1)):
            np.add.at(changes, (lane[near], edge.clip(0, size[1]).astype(int)), change)
    return cells | (np.cumsum(changes, 1, out=changes)[:, :-1] > 0)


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
