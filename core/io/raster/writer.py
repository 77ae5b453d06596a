"""Writing a compressed GeoTIFF of bytes, a window at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio

from .grid import Grid
from .window import Window

WindowWriter = Callable[[Window, np.ndarray], None]  # The array is (bands, rows, columns).
Palette = Mapping[int, tuple[int, ...]]  # Red, green and blue for each value.

NODATA_BYTE = 255
PORTABLE_COMPRESSION = {"compress": "deflate"}
FAST_COMPRESSION = {"compress": "zstd", "zstd_level": 1}


@contextmanager
def create_geotiff(
    path: Path,
    grid: Grid,
    band_names: Sequence[str],
    block_side: int,
    palette: Palette | None = None,
    tags: Mapping[str, str] | None = None,
    temporary: bool = False,
) -> Iterator[WindowWriter]:
    """Give a function that writes a window. Windows should be whole blocks, so that each is compressed once.

    Only the engine reads a `temporary` file, so it is compressed for speed.
    """
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=grid.width,
        height=grid.height,
        count=len(band_names),
        crs=grid.crs,
        transform=grid.transform,
        dtype="uint8",
        nodata=NODATA_BYTE,
        photometric="minisblack",
        tiled=True,
        blockxsize=block_side,
        blockysize=block_side,
        interleave="band",
        bigtiff="if_safer",
        **(FAST_COMPRESSION if temporary else PORTABLE_COMPRESSION),
    ) as dataset:
        dataset.descriptions = tuple(band_names)
        dataset.update_tags(**(tags or {}))
        if palette:
            dataset.write_colormap(1, palette)
        yield lambda window, values: dataset.write(values, window=window.as_rasterio)
    check_complete(path)


def check_complete(path: Path) -> None:
    """Check that every block of a GeoTIFF lies within the file.

    GDAL writes the last blocks on closing, and only logs it if the disk is full by then.
    """
    file_size = path.stat().st_size
    with rasterio.open(path) as dataset:
        for band in dataset.indexes:
            for (row, column), _ in dataset.block_windows(band):
                offset = int(dataset.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", band) or 0)
                size = int(dataset.get_tag_item(f"BLOCK_SIZE_{column}_{row}", "TIFF", band) or 0)
                if not size or offset + size > file_size:
                    raise OSError(f"{path.name} was cut short")
