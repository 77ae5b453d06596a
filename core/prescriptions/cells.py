"""Which cells are sprayed.

Shapes are in units of cells. A row of cells is a lane, which runs along x in the driving direction.
"""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
import shapely
from rasterio.features import rasterize

SMALL = 1.5  # Cells across. Most weeds are smaller, and their bounding boxes stand in for them.
SEGMENT = 0.25  # Cells. A large shape's outline is cut into segments this long, whose boxes stand in for it.
BATCH = 2000  # Large shapes at a time, which bounds the memory that their segments take.
LENGTHWISE_STEPS = 8  # A small patch grows along its lanes this often, and then sideways too.
ROUNDING = 1e-6  # Cells.
FORWARDS = np.array([[0, 1, 1]], np.uint8)
BACKWARDS = np.array([[1, 1, 0]], np.uint8)
ALL_WAYS = np.ones((3, 3), np.uint8)


def mark_cells(shapes: np.ndarray, reach: float, size: tuple[int, int]) -> np.ndarray:
    """A mask, of `size` lanes by columns, of the cells that lie within `reach` of any shape.

    This is a buffer followed by rasterization. But no shape is buffered, since a ragged one would take gigabytes:
    outlines are covered with small boxes, whose buffers are simple.
    """
    bounds = shapely.bounds(shapes)
    longest_side = (bounds[:, 2:] - bounds[:, :2]).max(axis=1, initial=0)
    is_small = longest_side <= SMALL
    large = shapes[~is_small & ~shapely.is_empty(shapes)]

    def boxes() -> Iterator[np.ndarray]:
        yield bounds[is_small]
        if reach:
            for first in range(0, len(large), BATCH):
                yield _box_outlines(large[first : first + BATCH])

    under_large = rasterize(large, size, all_touched=True, dtype=np.uint8).view(bool)
    return under_large | _mark_near_boxes(boxes(), reach, size)


def _box_outlines(shapes: np.ndarray) -> np.ndarray:
    """The bounds, of shape (n, 4), of the short segments of some shapes' outlines."""
    is_polygon = shapely.get_dimensions(shapes) == 2
    lines = np.where(is_polygon, shapely.boundary(shapes), shapes)
    starts, line = shapely.get_coordinates(
        shapely.get_parts(shapely.segmentize(lines, SEGMENT)), return_index=True
    )
    # The last vertex of a line starts no segment, and gives a box of no size.
    has_next = np.append(line[1:] == line[:-1], False)
    ends = np.where(has_next[:, None], np.roll(starts, -1, axis=0), starts)
    return np.hstack([np.minimum(starts, ends), np.maximum(starts, ends)])


def _mark_near_boxes(batches: Iterable[np.ndarray], reach: float, size: tuple[int, int]) -> np.ndarray:
    """The cells within `reach` of small boxes.

    A box with its buffer covers one run of cells in each of a few lanes. Runs go into a difference array, as +1 at
    the start and -1 after the end, so its running sum counts the runs over each cell.
    """
    lanes, columns = size
    differences = np.zeros((lanes, columns + 1), np.int32)
    for bounds in batches:
        left, low, right, high = bounds.T
        first_lane = np.floor(low - reach).astype(int)
        for step in range(math.ceil(2 * reach + SMALL) + 1):
            lane = first_lane + step
            across = np.maximum(np.maximum(lane - high, low - lane - 1), 0)  # From the box to the lane.
            reached = (across <= reach) & (lane < high + reach) & (lane >= 0) & (lane < lanes)
            along = np.sqrt(reach**2 - across[reached] ** 2)  # The buffer's corners are round.
            start = np.floor(left[reached] - along).clip(0, columns).astype(int)
            end = np.ceil(right[reached] + along).clip(0, columns).astype(int)
            np.add.at(differences, (lane[reached], start), np.int32(1))
            np.add.at(differences, (lane[reached], end), np.int32(-1))
    runs_over = np.cumsum(differences, axis=1, out=differences)
    return runs_over[:, :-1] > 0


def grow_patches(cells: np.ndarray, allowed: np.ndarray, fewest: float) -> np.ndarray:
    """Conditional dilation: each patch grows within the `allowed` cells until it has at least `fewest`."""
    cells = cells & allowed
    for step in range(2 * math.ceil(fewest)):
        _, patches, statistics, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8), connectivity=4)
        is_small = statistics[:, cv2.CC_STAT_AREA] < fewest - ROUNDING
        growing = cells & is_small[np.asarray(patches, np.int32)]
        if not growing.any():
            break
        lengthwise = BACKWARDS if step % 2 else FORWARDS
        kernel = lengthwise if step < LENGTHWISE_STEPS else ALL_WAYS
        cells = cells | (cv2.dilate(growing.view(np.uint8), kernel).view(bool) & allowed)
    return cells
