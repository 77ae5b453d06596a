"""Reading a polygon layer: repaired, and in the pixels of any grid."""

import os
from dataclasses import dataclass, field

import numpy as np
import pyogrio
import pyproj
import shapely
from pyogrio.errors import CRSError, DataLayerError, DataSourceError, FeatureError, FieldError

from ...errors import InputError
from ...options import File, layer_name, split_layer
from .. import limits
from .grid import Grid, same_crs, transformed

OUR_FIELDS = ("tree_id", "status", "block")  # Some formats turn names into capitals.


@dataclass(frozen=True)
class Polygons:
    path: str
    shapes: np.ndarray  # One for each feature that has an area, unless points were asked for.
    crs: str | None
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    skipped: int = 0  # Features with no area.

    @classmethod
    def read(cls, file: File, crs: str | None = None, points: bool = False) -> Polygons:
        """The named layer, the only one, or the one that has the file's name. `crs` overrides its own."""
        path, name = split_layer(file)
        try:
            name = name or _only_layer(path)
            count = pyogrio.read_info(path, layer=name)["features"] if _size(path) <= limits.LAYER_BYTES else None
            if count is None or count > limits.FEATURES:
                limit = f"{limits.FEATURES:,} features or {limits.LAYER_BYTES >> 30} GB"
                raise InputError(f"{path} is above the limit of {limit}; split it.")
            info, _, wkb, columns = pyogrio.raw.read(path, layer=name, force_2d=True)
            if wkb is None:
                raise InputError(f"{path} is a table with no shapes; give a polygon layer.")
            _check_vertices(path, wkb)
            shapes = repaired(np.atleast_1d(shapely.from_wkb(wkb, on_invalid="fix")))
        except (DataSourceError, DataLayerError, FeatureError, FieldError, CRSError, ValueError) as error:
            raise InputError(f"Cannot read {path} ({error}); give a polygon layer.") from error
        except UnboundLocalError as error:  # How pyogrio fails on such a CRS.
            raise InputError(f"The CRS of {path} is not in UTF-8; save the layer again.") from error
        kept = ~shapely.is_empty(shapes) if points else shapely.area(shapes) > 0
        if len(shapes) and not (points or kept.any()):
            raise InputError(
                f"{path} holds no polygons, only points or shapes with no area; give a polygon layer."
            )
        fields = {
            name.lower() if name.lower() in OUR_FIELDS else name: _typed(values, dtype)[kept]
            for name, values, dtype in zip(info["fields"], columns, info["dtypes"], strict=True)
            if name.lower() not in ("fid", "geom")  # A GeoPackage's own columns, repeated by an export.
        }
        return cls(path, shapes[kept], crs or info["crs"], fields, int((~kept).sum()))

    def fields_but(self, *names: str) -> dict[str, np.ndarray]:
        """Most formats ignore case in the names of fields."""
        return {name: values for name, values in self.fields.items() if name.lower() not in names}

    def on(self, grid: Grid) -> np.ndarray:
        """The shapes in a grid's pixels. Those that have no place in its CRS are empty."""
        return repaired(transformed(self.within(grid.crs), ~grid.transform))

    def within(self, crs: str | None, straight: bool = False) -> np.ndarray:
        """Long edges bend from one CRS to another, so they get more vertices unless kept `straight`."""
        if same_crs(self.crs, crs) or not len(self.shapes):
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


def _only_layer(path: str) -> str | None:
    layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
    layers = [name for name in layers if name == layer_name(path)] or layers
    if len(layers) > 1:
        raise InputError(
            f"{path} has several layers ({', '.join(layers)}); name one, as in {path}|layername={layers[0]}."
        )
    return next(iter(layers), None)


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
