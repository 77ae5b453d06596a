"""What must be known of a whole file, from a bounded sample: its alpha band, its overviews and its values."""

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from .collar import WHITES
from .files import open_raster
from .grid import Grid
from .roles import ALPHA, parse_role
from .sampling import sample_patches
from .source import RasterSource
from .window import Window

ALPHA_PATCHES = 8  # A band is judged by this many patches that have something to show.
MIN_OPAQUE_SHARE = 0.9  # Of an alpha band's pixels that are not clear. A feathered edge leaves a few in between.
THUMBNAIL_SHAPE = (32, 32)  # The size at which the masks of a file and of its overview are compared.

SAMPLE_PIXELS = 2**22  # Sampling stops after the group of patches in which this many valid pixels have been seen.
# Of those, one pixel in SAMPLE_STRIDE is kept. Each row's picks lie SAMPLE_SHIFT columns on from those above.
SAMPLE_STRIDE = 7
SAMPLE_SHIFT = 3


def find_alpha_band(dataset: DatasetReader) -> int | None:
    """The band that is named or tagged as transparency, or a last band that holds only clear and opaque."""
    for band, tag, name in zip(dataset.indexes, dataset.colorinterp, dataset.descriptions, strict=True):
        role = parse_role(name)
        if role == ALPHA or (role is None and tag == ColorInterp.alpha):
            return band

    last_role = parse_role(dataset.descriptions[-1]) or parse_role(dataset.colorinterp[-1].name)
    if dataset.count > 1 and not last_role and is_transparency(dataset, dataset.count):
        return dataset.count
    return None


def is_transparency(dataset: DatasetReader, band: int) -> bool:
    """Whether nearly all of a band's values above 0 are the same white, as those of an alpha band are."""
    samples = []
    for patch in (patch for group in sample_patches(dataset) for patch in group):
        first_band, candidate = dataset.read((1, band), window=patch.as_rasterio)
        # A white collar is full in every band, and so says nothing.
        telling = candidate[(candidate > 0) & (candidate != first_band)]
        if telling.size:
            samples.append(telling)
        if len(samples) == ALPHA_PATCHES:
            break
    if not samples:
        return False
    values = np.concatenate(samples)
    opaque = values.max()
    return bool(opaque in WHITES and (values == opaque).mean() > MIN_OPAQUE_SHARE)


def find_usable_overviews(dataset: DatasetReader) -> tuple[int, ...]:
    """The factors of the overviews. There are none to use unless all bands, and any mask, have them."""
    factors = tuple(dataset.overviews(1))
    if any(tuple(dataset.overviews(band)) != factors for band in dataset.indexes):
        return ()
    has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
    if factors and has_mask:
        # Overviews lack a mask that was added after them, and then look valid all over.
        with open_raster(dataset.name, overview=0) as overview:
            if _is_all_valid(dataset) != _is_all_valid(overview):
                return ()
    return factors


def _is_all_valid(dataset: DatasetReader) -> bool:
    return bool(dataset.read_masks(1, out_shape=THUMBNAIL_SHAPE).all())


def sample_valid_pixels(source: RasterSource, grid: Grid) -> np.ndarray:
    """Valid pixels from all over the file, as (bands, pixels) in float32, from the overview that suits `grid`."""
    samples = []
    valid_count = 0
    with open_raster(source.path, source.choose_overview(grid)) as dataset:
        for group in sample_patches(dataset):
            for patch in group:
                values, valid = source.decode(dataset, patch, with_context=False)
                chosen = np.flatnonzero(valid & _sample_lattice(patch))
                samples.append(values.reshape(len(values), -1).take(chosen, axis=1))
                valid_count += int(np.count_nonzero(valid))
            if valid_count >= SAMPLE_PIXELS:
                break
    return np.concatenate(samples, axis=1).astype(np.float32)


def _sample_lattice(window: Window) -> np.ndarray:
    """The mask of the pixels to keep. It is anchored to the file, so the file's block size does not matter."""
    rows, columns = np.ogrid[window.top : window.bottom, window.left : window.right]
    return columns % SAMPLE_STRIDE == (SAMPLE_SHIFT * rows) % SAMPLE_STRIDE
