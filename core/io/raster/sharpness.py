"""Telling how much finer a mosaic's pixels are than its detail, as when it was exported finer than it was flown.

The finest level of a Laplacian pyramid is compared with the next. On soil and leaves, the ratio of their
amplitudes is about the same for every sharp picture, and falls in proportion when a picture is enlarged.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from .patches import Patch

SHARP_RATIO = 1.45  # The real pictures that the weed models know have 1.3 to 2.1.
SOFT_RATIO = 1.0  # Down to here, resampling would lose more than it gains.
SMALLEST_PATCH = 64  # Pixels a side.


def measure_enlargement(patches: Sequence[Patch]) -> float:
    """How many of the patches' pixels make the side of a sharp one. It is 1 unless they are clearly soft."""
    whole = [bands for bands, valid in patches if valid.all() and min(valid.shape) >= SMALLEST_PATCH]
    variances = [_measure_levels(band) for bands in whole for band in bands.values()]
    finest, next_finest = np.sqrt(np.reshape(variances, (-1, 2)).sum(axis=0))
    is_soft = 0 < finest < SOFT_RATIO * next_finest
    return float(SHARP_RATIO * next_finest / finest) if is_soft else 1.0


def _measure_levels(band: np.ndarray) -> list[float]:
    """The variances of the two finest levels of the pyramid."""
    variances = []
    for _ in range(2):
        halved = cv2.pyrDown(band)
        detail = band - cv2.pyrUp(halved, dstsize=band.shape[::-1])
        variances.append(float(detail.var(dtype=float)))
        band = halved
    return variances
