"""Reading a polygon layer: repaired, and in the pixels of any grid."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pyogrio
import pyproj
import shapely
from pyogrio.errors import CRSError, DataLayerError, DataSourceError, FeatureError, FieldError

from ...errors import InputError
from ...options import File, split_layer
from .. import limits
from .grid import Grid, same_crs, transformed
from .notes import Notes, find_notes
from .vectors import choose_layer, metadata_beside, readable

# Some formats turn names into capitals.
OUR_FIELDS = ("tree_id", "status", "block", "area_m2", "diam_m", "perim_m", "height_m", "volume_m3")
NEARLY_CLOSED = 0.05  # Of a line's length. A walk around a field ends near its start, not on it.
# Trees may be all points; any shape marks a weed or a place; and a boundary's parts count one by one.
Wanted = Literal["polygons", "trees", "any", "parts"]


@dataclass(frozen=True)
class Polygons:
    path: str
    shapes: np.ndarray  # One for each feature that has an area, unless others were asked for.
    crs: str | None
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    skipped: int = 0  # Points and open lines.
    notes: Notes = field(default_factory=Notes)

    @classmethod
    def read(cls, file: File, crs: str | None = None, wanted: Wanted = "polygons") -> Polygons:
        """A closed line is the polygon that it encloses. `crs` overrides the layer's own."""
        path, name = split_layer(file)
        info, drawn, fields = _read_features(path, name, points=wanted in ("trees", "any"))
        if wanted == "parts":
            drawn, fields = _parts(drawn), {}
        shapes = repaired(_enclosed(drawn))
        there, solid = ~shapely.is_empty(shapes), shapely.area(shapes) > 0
        all_points = (shapely.get_dimensions(shapes[there]) == 0).all()
        kept = there if wanted == "any" or (wanted == "trees" and all_points) else solid
        if len(shapes) and not kept.any():
            raise InputError(
                f"{path} holds no polygons, only points, open lines or shapes with no area; give a polygon layer."
            )
        fields = {name: values[kept] for name, values in fields.items()}
        layer = cls(path, shapes[kept], info["crs"], fields, int((there & ~kept).sum()))
        notes = layer._placed(*find_notes(f"{info['layer_metadata']} {metadata_beside(path)}", path))
        return replace(layer, crs=crs or layer.crs, notes=notes)

    def _placed(self, notes: Notes, crs: str | None) -> Notes:
        """The notes in this layer's CRS. Since they were written, it may have been reprojected or assigned one."""
        if not notes.mapped or same_crs(crs, self.crs):
            return notes
        (moved,) = repaired(Polygons(self.path, np.array([notes.mapped]), crs).within(self.crs))
        fits = not len(self.shapes) or moved.intersects(self.extent)
        return replace(notes, mapped=moved) if fits and not moved.is_empty else notes

    @property
    def extent(self) -> shapely.Geometry | None:
        """Of the shapes, or else of the ground on which none was found."""
        if len(self.shapes):
            return shapely.box(*shapely.total_bounds(self.shapes))
        return self.notes.mapped.envelope if self.notes.mapped else None

    @property
    def are_points(self) -> bool:
        return bool(len(self.shapes)) and not shapely.get_dimensions(self.shapes).any()

    def fields_but(self, *names: str) -> dict[str, np.ndarray]:
        """Most formats ignore case in the names of fields."""
        return {name: values for name, values in self.fields.items() if name.lower() not in names}

    def on(self, grid: Grid) -> np.ndarray:
        """The shapes in a grid's pixels. Those that have no place in its CRS are empty."""
        return repaired(transformed(self.within(grid.crs), ~grid.transform))

    def within(self, crs: str | None, straight: bool = False) -> np.ndarray:
        """Long edges bend from one CRS to another, so they get more vertices unless kept `straight`."""
        if same_crs(self.crs, crs) or shapely.is_empty(self.shapes).all():
            return self.shapes
        try:
            to_crs = pyproj.Transformer.from_crs(self.crs, crs, always_xy=True)
        except pyproj.exceptions.ProjError as error:
            raise InputError(
                f"Cannot transform {self.path} to the other inputs' CRS; save it in that CRS."
            ) from error
        step, shapes = shapely.box(*shapely.total_bounds(self.shapes)).length / 200, self.shapes.copy()
        long = (shapely.length(shapes) > step) & (not straight)
        shapes[long] = shapely.segmentize(shapes[long], step)
        shapes = shapely.transform(shapes, to_crs.transform, interleaved=False)
        return np.where(np.isfinite(shapely.bounds(shapes)).all(1), shapes, shapely.Polygon())


