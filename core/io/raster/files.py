"""Opening a raster, with GDAL's failures turned into messages."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from html import unescape
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import CRSError, RasterioError
from rasterio.io import DatasetReader

from ....errors import InputError, UnreadableError
from ....options import File
from .. import limits

NAME_TAG = "AGRISEG_NAME"  # The metadata item that names a virtual raster, which has no file.
READ_ERRORS = (RasterioError, CRSError, UnicodeError)
PICTURE_SUFFIXES = (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".ecw", ".img")


def nodata_values(dataset: DatasetReader, also: float | None = None) -> tuple[float, ...]:
    """The file's own NoData value if it states one, and `also` the user's."""
    return tuple(value for value in (dataset.nodata, also) if value is not None)


@contextmanager
def open_raster(path: str, overview: int | None = None) -> Iterator[DatasetReader]:
    """Open a file, or one level of its overviews, for one thread. Errors in reading it become messages too."""
    options = {} if overview is None else {"overview_level": overview}
    try:
        dataset = rasterio.open(path, **options)
    except READ_ERRORS as error:
        if not os.path.exists(path):
            raise InputError(
                f"Cannot read {display_name(path)}, since there is no such file; check its name."
            ) from error
        raise UnreadableError(
            f"Cannot read {path}, which is damaged or not in a raster format that the engine knows; "
            "export it as a GeoTIFF.",
            path,
        ) from error
    with blame_for_errors(path), dataset:
        if not dataset.count:
            raise UnreadableError(f"{path} has no bands of its own; export one of its layers as a GeoTIFF.", path)
        _check_supported(dataset, display_name(path))
        yield dataset


@contextmanager
def blame_for_errors(path: str) -> Iterator[None]:
    """Turn errors in reading pixels into a message that names this file."""
    try:
        yield
    except READ_ERRORS as error:
        missing = re.search(r"(\S.*): No such file", str(error.__cause__))
        cause = f"its part {missing[1]} is missing" if missing else "it is damaged or cut short"
        raise InputError(f"Cannot read {display_name(path)}, since {cause}; copy or export it again.") from error


def display_name(path: str) -> str:
    """What the user calls a raster. A virtual one's path is its whole text."""
    tag = re.search(f'key="{NAME_TAG}">([^<]*)', path)
    return unescape(tag[1]) if tag else path


def list_pictures(folder: Path) -> list[Path]:
    visible = [file for file in folder.iterdir() if not file.name.startswith(".")]
    return sorted(file for file in visible if file.suffix.lower() in PICTURE_SUFFIXES)


def _check_supported(dataset: DatasetReader, name: str) -> None:
    """Refuse, by its header alone, a file that is too large or that cannot be imagery."""
    width, height, count = dataset.width, dataset.height, dataset.count
    if max(width, height) > limits.SIDE or width * height > limits.PIXELS:
        raise InputError(
            f"{name} has {width:,} x {height:,} pixels, and the limits are {limits.SIDE:,} a side and "
            f"{limits.PIXELS:,} in all; clip it."
        )
    if count > limits.BANDS:
        raise InputError(
            f"{name} has {count} bands, and the limit is {limits.BANDS}; export those that are needed."
        )
    # GDAL reads some such files as if all bands had the narrowest type.
    dtypes = set(dataset.dtypes)
    if len(dtypes) > 1:
        raise InputError(
            f"The bands of {name} differ in type ({', '.join(sorted(dtypes))}); give each its own file."
        )
    if "complex" in dataset.dtypes[0]:
        raise InputError(f"{name} holds complex numbers, not imagery; give an orthomosaic.")
    rows, columns = dataset.block_shapes[0]
    block_bytes = rows * columns * count * np.dtype(dataset.dtypes[0]).itemsize
    if block_bytes > limits.STORED_BLOCK_BYTES:
        raise InputError(
            f"{name} is stored in blocks of {columns:,} x {rows:,} pixels, above the limit of "
            f"{limits.STORED_BLOCK_BYTES // 2**20} MB each; export it as a tiled GeoTIFF."
        )


def portable_path(path: File) -> str:
    """The path as a cluster's worker finds it. GDAL's own kinds of name stay as they are."""
    return os.path.abspath(path) if os.path.exists(path) else str(path)
