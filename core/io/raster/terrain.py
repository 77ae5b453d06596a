"""The terrain under a surface model, from the open ground around each tree."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from .grid import Grid
from .resample import Axis, resampled
from .window import Window

Surface = Callable[[Grid, Window], tuple[np.ndarray, np.ndarray]]
CELL_M = 0.5
# In cells.
WIDEST = 33  # Of a crown, or of a stretch of closed canopy.
NEAR, FAR = 4, 14  # The ground counts by a Gaussian of the first width, and faintly by one of the second.
CONTEXT = WIDEST + 6 * FAR
ROUGHNESS_M = (0.4, 0.2, 0.15)  # Ground lies this close to each estimate in turn.


def under(surface: Surface, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Metres, and where they are known. The cells are anchored to the grid, so any window gives the same."""
    scale = max(1.0, 100 * CELL_M / grid.pixel_cm)
    around = Window(*(math.floor(edge / scale) for edge in window)).grown(CONTEXT)
    heights, known = surface(grid.scaled(scale, scale), around)
    if not known.any():
        return np.zeros(window.shape, np.float32), np.zeros(window.shape, bool)
    base = float(heights[known].min())
    heights = np.where(known, heights - base, 0).astype(float)
    # An opening takes off all that is narrower than it, and leaves slopes as they are.
    square = np.ones((WIDEST, WIDEST), np.uint8)
    lowest = cv2.erode(np.where(known, heights, 1e6), square)
    level = cv2.dilate(np.where(lowest < 1e6, lowest, 0), square)
    for roughness in ROUGHNESS_M:
        level = _planes(heights, known & (heights - level < roughness))
    rows, columns = (
        Axis.of(first, last, 1 / scale, -offset, size)
        for first, last, offset, size in zip(
            window[1::-1], window[:1:-1], around[1::-1], around.shape, strict=True
        )
    )
    level = level[rows.start : rows.stop, columns.start : columns.stop]
    (ground,), found = resampled(level[None], np.ones(level.shape, bool), rows, columns)
    return ground + np.float32(base), found


def _planes(heights: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """At each cell, the height of the plane that best fits the ground around it."""

    def summed(plane: np.ndarray) -> np.ndarray:
        near, far = (
            cv2.GaussianBlur(plane * ground, (6 * s + 1,) * 2, s, None, s, cv2.BORDER_CONSTANT)
            for s in (NEAR, FAR)
        )
        return near + 0.01 * far

    y, x = np.indices(heights.shape, float)
    weight = summed(np.ones_like(x)) + 1e-30
    mx, my, mz = (summed(plane) / weight for plane in (x, y, heights))
    xx, yy, xy = (
        summed(x * x) / weight - mx * mx + 0.05,
        summed(y * y) / weight - my * my + 0.05,
        summed(x * y) / weight - mx * my,
    )
    xz, yz = summed(x * heights) / weight - mx * mz, summed(y * heights) / weight - my * mz
    return mz + ((yy * xz - xy * yz) * (x - mx) + (xx * yz - xy * xz) * (y - my)) / (xx * yy - xy * xy)
