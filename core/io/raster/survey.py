"""What must be known of a whole file, from a bounded and repeatable sample of it."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from .files import open_raster
from .grid import Grid
from .roles import ALPHA, named
from .source import RasterSource, jpeg_noise
from .window import Window

SAMPLE_PIXELS = 2**22
PATCH_PIXELS = 2**16
GROUP = 48
THINNING = 7
WHITES = (1.0, 255.0, 4095.0, 32767.0, 65535.0)  # A file may have been converted from any other type.


def in_strips(dataset: DatasetReader) -> bool:
    return dataset.block_shapes[0][1] >= dataset.width


def spread_out(count: int) -> np.ndarray:
    """An order in steps of the golden ratio, which never fall in line with the rows of a raster, or of a crop."""
    return ((np.arange(count) * 0.6180339887 + 0.5) % 1).argsort().argsort()


def patches(dataset: DatasetReader) -> Iterator[list[Window]]:
    """Every part of the raster once, in whole blocks, in groups that are each spread all over it.

    A group runs from the top down, because JPEG and PNG can only be decoded that way.
    """
    rows, columns = dataset.block_shapes[0]
    columns = dataset.width if in_strips(dataset) else max(columns, 256)
    rows = min(max(rows, PATCH_PIXELS // columns), max(16 * PATCH_PIXELS // columns, 1))
    windows = Window(0, 0, dataset.width, dataset.height).split(rows, columns)
    order = spread_out(len(windows))
    return ([windows[n] for n in sorted(order[at : at + GROUP])] for at in range(0, len(order), GROUP))


def alpha_band(dataset: DatasetReader) -> int | None:
    """The band that is tagged or named as transparency, or that holds nothing but clear and opaque."""
    for band, tag, name in zip(dataset.indexes, dataset.colorinterp, dataset.descriptions, strict=True):
        if named(name) == ALPHA or (tag == ColorInterp.alpha and named(name) is None):
            return band
    if dataset.count == 1 or named(dataset.descriptions[-1]) or named(dataset.colorinterp[-1].name):
        return None
    return dataset.count if is_transparency(dataset, dataset.count) else None


def is_transparency(dataset: DatasetReader, band: int) -> bool:
    samples = (dataset.read((1, band), window=w.gdal) for group in patches(dataset) for w in group)
    # A white collar is full in every band, and so says nothing.
    telling = (last[(last > 0) & (last != first)] for first, last in samples)
    shown = list(islice((values for values in telling if values.size), 8))
    values = np.concatenate(shown or [np.zeros(1)])
    # A feathered edge leaves a few values in between.
    return bool(values.max() in WHITES and (values == values.max()).mean() > 0.9)


def collars(dataset: DatasetReader, bands: list[int]) -> tuple[float, ...]:
    """Black is always empty ground. So are white and an unstated -10000, if a corner has them."""
    found, noise = {0.0}, jpeg_noise(dataset)
    for values in _corners(dataset, bands):
        found |= {white for white in WHITES if (np.abs(values - white) <= noise * (white == 255)).all()}
        if -np.inf < values.min() == values.max() <= -999:
            found.add(float(values.max()))
    return tuple(sorted(found))


def fill_colour(dataset: DatasetReader, bands: list[int], known: tuple[float, ...]) -> dict[int, float]:
    """By band, any other colour that fills two corners exactly: a grey or a pure one, around real texture."""
    plain = [
        tuple(values[:, 0, 0]) for values in _corners(dataset, bands) if not np.ptp(values, axis=(1, 2)).any()
    ]
    colour = next((colour for colour in plain if plain.count(colour) > 1), None)
    if not colour or len(bands) < 2:
        return {}
    grey, pure = len({*colour}) == 1, {*colour} <= {0, *WHITES}
    if not (grey or pure) or (grey and (colour[0] in known or colour[0] % 1)):
        return {}
    repeated, others = 0, 0
    for window in next(patches(dataset)):
        values = dataset.read(bands, window=window.gdal)
        other = (values != np.reshape(colour, (-1, 1, 1))).any(0)[:, 1:]
        repeated += int((other & (values[..., 1:] == values[..., :-1]).all(0)).sum())
        others += int(other.sum())
    return dict(zip(bands, colour, strict=True)) if repeated < others / 2 else {}


def _corners(dataset: DatasetReader, bands: list[int]) -> list[np.ndarray]:
    whole = Window(0, 0, dataset.width, dataset.height)
    corners = [Window(x, y, x, y).grown(4).clipped(whole) for x in (0, whole.right) for y in (0, whole.bottom)]
    return [dataset.read(bands, window=corner.gdal).astype(float) for corner in corners]


def overviews(dataset: DatasetReader) -> tuple[int, ...]:
    """The factors of the overviews, if they can be used. They lack a mask that was added after them."""
    factors = tuple(dataset.overviews(1))
    if any(tuple(dataset.overviews(band)) != factors for band in dataset.indexes):
        return ()
    if factors and dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
        with open_raster(dataset.name, 0) as first:
            full, coarse = (file.read_masks(1, out_shape=(32, 32)).all() for file in (dataset, first))
        return factors if full == coarse else ()
    return factors


def valid_sample(source: RasterSource, grid: Grid) -> np.ndarray:
    """Valid pixels from all over the file, bands first. Empty ground does not count towards the sample."""
    taken, count = [], 0
    with open_raster(source.path, source.overview(grid)) as dataset:
        for group in patches(dataset):
            for window in group:
                values, valid = source.decode(dataset, window, alone=True)
                # By their places in the file, so that how it is cut into blocks or tiles does not matter.
                rows, columns = np.ogrid[window.top : window.bottom, window.left : window.right]
                chosen = valid & (columns % THINNING == 3 * rows % THINNING)
                taken.append(values.reshape(len(values), -1).take(np.flatnonzero(chosen), 1))
                count += int(np.count_nonzero(valid))
            if count >= SAMPLE_PIXELS:
                break
    return np.concatenate(taken, axis=1).astype(np.float32)
