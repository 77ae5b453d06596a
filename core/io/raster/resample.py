"""Separable resampling with a box filter, as two sparse matrix products.

The weights depend only on a pixel's place in the whole grid, so its value does not depend on the window.

No library does the same as fast. Shrinking three bands of 2048 x 2048 bytes by 1.3 to 4, on one core:
- `rasterio.warp.reproject` gives the same values, but takes 10 to 15 times as long.
- scikit-image's `resize_local_mean` takes 14 to 20 times as long.
- GDAL's resampled reads take 1 to 1.4 times as long. They round to the file's type, and know nothing of our
  valid mask, so they would smear collars into the imagery.
- `cv2.resize` takes 0.6 to 2.5 times as long. It cannot start inside a source pixel, so it depends on the window.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import csr_array

# These are shares of a target pixel.
MIN_WEIGHT = 1e-5  # A source pixel with no more weight than this is left out.
MIN_COVER = 0.5  # A target pixel is valid if valid source pixels cover this much of it.
FULL_COVER = 0.9998  # More than this counts as all of it, since weights in float32 do not add up to exactly 1.
FULL_AXIS_COVER = 1 - (1 - FULL_COVER) / 4  # Two axes that each have this much are safely above FULL_COVER.

EDGE_DECIMALS = 6  # Edges are rounded, so that an error in the last bit does not move one into the next pixel.


@dataclass(frozen=True)
class AxisWeights:
    """How the source pixels from `start` to `stop` make a run of target pixels, along one axis."""

    start: int
    stop: int
    matrix: csr_array  # (target pixels, stop - start)

    @property
    def target_size(self) -> int:
        return self.matrix.shape[0]

    @property
    def is_inside(self) -> bool:
        """Whether every target pixel lies wholly on the source."""
        return bool((self.matrix.sum(axis=1) > FULL_AXIS_COVER).all())

    @property
    def is_identity(self) -> bool:
        return self.target_size == self.stop - self.start and bool((self.matrix.diagonal() == 1).all())


def weigh_axis(targets: range, scale: float, offset: float, source_size: int) -> AxisWeights:
    """The weights for these target pixels. Target pixel `i` starts at `i * scale + offset` in the source.

    Each target pixel averages a box around its centre that is at least one source pixel wide. That is an area
    average when shrinking, and linear interpolation when enlarging.
    """
    box_width = max(scale, 1)
    centres = (np.arange(targets.start, targets.stop)[:, None] + 0.5) * scale + offset
    box_starts = (centres - box_width / 2).round(EDGE_DECIMALS)

    # One row for each target pixel, and one column for each source pixel that its box may touch.
    sources = np.floor(box_starts).astype(int) + np.arange(math.ceil(box_width) + 1)
    overlaps = np.minimum(sources + 1, box_starts + box_width) - np.maximum(sources, box_starts)
    weights = overlaps / box_width
    is_used = (weights > MIN_WEIGHT) & (sources >= 0) & (sources < source_size)

    used_targets, _ = is_used.nonzero()
    used_sources = sources[is_used]
    start = int(used_sources.min()) if used_sources.size else 0
    stop = int(used_sources.max()) + 1 if used_sources.size else 0
    entries = weights[is_used].astype(np.float32), (used_targets, used_sources - start)
    return AxisWeights(start, stop, csr_array(entries, shape=(len(targets), stop - start)))


def resample(
    values: np.ndarray, valid: np.ndarray, rows: AxisWeights, columns: AxisWeights
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the valid pixels under each target pixel, and the target's valid mask.

    This is normalized convolution: the values and the mask are filtered alike, and one is divided by the other.
    `values` is (bands, rows, columns), from `start` to `stop` of each axis, and 0 where `valid` is false.
    """
    if rows.is_identity and columns.is_identity:
        return values, valid

    def average(plane: np.ndarray) -> np.ndarray:
        # Sparse products are quick only along rows, and OpenCV transposes far faster than numpy.
        with_target_rows = rows.matrix @ plane.astype(np.float32, copy=False)
        return cv2.transpose(columns.matrix @ cv2.transpose(with_target_rows))

    if rows.is_inside and columns.is_inside and valid.all():
        means = np.stack([average(band) for band in values])
        return means, np.ones((rows.target_size, columns.target_size), bool)

    cover = average(valid)
    cover[cover > FULL_COVER] = 1  # To match the shortcut above exactly, which another window may take.
    target_valid = cover >= MIN_COVER
    normalizer = target_valid / np.maximum(cover, MIN_COVER)
    return np.stack([average(band) * normalizer for band in values]), target_valid
