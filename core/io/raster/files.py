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

NAME_TAG = "AGRISEG_NAME"  # Of a virtual raster that has no file.
PICTURES = (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".ecw", ".img")


def nodata_values(dataset: DatasetReader, also: float | None = None) -> tuple[float, ...]:
    return tuple(value for value in (dataset.nodata, also) if value is not None)


@contextmanager
def open_raster(path: str, overview: int | None = None) -> Iterator[DatasetReader]:
    """A handle for one thread's use. Errors in reading from it are caught too."""
    try:
        dataset = rasterio.open(path, **({} if overview is None else {"overview_level": overview}))
    except (RasterioError, CRSError, UnicodeError) as error:
        if not os.path.exists(path):
            raise InputError(
                f"Cannot read {display_name(path)}, since there is no such file; check its name."
            ) from error
        raise UnreadableError(
            f"Cannot read {path}, which is damaged or not in a raster format that the engine knows; "
            "export it as a GeoTIFF.",
            path,
        ) from error
    try:
        with dataset:
            if not dataset.count:
                raise UnreadableError(
                    f"{path} has no bands of its own; export one of its layers as a GeoTIFF.", path
                )
            _check(display_name(path), dataset)
            yield dataset
    except (RasterioError, CRSError, UnicodeError) as error:
        lacking = re.findall(r"(\S.*): No such file", str(error.__cause__))
        cause = f"its part {lacking[0]} is missing" if lacking else "it is damaged or cut short"
        raise InputError(f"Cannot read {display_name(path)}, since {cause}; copy or export it again.") from error


def display_name(path: str) -> str:
    """What the user calls a raster. A virtual one's path is its whole text."""
    named = re.search(f'key="{NAME_TAG}">([^<]*)', path)
    return unescape(named[1]) if named else path


def list_pictures(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.suffix.lower() in PICTURES and file.name[0] != ".")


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


def portable_path(path: File) -> str:
    """The path as a cluster's worker finds it. GDAL's own kinds of name stay as they are."""
    return os.path.abspath(path) if os.path.exists(path) else str(path)
