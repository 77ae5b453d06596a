"""Labels in any form, as class numbers on any grid. A map that is assessed is read in the same way."""

from pathlib import Path

import rasterio
from rasterio.errors import RasterioIOError

from ...core.io.raster.grid import Grid
from ...core.io.vector.reader import Wanted, sift_layer
from ...errors import InputError
from ...options import VECTOR_DRIVERS, File, split_layer
from .labelme import read_labelme
from .raster import RasterLabels
from .shapes import ShapeLabels

Labels = ShapeLabels | RasterLabels


def read_labels(
    path: File,
    class_field: str | None = None,
    picture: Grid | None = None,
    picture_file: File | None = None,
    wanted: Wanted = "polygons",
) -> Labels:
    """`picture` is the grid that labels with no place of their own were drawn on."""
    if not Path(split_layer(path)[0]).exists():
        raise InputError(f"There is no {path}; give a polygon layer or a class raster.")
    if (
        Path(path).suffix.lower() == ".json"
        and picture
        and (drawn := read_labelme(Path(path), picture, picture_file)) is not None
    ):
        return ShapeLabels.of(drawn, "label")
    return (
        RasterLabels.open(str(path), picture)
        if _is_raster(path)
        else ShapeLabels.of(sift_layer(path, wanted=wanted)[0], class_field)
    )


def _is_raster(path: File) -> bool:
    if Path(path).suffix.lower() in (".tif", ".tiff", ".png", *VECTOR_DRIVERS):
        return Path(path).suffix.lower() not in VECTOR_DRIVERS
    try:
        rasterio.open(path).close()
    except RasterioIOError:
        return False
    return True