def _read_features(path: str, name: str | None, points: bool) -> tuple[Any, np.ndarray, dict[str, np.ndarray]]:
    """What GDAL says of the layer, its shapes as they were drawn, and its fields."""
    try:
        source = readable(path)
        name = name or choose_layer(path, source, points)
        info = pyogrio.read_info(source, layer=name) if _size(path) <= limits.LAYER_BYTES else None
        if info is None or info["features"] > limits.FEATURES:
            limit = f"{limits.FEATURES:,} features or {limits.LAYER_BYTES >> 30} GB"
            raise InputError(f"{path} is above the limit of {limit}; split it.")
        table, _, wkb, columns = pyogrio.raw.read(source, layer=name, force_2d=True)
    except (DataSourceError, DataLayerError, FeatureError, FieldError, CRSError, ValueError) as error:
        raise InputError(_explain(path, name, error)) from error
    except UnboundLocalError as error:  # How pyogrio fails on such a CRS.
        raise InputError(f"The CRS of {path} is not in UTF-8; save the layer again.") from error
    if wkb is None:
        raise InputError(f"{path} is a table with no shapes; give a polygon layer.")
    _check_vertices(path, wkb)
    fields = {
        name.lower() if name.lower() in OUR_FIELDS else name: _typed(values, dtype)
        for name, values, dtype in zip(table["fields"], columns, table["dtypes"], strict=True)
        if name.lower() not in ("fid", "geom")  # A GeoPackage's own columns, repeated by an export.
    }
    return info, np.atleast_1d(shapely.from_wkb(wkb, on_invalid="fix")), fields


def _explain(path: str, layer: str | None, error: Exception) -> str:
    if not os.path.exists(path):
        return f"Cannot read {path}, since there is no such file; check its name."
    if path.lower().endswith(".shp") and ".shx" in str(error):
        return f"Cannot read {path}, since its .shx file is missing; copy all the files of a shapefile together."
    if layer and isinstance(error, DataLayerError) and "could not be opened" in str(error):
        return f"Cannot read {path}, since it has no layer named {layer}; check the name."
    return f"Cannot read {path}, which is damaged or not a vector file; give a polygon layer."


def _parts(shapes: np.ndarray) -> np.ndarray:
    """Single polygons and lines. Lines that meet are joined, as CAD programs draw a boundary side by side."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    pieces = (shapely.get_dimensions(parts) == 1) & ~shapely.is_closed(parts)
    joined = shapely.line_merge(shapely.multilinestrings(parts[pieces])) if pieces.any() else None
    return np.r_[parts[~pieces], shapely.get_parts(joined)]


def _enclosed(shapes: np.ndarray) -> np.ndarray:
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
    counts = np.array([len(shape or b"") // 16 for shape in wkb], np.int64)
    if counts.sum() > limits.VERTICES or counts.max(initial=0) > limits.POLYGON_VERTICES:
        raise InputError(
            f"{path} has {counts.sum():,} vertices, and the limits are {limits.POLYGON_VERTICES:,} for a polygon "
            f"and {limits.VERTICES:,} in all; simplify it."
        )


def _typed(values: np.ndarray, dtype: str) -> np.ndarray:
    """pyogrio gives whole numbers as floats if any is null."""
    if values.dtype.kind == "f" and dtype.startswith(("int", "bool")):
        return np.ma.array(np.nan_to_num(values).astype(dtype), mask=np.isnan(values))
    return values


def centres(shapes: np.ndarray) -> np.ndarray:
    points = shapely.centroid(shapes)
    return np.column_stack([shapely.get_x(points), shapely.get_y(points)])


def repaired(shapes: np.ndarray) -> np.ndarray:
    shapes = np.where(np.isfinite(shapely.length(shapes)), shapes, shapely.Polygon())
    broken = ~shapely.is_valid(shapes)
    # By structure, or overlapping parts would cancel.
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    shapes[mixed] = shapely.buffer(shapes[mixed], 0)
    return shapes
