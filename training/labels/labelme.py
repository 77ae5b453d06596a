"""labelme's JSON files, as polygons on their picture."""

import base64
import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely
from affine import Affine
from geopandas import GeoDataFrame
from rasterio.features import shapes as traced

from ...core.io.raster.files import open_raster
from ...core.io.raster.grid import Grid, apply_affine
from ...core.io.vector.layer import make_layer
from ...core.io.vector.shapes import repair
from ...errors import InputError
from ...options import File


def read_labelme(path: Path, picture: Grid, picture_file: File | None) -> GeoDataFrame | None:
    """None for other JSON."""
    size, orientation = (picture.width, picture.height), 1
    if picture_file:
        with open_raster(str(picture_file)) as dataset:
            # labelme turns a photo upright by this tag, and GDAL does not.
            orientation = int(dataset.tags().get("EXIF_Orientation", 1))
    try:
        file = json.loads(path.read_bytes())
        if "shapes" not in file:
            return None
        shapes = repair(np.array([_shape(shape) for shape in file["shapes"]], object))
        labels = np.array([shape["label"] for shape in file["shapes"]], object)
        width, height = size[::-1] if orientation > 4 else size
        drawn_on = file.get("imageWidth") or width, file.get("imageHeight") or height
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"{path} is not a whole labelme file ({error!r}); save it again.") from error
    if drawn_on != (width, height):
        raise InputError(
            f"{path} was drawn on {drawn_on[0]} x {drawn_on[1]} pixels, but its picture has {width} x {height}; "
            "use the picture that was labelled."
        )
    kept = shapely.area(shapes) > 0
    to_ground = picture.transform @ _to_stored(orientation, *size)
    return make_layer(apply_affine(shapes[kept], to_ground), {"label": labels[kept]}, picture.crs, str(path))


def _shape(shape: dict[str, Any]) -> shapely.Geometry:
    """Points and lines enclose nothing, and come out empty."""
    points, kind = np.array(shape["points"], float), shape.get("shape_type") or "polygon"
    if not np.isfinite(points).all():
        raise ValueError("a point is not a number")
    if kind == "rectangle":
        return shapely.box(*points.min(0), *points.max(0))
    if kind == "circle":
        return shapely.Point(points[0]).buffer(np.linalg.norm(points[1] - points[0]))
    if kind == "mask":
        mask = np.sign(np.asarray(cv2.imdecode(np.frombuffer(base64.b64decode(shape["mask"]), np.uint8), 0)))
        parts = traced(mask, mask, transform=Affine.translation(*points[0]))
        return shapely.union_all([shapely.geometry.shape(part) for part, _ in parts])
    return shapely.Polygon(points if kind in ("polygon", "oriented_rectangle") and len(points) > 2 else None)


def _to_stored(orientation: int, width: int, height: int) -> Affine:
    """From the picture as it is shown to its pixels as they are stored."""
    across = Affine(-1, 0, width, 0, 1, 0) if orientation in (2, 3, 7, 8) else Affine.identity()
    down = Affine(1, 0, 0, 0, -1, height) if orientation in (3, 4, 6, 7) else Affine.identity()
    return across @ down @ (Affine.permutation() if orientation > 4 else Affine.identity())
