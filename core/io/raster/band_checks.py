"""Telling from a file's pixels that its bands are not what its tags or a sensor's order say."""

from collections.abc import Iterator

import numpy as np
from rasterio.io import DatasetReader

from .files import open_raster
from .sampling import sample_patches

PATCHES_WANTED = 24
MIN_PATCH_PIXELS = 1000  # A patch with fewer usable pixels is passed over.

MIN_PLANT_NDVI = 0.15
MIN_PLANT_SHARE = 0.003  # Of a patch's pixels.
LEAF_GREENNESS = 1.2  # In true colour, a leaf's green is this many times its red and its blue, or more.
PLANTS_PER_LEAF = 2  # Plants in false colour must outnumber green leaves by this factor.
MIN_TRUE_COLOUR_CORRELATION = 0.3  # Of two bands' logarithms over a patch.
MIN_INFRARED_SHARE = 0.25  # Of the patches. It is low because bare ground shows nothing.

MIN_DETAIL_CORRELATION = 0.6  # Of two optical bands' gradients over a patch.


def is_false_colour(path: str, rgb_bands: list[int]) -> bool:
    """Whether, in many patches, the band tagged red or the one tagged blue behaves as near infrared does."""
    votes = []
    with open_raster(path) as dataset:
        for patch in _read_patches(dataset, rgb_bands):
            red, green, blue = patch[:, patch.all(axis=0)]
            votes.append(_shows_infrared(red, green, blue))
    return sum(votes) > MIN_INFRARED_SHARE * len(votes)


def _shows_infrared(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> bool:
    """Whether the pixels of one patch look like plants in false colour. Each band is (pixels,), and above 0.

    True colours rise and fall together with the light. Near infrared does not: plants are bright in it just where
    they are dark in a visible band.
    """
    leaf_share = (green > LEAF_GREENNESS * np.maximum(red, blue)).mean()
    min_plant_share = max(MIN_PLANT_SHARE, PLANTS_PER_LEAF * leaf_share)
    for infrared, visible in ((red, green), (red, blue), (blue, red)):
        is_contrary = (infrared > np.median(infrared)) & (visible < np.median(visible))
        has_high_ndvi = infrared - visible > MIN_PLANT_NDVI * (infrared + visible)
        has_plants = (is_contrary & has_high_ndvi).mean() > min_plant_share
        if has_plants and _correlate(np.log(infrared), np.log(visible)) < MIN_TRUE_COLOUR_CORRELATION:
            return True
    return False


def share_fine_detail(path: str, first_band: int, second_band: int) -> bool:
    """Whether two bands show the same fine detail, as optical ones do. A thermal band is far too coarse to."""
    correlations = []
    with open_raster(path) as dataset:
        for patch in _read_patches(dataset, [first_band, second_band]):
            is_usable = patch.all(axis=0)
            is_usable_pair = is_usable[:, 1:] & is_usable[:, :-1]
            first_gradient, second_gradient = np.diff(patch, axis=2)[:, is_usable_pair]
            correlations.append(_correlate(first_gradient, second_gradient))
    return bool(correlations and np.median(correlations) > MIN_DETAIL_CORRELATION)


def _read_patches(dataset: DatasetReader, bands: list[int]) -> Iterator[np.ndarray]:
    """Patches of (bands, rows, columns) from all over the file. Empty, black and saturated pixels are 0."""
    windows = next(sample_patches(dataset))
    stride = max(1, len(windows) // PATCHES_WANTED)
    for window in windows[::stride]:
        values = dataset.read(bands, window=window.as_rasterio, out_dtype=np.float32)
        values = np.nan_to_num(values).clip(min=0)
        is_unsaturated = (values < values.max()).any(axis=0)
        values *= is_unsaturated & (values != dataset.nodata)
        if np.count_nonzero(values.all(axis=0)) >= MIN_PATCH_PIXELS:
            yield values


def _correlate(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's correlation coefficient, or 1 where that is not defined."""
    if not len(first) or not np.ptp(first) or not np.ptp(second):
        return 1.0
    return float(np.corrcoef(first, second)[0, 1])
