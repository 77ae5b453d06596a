"""Labels in any form, as class numbers on any grid. A map that is assessed is read in the same way.

`read_labels` gives `VectorLabels` or `RasterLabels`, which know their classes only by name. Once the legend and
the grid are chosen, `place` turns either into an object whose `read(window)` gives a class number for each pixel.
"""

import os
from pathlib import Path

import rasterio
from rasterio.errors import RasterioIOError

from ...core.io.raster.grid import Grid
from ...core.io.vector.reader import Wanted, sift_layer
from ...errors import InputError
from ...options import VECTOR_DRIVERS, File, split_layer
from .labelme import read_labelme
from .raster import PlacedRaster, RasterLabels
from .vector import PlacedShapes, VectorLabels

type Labels = VectorLabels | RasterLabels
type PlacedLabels = PlacedShapes | PlacedRaster


def read_labels(
    file: File,
    class_field: str | None = None,
    picture: Grid | None = None,
    picture_file: File | None = None,
    wanted: Wanted = "polygons",
) -> Labels:
    """A vector layer, a class raster or a labelme file. Labels with no georeferencing lie on `picture`."""
    path, _ = split_layer(file)
    if not Path(path).exists():
        raise InputError(f"There is no {file}; give a polygon layer or a class raster.")
    if picture and Path(file).suffix.lower() == ".json":
        polygons = read_labelme(Path(file), picture, picture_file)
        if polygons is not None:
            return VectorLabels.from_layer(polygons, "label")
    if _is_raster(file):
        return RasterLabels.open(os.fspath(file), picture)
    layer, _ = sift_layer(file, wanted=wanted)
    return VectorLabels.from_layer(layer, class_field)


def name_input(file: File) -> str:
    """What a report or a model card calls an input: a file's name without its folders, or a description."""
    return Path(str(file)).name


def _is_raster(file: File) -> bool:
    """By its extension if that is a usual one, and otherwise by asking GDAL."""
    extension = Path(file).suffix.lower()
    if extension in VECTOR_DRIVERS:
        return False
    if extension in (".tif", ".tiff", ".png"):
        return True
    try:
        rasterio.open(file).close()
    except RasterioIOError:
        return False
    return True
