"""Reading a vector file as a layer of valid shapes."""

import logging
import os
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyogrio
import shapely
from geopandas import GeoDataFrame
from pyogrio.errors import CRSError, DataLayerError, DataSourceError, FeatureError, FieldError

from .... import notes as words
from ....errors import InputError
from ....options import File, split_layer
from .. import limits
from ..raster.grid import parse_crs
from .files import choose_layer, gdal_name, read_sidecars
from .layer import GEOPACKAGE_COLUMNS, NOTES, attach_notes, make_layer, notes_of
from .shapes import repair

log = logging.getLogger(__name__)
# Some formats turn names into capitals.
OUR_FIELDS = ("tree_id", "status", "block", "area_m2", "diam_m", "perim_m", "height_m", "volume_m3")
NEARLY_CLOSED = 0.05  # Of a line's length. A walk around a field ends near its start, not on it.
VERTEX_BYTES = 16  # In WKB.
# Trees may be all points; any shape marks a weed or a place; and a boundary's parts count one by one.
Wanted = Literal["polygons", "trees", "any", "parts"]


def read_layer(file: File, crs: str | None = None, wanted: Wanted = "polygons") -> GeoDataFrame:
    """The `wanted` features of a file, with a warning if it has others. `crs` overrides the file's own."""
    layer, skipped = sift_layer(file, crs, wanted)
    if skipped:
        log.warning("%s: %d features are points or open lines, and are left out.", file, skipped)
    return layer


def read_polygons(file: File, wanted: Wanted = "polygons") -> GeoDataFrame:
    """A layer that must not be empty, such as a boundary or a set of plots."""
    layer = read_layer(file, wanted=wanted)
    if layer.empty:
        raise InputError(f"{file} holds no polygons; draw one or more, and save the layer.")
    return layer


def sift_layer(file: File, crs: str | None = None, wanted: Wanted = "polygons") -> tuple[GeoDataFrame, int]:
    """The `wanted` features, repaired, and the count of the others. A closed line is the polygon in it."""
    path, name = split_layer(file)
    source = path if name else str(file)
    info, drawn, fields = _read_features(path, name, points=wanted in ("trees", "any"))
    if wanted == "parts":
        drawn = _split_parts(drawn)
        fields = pd.DataFrame(index=range(len(drawn)))
    shapes = repair(_close_lines(drawn))

    present = ~shapely.is_empty(shapes)
    all_points = (shapely.get_dimensions(shapes[present]) == 0).all()
    needs_area = not (wanted == "any" or (wanted == "trees" and all_points))
    kept = shapely.area(shapes) > 0 if needs_area else present
    if len(shapes) and not kept.any():
        raise InputError(
            f"{source} holds no polygons, only points, open lines or shapes with no area; give a polygon layer."
        )

    layer = make_layer(shapes[kept], fields[kept], info["crs"], source)
    layer.attrs[NOTES] = _find_notes(info, path)
    notes = notes_of(layer)
    if crs:
        layer = layer.set_crs(parse_crs(crs), allow_override=True)
    attach_notes(layer, notes)
    return layer, int((present & ~kept).sum())


def read_result(path: str, name: str | None) -> GeoDataFrame:
    """A layer that we wrote, as it is."""
    info, shapes, fields = _read_features(path, name, points=True)
    layer = make_layer(shapes, fields, info["crs"], path)
    layer.attrs[NOTES] = _find_notes(info, path)
    return layer


def _find_notes(info: dict[str, Any], path: str) -> str:
    return words.find(f"{info['layer_metadata']} {read_sidecars(path)}") or ""


