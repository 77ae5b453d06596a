"""Opening a raster, with GDAL's failures turned into messages."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import rasterio
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from ...errors import InputError
from ...options import File
from .. import limits

# Missing georeferencing gets a message of our own.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


def no_data(dataset: DatasetReader, also: float | None = None) -> tuple[float, ...]:
    return tuple(value for value in (dataset.nodata, also) if value is not None)


@contextmanager
def opened(path: str, overview: int | None = None) -> Iterator[DatasetReader]:
    """A handle for one thread's use. Errors in reading from it are caught too."""
    try:
        with rasterio.open(path, **({} if overview is None else {"overview_level": overview})) as dataset:
            if not dataset.count:
                raise InputError(f"{path} has no bands of its own; export one of its layers as a GeoTIFF.")
            _check(path, dataset)
            yield dataset
    except (RasterioError, CRSError, UnicodeError) as error:
        cause = str(error.__cause__ or error).rstrip(".")
        raise InputError(
            f"Cannot read {path} as a raster ({cause}); check the file or export it again."
        ) from error


def _check(path: str, dataset: DatasetReader) -> None:
    width, height, count = dataset.width, dataset.height, dataset.count
    if max(width, height) > limits.SIDE or width * height > limits.PIXELS:
        raise InputError(
            f"{path} has {width:,} x {height:,} pixels, and the limits are {limits.SIDE:,} a side and "
            f"{limits.PIXELS:,} in all; clip it."
        )
    if count > limits.BANDS:
        raise InputError(
            f"{path} has {count} bands, and the limit is {limits.BANDS}; export those that are needed."
        )
    # GDAL reads some such files as if all bands had the narrowest type.
    if len(types := set(dataset.dtypes)) > 1:
        raise InputError(
            f"The bands of {path} differ in type ({', '.join(sorted(types))}); give each its own file."
        )
    if "complex" in dataset.dtypes[0]:
        raise InputError(f"{path} holds complex numbers, not imagery; give an orthomosaic.")
    rows, columns = dataset.block_shapes[0]
    if rows * columns * count * np.dtype(dataset.dtypes[0]).itemsize > limits.STORED_BLOCK_BYTES:
        raise InputError(
            f"{path} is stored in blocks of {columns:,} x {rows:,} pixels, above the limit of "
            f"{limits.STORED_BLOCK_BYTES >> 20} MB each; export it as a tiled GeoTIFF."
        )


def anywhere(path: File) -> str:
    """The path as a cluster's worker finds it. GDAL's own kinds of name stay as they are."""
    return os.path.abspath(path) if os.path.exists(path) else str(path)


def stamps(path: str) -> list[tuple[str, int, int]]:
    """The names, sizes and times of a raster's files, which change when it does."""
    with opened(path) as dataset:
        found = {os.path.abspath(file): os.stat(file) for file in dataset.files if os.path.exists(file)}
    # A file in an archive or on a server cannot be checked, so it always counts as new.
    return [(file, stat.st_size, stat.st_mtime_ns) for file, stat in found.items()] or [(path, 0, time.time_ns())]
