"""Resampling one axis at a time, with weights that depend only on a pixel's place in the whole grid.

GDAL's resampled reads know nothing of our valid mask, so they would smear collars into the imagery.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import csr_array

WHOLE = 0.9998


@dataclass(frozen=True)
class Axis:
    """How the source pixels from `start` to `stop` make a run of target pixels."""

    start: int
    stop: int
    weights: csr_array

    @classmethod
    def of(cls, first: int, last: int, scale: float, offset: float, size: int) -> Axis:
        """Target edge `i` lies at `i * scale + offset` among `size` source pixels.

        Each target pixel averages a box at least one source pixel wide: an area average when
        shrinking, and linear interpolation when enlarging.
        """
        width = max(scale, 1)
        low = ((np.arange(first, last)[:, None] + 0.5) * scale + offset - width / 2).round(6)
        taps = np.floor(low).astype(int) + np.arange(math.ceil(width) + 1)
        shares = (np.minimum(taps + 1, low + width) - np.maximum(taps, low)) / width
        used = (shares > 1e-5) & (taps >= 0) & (taps < size)
        start, stop = (int(taps[used].min()), int(taps[used].max()) + 1) if used.any() else (0, 0)
        entries = shares[used].astype(np.float32), (used.nonzero()[0], taps[used] - start)
        return cls(start, stop, csr_array(entries, shape=(last - first, stop - start)))

    @property
    def inside(self) -> bool:
        """Whether every target pixel lies wholly on the source."""
        return bool((self.weights.sum(1) > 1 - (1 - WHOLE) / 4).all())

    @property
    def copies(self) -> bool:
        """Whether target and source pixels are the same."""
        return self.weights.shape[0] == self.weights.shape[1] and bool((self.weights.diagonal() == 1).all())


def resampled(values: np.ndarray, valid: np.ndarray, rows: Axis, columns: Axis) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the valid pixels under each target pixel, which is valid if they cover half of it.

    `values` has its bands first, and is 0 where not valid.
    """
    if rows.copies and columns.copies:
        return values, valid

    def averaged(plane: np.ndarray) -> np.ndarray:
        # Sparse products are quick only along rows, and OpenCV transposes far faster than numpy.
        shorter = rows.weights @ plane.astype(np.float32, copy=False)
        return cv2.transpose(columns.weights @ cv2.transpose(shorter))

    if rows.inside and columns.inside and valid.all():
        return np.stack([averaged(plane) for plane in values]), np.ones(
            (rows.weights.shape[0], columns.weights.shape[0]), bool
        )
    cover = averaged(valid)
    cover[cover > WHOLE] = 1  # Exactly as above, so that a pixel does not depend on its window.
    kept = cover >= 0.5
    weight = kept / np.maximum(cover, 0.5)
    return np.stack([averaged(plane) * weight for plane in values]), kept
