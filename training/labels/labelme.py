"""labelme's JSON files, as polygons on their picture."""

import base64
import json
import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio.features
import shapely
from affine import Affine
from geopandas import GeoDataFrame
from shapely.errors import ShapelyError

from ...core.io.raster.files import open_raster
from ...core.io.raster.grid import Grid, apply_affine
from ...core.io.vector.layer import make_layer
from ...core.io.vector.shapes import repair
from ...errors import InputError
from ...options import File

# Values of the EXIF orientation tag. labelme turns a photo upright by it, and GDAL does not.
AS_STORED = 1
FLIPPED_ACROSS = (2, 3, 7, 8)
FLIPPED_DOWN = (3, 4, 6, 7)
FIRST_TRANSPOSED = 5  # From this value on, rows and columns are exchanged.
# What a value of the wrong type or size can raise, anywhere in the file.
PARSING_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, ShapelyError)


def read_labelme(path: Path, picture: Grid, picture_file: File | None) -> GeoDataFrame | None:
    """The shapes in the picture's CRS, with a field `label`. None if the file is JSON of another kind."""
    orientation = _read_orientation(picture_file) if picture_file else AS_STORED
    width, height = picture.width, picture.height  # As labelme shows it.
    if orientation >= FIRST_TRANSPOSED:
        width, height = height, width

    try:
        document = json.loads(path.read_bytes())
        if "shapes" not in document:
            return None
        shapes = repair(np.array([_parse_shape(entry) for entry in document["shapes"]], object))
        labels = np.array([str(entry["label"]) for entry in document["shapes"]], object)
        drawn_width = document.get("imageWidth") or width
        drawn_height = document.get("imageHeight") or height
    except PARSING_ERRORS as error:
        raise InputError(f"{path} is not a whole labelme file ({error!r}); save it again.") from error
    if (drawn_width, drawn_height) != (width, height):
        raise InputError(
            f"{path} was drawn on {drawn_width} x {drawn_height} pixels, but its picture has {width} x {height}; "
            "use the picture that was labelled."
        )

    has_area = shapely.area(shapes) > 0
    shown_to_crs = picture.transform @ _undo_orientation(orientation, picture.width, picture.height)
    polygons = apply_affine(shapes[has_area], shown_to_crs)
    return make_layer(polygons, {"label": labels[has_area]}, picture.crs, str(path))


def _read_orientation(picture_file: File) -> int:
    with open_raster(os.fspath(picture_file)) as dataset:
        return int(dataset.tags().get("EXIF_Orientation", AS_STORED))


def _undo_orientation(orientation: int, width: int, height: int) -> Affine:
    """From the pixels of a picture as it is shown to those that are stored, which are `width` by `height`."""
    across = Affine(-1, 0, width, 0, 1, 0) if orientation in FLIPPED_ACROSS else Affine.identity()
    down = Affine(1, 0, 0, 0, -1, height) if orientation in FLIPPED_DOWN else Affine.identity()
    transpose = Affine.permutation() if orientation >= FIRST_TRANSPOSED else Affine.identity()
    return across @ down @ transpose


def _parse_shape(entry: dict[str, Any]) -> shapely.Geometry:
    """Points and lines enclose nothing, and come out empty."""
    points = np.array(entry["points"], float)
    if not np.isfinite(points).all():
        raise ValueError("a point is not a number")
    match entry.get("shape_type") or "polygon":
        case "rectangle":
            return shapely.box(*points.min(axis=0), *points.max(axis=0))
        case "circle":
            centre, on_rim = points[0], points[1]
            return shapely.Point(centre).buffer(np.linalg.norm(on_rim - centre))
        case "mask":
            return _trace_mask(entry["mask"], corner=points[0])
        case "polygon" | "oriented_rectangle" if len(points) > 2:
            return shapely.Polygon(points)
    return shapely.Polygon()


def _trace_mask(png_base64: str, corner: np.ndarray) -> shapely.Geometry:
    """The outline of a small bitmap whose top left lies at `corner`."""
    png = np.frombuffer(base64.b64decode(png_base64), np.uint8)
    mask = np.sign(np.asarray(cv2.imdecode(png, cv2.IMREAD_GRAYSCALE)))
    parts = rasterio.features.shapes(mask, mask, transform=Affine.translation(*corner))
    return shapely.union_all([shapely.geometry.shape(part) for part, _ in parts])
