"""Splitting canopy into single crowns, by a watershed on its distance transform.

The canopy becomes a landscape that is highest deep inside a crown, and the watershed gives a basin for each
summit. There are more summits than trees, so two basins are merged unless the pass between them is well below
both summits. That test is a ratio, and so holds for saplings and old trees alike.
"""

import math
from itertools import compress

import cv2
import numpy as np

from .spacing import enforce_spacing
from .watershed import find_basins, find_passes, merge_basins

DEEP_PASS = 0.9  # A pass below this share of the lower summit parts two trees.
LOW_SUMMIT = 0.45  # A summit below this share of its neighbour is only a bough of that tree.
BLUR_M = 0.2  # The sigma of the Gaussian that smooths the landscape.
# A network's cores are noisy, so they get more blur, which in turn makes every pass shallow.
CORE_BLUR_M = 0.58
CORE_DEEP_PASS = 0.98
CORE_WEIGHT = 0.7  # The core's exponent in its geometric mean with the depth.
CORE_OFFSET = 8  # Of 255. It is added to the core, so that canopy with no core still slopes with its depth.
DEPTH_STEPS = 3  # To a pixel, when a depth is held in a byte.

USUAL_PIXEL_M = (
    0.11,
    0.11,
)  # Metres. A network sees crowns of one size in pixels, whatever they are on the ground.
FAINTEST_CORE = 68  # Of 255. Leaves with no middle to them are rough grass or scrub.
LARGEST_GAP_M2 = 1.0  # Smaller holes are gaps in a crown, not ground between crowns.
# A hole's contour runs through the pixels around it. It takes in one pixel too many for each length of this many.
CONTOUR_PER_EXTRA_PIXEL = 2.3
SQUARE_TOLERANCE = 0.05  # A pixel counts as square if its sides differ by less than this share.


def split_canopy(
    canopy: np.ndarray,
    core: np.ndarray | None = None,
    pixel_size: tuple[float, float] = USUAL_PIXEL_M,
    spacing: float = 0,
) -> np.ndarray:
    """A label for each pixel: the number of its crown, or 0 outside the canopy. Some numbers are left out.

    `canopy` is a boolean mask of shape (rows, columns). `core` has the same shape, in bytes: it is a network's
    estimate of how near each pixel is to the middle of its crown. `pixel_size` is in metres, across and down.
    `spacing` is the planting distance in pixels, or 0 if that is not known.
    """
    if not canopy.any():
        return np.zeros(canopy.shape, np.int32)
    # A rim of ground lets every canopy pixel look at its neighbours without bounds checks.
    canopy = np.pad(canopy, 1)
    height = _make_landscape(canopy, None if core is None else np.pad(core, 1), pixel_size)

    basins = find_basins(height, canopy)
    passes = find_passes(basins.labels, height)
    deep_pass = DEEP_PASS if core is None else CORE_DEEP_PASS
    crown_of_basin = merge_basins(basins.summit_heights, passes, deep_pass, LOW_SUMMIT)
    crowns = crown_of_basin.take(basins.labels)[1:-1, 1:-1]
    return enforce_spacing(crowns, spacing) if spacing else crowns


def _make_landscape(canopy: np.ndarray, core: np.ndarray | None, pixel_size: tuple[float, float]) -> np.ndarray:
    """Heights with no unit, since only their ratios count. They are 0 outside the canopy."""
    across, down = pixel_size
    depth = _measure_depth(_fill_gaps(canopy, pixel_size), pixel_size)
    if core is None:
        height = np.sqrt(depth)
        blur_m = BLUR_M
    else:
        height = _blend_with_core(depth, core) * canopy
        blur_m = CORE_BLUR_M
    kernel_size = [2 * math.ceil(3 * blur_m / side) + 1 for side in pixel_size]  # Three sigmas each way.
    height = cv2.GaussianBlur(height, kernel_size, sigmaX=blur_m / across, sigmaY=blur_m / down)
    height *= canopy
    return height


def _fill_gaps(canopy: np.ndarray, pixel_size: tuple[float, float]) -> np.ndarray:
    """The canopy as bytes, without its small holes. Each would be a pit in the landscape."""
    across, down = pixel_size
    filled = canopy.astype(np.uint8)
    contours, (hierarchy,) = cv2.findContours(filled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    is_hole = hierarchy[:, 3] >= 0  # That column is the number of the contour around this one.
    for contour in compress(contours, is_hole):
        extra_pixels = cv2.arcLength(contour, closed=True) / CONTOUR_PER_EXTRA_PIXEL
        hole_pixels = cv2.contourArea(contour) - extra_pixels
        if hole_pixels * across * down < LARGEST_GAP_M2:
            cv2.fillPoly(filled, [contour], 1)
    return filled


def _measure_depth(canopy: np.ndarray, pixel_size: tuple[float, float]) -> np.ndarray:
    """The distance transform: how far each pixel is from the ground, in pixel widths."""
    across, down = pixel_size
    if abs(across / down - 1) < SQUARE_TOLERANCE:
        return cv2.distanceTransform(canopy, cv2.DIST_L2, cv2.DIST_MASK_5)
    from scipy import ndimage  # OpenCV knows only square pixels.

    return ndimage.distance_transform_edt(canopy, sampling=(down / across, 1)).astype(np.float32)


def _blend_with_core(depth: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The weighted geometric mean of the two. Powers are slow, so they are looked up in tables of 256."""
    levels = np.arange(256, dtype=np.float32)
    depth_table = (levels / DEPTH_STEPS) ** (1 - CORE_WEIGHT)
    core_table = (levels + CORE_OFFSET) ** CORE_WEIGHT
    depth_bytes = cv2.convertScaleAbs(depth, alpha=DEPTH_STEPS)
    return cv2.LUT(depth_bytes, depth_table) * cv2.LUT(core, core_table)