def _read_features(path: str, name: str | None, points: bool) -> tuple[dict[str, Any], np.ndarray, pd.DataFrame]:
    """What GDAL says of the layer, its shapes as they were drawn, and its fields."""
    try:
        source = gdal_name(path)
        name = name or choose_layer(path, source, points)
        info = pyogrio.read_info(source, layer=name) if _size(path) <= limits.LAYER_BYTES else None
        if info is None or info["features"] > limits.FEATURES:
            limit = f"{limits.FEATURES:,} features or {limits.LAYER_BYTES >> 30} GB"
            raise InputError(f"{path} is above the limit of {limit}; split it.")
        # Not `read_dataframe`, which would build the shapes before their size could be checked.
        table, _, wkb, columns = pyogrio.raw.read(source, layer=name, force_2d=True)
    except (DataSourceError, DataLayerError, FeatureError, FieldError, CRSError, ValueError) as error:
        raise InputError(_explain(path, name, error)) from error
    except UnboundLocalError as error:  # How pyogrio fails on such a CRS.
        raise InputError(f"The CRS of {path} is not in UTF-8; save the layer again.") from error
    if wkb is None:
        raise InputError(f"{path} is a table with no shapes; give a polygon layer.")
    _check_vertices(path, wkb)
    shapes = np.atleast_1d(shapely.from_wkb(wkb, on_invalid="fix"))
    fields = {
        _field_name(name): _to_column(values, dtype)
        for name, values, dtype in zip(table["fields"], columns, table["dtypes"], strict=True)
        if name.lower() not in GEOPACKAGE_COLUMNS
    }
    return info, shapes, pd.DataFrame(fields, index=range(len(shapes)))


def _field_name(name: str) -> str:
    if name == "geometry":  # A GeoDataFrame has its shapes under that name.
        return "geometry_1"
    return name.lower() if name.lower() in OUR_FIELDS else name


def _to_column(values: np.ndarray, dtype: str) -> Any:
    """pyogrio gives whole numbers as floats if any is null."""
    if dtype == "bool":
        return pd.array(values, "boolean")
    if dtype.startswith("int"):
        return pd.array(values, dtype.capitalize())
    return values


def _explain(path: str, layer: str | None, error: Exception) -> str:
    if not os.path.exists(path):
        return f"Cannot read {path}, since there is no such file; check its name."
    if path.lower().endswith(".shp") and ".shx" in str(error):
        return f"Cannot read {path}, since its .shx file is missing; copy all the files of a shapefile together."
    if layer and isinstance(error, DataLayerError) and "could not be opened" in str(error):
        return f"Cannot read {path}, since it has no layer named {layer}; check the name."
    return f"Cannot read {path}, which is damaged or not a vector file; give a polygon layer."


def _split_parts(shapes: np.ndarray) -> np.ndarray:
    """Single polygons and lines. Lines that meet are joined, as CAD programs draw a boundary side by side."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    pieces = (shapely.get_dimensions(parts) == 1) & ~shapely.is_closed(parts)
    joined = shapely.line_merge(shapely.multilinestrings(parts[pieces])) if pieces.any() else None
    return np.r_[parts[~pieces], shapely.get_parts(joined)]


def _close_lines(shapes: np.ndarray) -> np.ndarray:
    """With each closed line as a polygon. A track's segments are taken in order."""
    shapes = shapes.copy()
    for number in np.flatnonzero(shapely.get_dimensions(shapes) == 1):
        line, points = shapes[number], shapely.get_coordinates(shapes[number])
        if shapely.is_closed(rings := shapely.get_parts(line)).all():
            shapes[number] = shapely.build_area(shapely.node(shapely.multilinestrings(rings)))
        elif len(points) > 3 and np.linalg.norm(points[0] - points[-1]) <= NEARLY_CLOSED * line.length:
            shapes[number] = shapely.Polygon(points)
    return shapes


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _check_vertices(path: str, wkb: np.ndarray) -> None:
    counts = np.array([len(shape or b"") // VERTEX_BYTES for shape in wkb], np.int64)
    if counts.sum() > limits.VERTICES or counts.max(initial=0) > limits.POLYGON_VERTICES:
        raise InputError(
            f"{path} has {counts.sum():,} vertices, and the limits are {limits.POLYGON_VERTICES:,} for a polygon "
            f"and {limits.VERTICES:,} in all; simplify it."
        )
