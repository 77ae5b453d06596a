"""Training targets for a tree model: where there is canopy, and how deep in its crown each pixel lies."""

import cv2
import numpy as np
from scipy import ndimage

OUTLINE_DEPTH = 0.5  # Pixels, from a crown's outline to the centres of its outermost pixels.


def make_crown_targets(crowns: np.ndarray) -> np.ndarray:
    """Canopy and core as rows x columns x 2, for a raster with a number for each crown and 0 on the ground.

    Canopy is 0 or 1. Core is each crown's distance transform, scaled to 1 at its deepest point. It falls towards 0
    where two crowns touch, which is what lets them be split again.
    """
    canopy = crowns > 0
    numbers = crowns.astype(np.float32)  # OpenCV cannot dilate int32.
    square = np.ones((3, 3))
    same_all_round = cv2.dilate(numbers, square) == cv2.erode(numbers, square)
    interior = canopy & same_all_round

    depth = cv2.distanceTransform(interior.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    depth = depth.clip(max=len(crowns))  # A crown that fills the raster has no outline to measure from.
    depth = depth + OUTLINE_DEPTH * canopy
    deepest = np.maximum(ndimage.maximum(depth, labels=crowns, index=np.arange(crowns.max() + 1)), 1)
    return np.dstack([canopy, depth / deepest[crowns]]).astype(np.float32)


def stack_tree_targets(canopy: np.ndarray, core: np.ndarray) -> np.ndarray:
    """Targets in the order of a tree network's outputs: background, canopy and core, as 3 x rows x columns."""
    return np.stack([1 - canopy, canopy, core])
