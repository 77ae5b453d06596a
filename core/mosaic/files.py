"""Opening a raster, with GDAL's failures turned into messages."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from ...errors import InputError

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
            yield dataset
    except RasterioError as error:
        cause = str(error.__cause__ or error).rstrip(".")
        raise InputError(
            f"Cannot read {path} as a raster ({cause}); check the file or export it again."
        ) from error
