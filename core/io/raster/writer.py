"""Writing a compressed GeoTIFF of bytes, a window at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio

from .grid import Grid
from .window import Window

Write = Callable[[Window, np.ndarray], None]


@contextmanager
def raster_writer(
    path: Path,
    grid: Grid,
    names: Sequence[str],
    side: int,
    palette: Mapping[int, tuple[int, ...]] | None = None,
    tags: Mapping[str, str] | None = None,
    temporary: bool = False,
) -> Iterator[Write]:
    """Windows should be whole blocks of `side` pixels, so that each is compressed once. 255 is no data."""
    packing = {"compress": "zstd", "zstd_level": 1} if temporary else {"compress": "deflate"}
    layout = {
        "tiled": True,
        "blockxsize": side,
        "blockysize": side,
        "interleave": "band",
        "bigtiff": "if_safer",
    }
    frame = grid.width, grid.height, len(names), grid.crs, grid.transform
    with rasterio.open(
        path, "w", "GTiff", *frame, "uint8", 255, photometric="minisblack", **packing, **layout
    ) as out:
        out.descriptions = tuple(names)
        out.update_tags(**tags or {})
        if palette:
            out.write_colormap(1, palette)
        yield lambda window, values: out.write(values, window=window.gdal)
    check_complete(path)


def check_complete(path: Path) -> None:
    """GDAL writes its last blocks on closing, and only logs it if the disk is full by then."""
    size = path.stat().st_size
    with rasterio.open(path) as written:
        for band in written.indexes:
            for (row, column), _ in written.block_windows(band):
                start, length = (
                    int(written.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", band) or 0)
                    for item in ("OFFSET", "SIZE")
                )
                if not length or start + length > size:
                    raise OSError(f"{path.name} was cut short")
