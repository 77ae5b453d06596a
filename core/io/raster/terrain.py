"""Estimating the terrain under a surface model, from the open ground between the trees.

This is ground filtering, on cells of about half a metre:
1. A grey-scale opening removes the trees, and gives a first estimate of the terrain.
2. The cells that lie close to the estimate are taken as open ground, and local linear regression through them
   gives the next estimate. This is repeated with a tighter tolerance.
3. The last estimate is interpolated to the pixels that were asked for.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np

from .grid import Grid
from .resample import resample, weigh_axis
from .window import Window

# Gives heights in metres, and the mask of where they are known. Both have the window's shape.
HeightReader = Callable[[Grid, Window], tuple[np.ndarray, np.ndarray]]

CELL_M = 0.5
OPENING_CELLS = 33  # The opening removes a crown, or a stretch of closed canopy, that is narrower than this.
GROUND_TOLERANCES_M = (0.4, 0.2, 0.15)  # In each round, open ground is less than this above the estimate.

# The regression's kernel is a narrow Gaussian, plus a faint wide one that reaches under large crowns.
NEAR_SIGMA_CELLS = 4
FAR_SIGMA_CELLS = 14
FAR_WEIGHT = 0.01
KERNEL_RADIUS_SIGMAS = 3
RIDGE = 0.05  # In cells squared. It keeps the slope finite where the open ground is one line of cells.
TINY_WEIGHT = 1e-30  # Avoids dividing by zero where the kernel reaches no open ground.

CONTEXT_CELLS = OPENING_CELLS + 2 * KERNEL_RADIUS_SIGMAS * FAR_SIGMA_CELLS  # Read on every side of a window.
UNKNOWN_M = 1e6  # Stands for an unknown height in a minimum, since it is above any real one.


def pixels_per_cell(grid: Grid) -> float:
    """The side of a cell. It is never smaller than a pixel."""
    return max(1.0, 100 * CELL_M / grid.pixel_cm)


def estimate_terrain(read_surface: HeightReader, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The terrain's height in metres in a window of `grid`, and the mask of where it is known.

    The cells are anchored to the grid, so that neighbouring windows share them.
    """
    scale = pixels_per_cell(grid)
    cells = Window(*(math.floor(edge / scale) for edge in window)).grow(CONTEXT_CELLS)
    surface, known = read_surface(grid.scale_pixels(scale, scale), cells)
    if not known.any():
        return np.zeros(window.shape, np.float32), np.zeros(window.shape, bool)

    # Heights are counted from the lowest, so that none is below the 0 that stands in for unknown ones.
    lowest_m = float(surface[known].min())
    surface = np.where(known, surface - lowest_m, 0).astype(float)

    terrain = _remove_trees(surface, known)
    for tolerance_m in GROUND_TOLERANCES_M:
        is_ground = known & (surface - terrain < tolerance_m)
        terrain = _fit_local_planes(surface, is_ground)

    heights, found = _interpolate(terrain, cells, window, scale)
    return heights + np.float32(lowest_m), found


def _remove_trees(surface: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A grey-scale opening that ignores unknown cells. It removes narrow peaks, and leaves slopes as they are."""
    square = np.ones((OPENING_CELLS, OPENING_CELLS), np.uint8)
    eroded = cv2.erode(np.where(known, surface, UNKNOWN_M), square)
    return cv2.dilate(np.where(eroded < UNKNOWN_M, eroded, 0), square)


def _fit_local_planes(z: np.ndarray, is_ground: np.ndarray) -> np.ndarray:
    """Local linear regression: at each cell, the height of the least-squares plane through the ground around it.

    The fit needs only weighted means of x, y, z and their products. A blur gives those for all cells at once.
    """
    y, x = np.indices(z.shape, float)
    total_weight = _sum_by_kernel(is_ground.astype(float)) + TINY_WEIGHT

    def local_mean(values: np.ndarray) -> np.ndarray:
        return _sum_by_kernel(values * is_ground) / total_weight

    mean_x = local_mean(x)
    mean_y = local_mean(y)
    mean_z = local_mean(z)
    var_x = local_mean(x * x) - mean_x * mean_x + RIDGE
    var_y = local_mean(y * y) - mean_y * mean_y + RIDGE
    cov_xy = local_mean(x * y) - mean_x * mean_y
    cov_xz = local_mean(x * z) - mean_x * mean_z
    cov_yz = local_mean(y * z) - mean_y * mean_z

    # The plane passes through the means. Cramer's rule gives each slope, times the determinant.
    rise = (var_y * cov_xz - cov_xy * cov_yz) * (x - mean_x)
    rise += (var_x * cov_yz - cov_xy * cov_xz) * (y - mean_y)
    determinant = var_x * var_y - cov_xy * cov_xy
    return mean_z + rise / determinant


def _sum_by_kernel(values: np.ndarray) -> np.ndarray:
    return _blur(values, NEAR_SIGMA_CELLS) + FAR_WEIGHT * _blur(values, FAR_SIGMA_CELLS)


def _blur(values: np.ndarray, sigma: int) -> np.ndarray:
    side = 2 * KERNEL_RADIUS_SIGMAS * sigma + 1
    return cv2.GaussianBlur(values, (side, side), sigmaX=sigma, sigmaY=sigma, borderType=cv2.BORDER_CONSTANT)


def _interpolate(
    terrain: np.ndarray, cells: Window, window: Window, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Bilinear interpolation from the `terrain` in `cells` to a `window` of pixels. A cell is `scale` pixels."""
    height, width = cells.shape
    rows = weigh_axis(window.rows, scale=1 / scale, offset=-cells.top, source_size=height)
    columns = weigh_axis(window.columns, scale=1 / scale, offset=-cells.left, source_size=width)
    needed = terrain[rows.start : rows.stop, columns.start : columns.stop]
    (heights,), found = resample(needed[None], np.ones(needed.shape, bool), rows, columns)
    return heights, found
