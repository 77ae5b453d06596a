"""Training targets for a tree model."""

import cv2
import numpy as np
from scipy import ndimage


def crown_targets(crowns: np.ndarray) -> np.ndarray:
    """Canopy and core, from 0 to 1 and channels last, for a raster with a number for each crown."""
    numbers, square = crowns.astype(np.float32), np.ones((3, 3))
    inner = (cv2.dilate(numbers, square) == cv2.erode(numbers, square)) & (crowns > 0)
    depth = cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, 5).clip(max=len(crowns)) + 0.5 * (crowns > 0)
    deepest = np.maximum(ndimage.maximum(depth, crowns, np.arange(crowns.max() + 1)), 1)
    return np.dstack([crowns > 0, depth / deepest[crowns]]).astype(np.float32)


def with_background(targets: np.ndarray) -> np.ndarray:
    """Canopy and core as a network's outputs: background, canopy and core, channels first."""
    return np.stack([1 - targets[..., 0], targets[..., 0], targets[..., 1]])
