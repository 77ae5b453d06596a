"""Reading a polygon layer: repaired, and in the pixels of any grid."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from ...errors import InputError
from ...options import File
from .grid import Grid, same_crs, transformed


@dataclass(frozen=True)
class Polygons:
    path: str
    shapes: np.ndarray  # One for each feature that has an area.
    crs: str | None
    fields: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def read(cls, file: File) -> "Polygons":
        """A file's only layer, or the one that is named after it."""
        path = os.fspath(file)
        try:
            layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
            layers = [name for name in layers if name == Path(path).stem] or layers
            if len(layers) > 1:
                raise InputError(
                    f"{path} has several layers ({', '.join(layers)}); save one to a file of its own."
                )
            info, _, wkb, columns = pyogrio.raw.read(path, layer=next(iter(layers), None), force_2d=True)
        except (DataSourceError, DataLayerError) as error:
            raise InputError(f"Cannot read {path} ({error}); give a polygon layer.") from error
        shapes = repaired(np.atleast_1d(shapely.from_wkb(wkb, on_invalid="fix")))
        kept = shapely.area(shapes) > 0
        if len(shapes) and not kept.any():
            raise InputError(f"{path} holds no polygons, only points, lines or plain rows; give a polygon layer.")
        fields = {name: values[kept] for name, values in zip(info["fields"], columns, strict=True)}
        return cls(path, shapes[kept], info["crs"], fields)

    def on(self, grid: Grid) -> np.ndarray:
        """The shapes in a grid's pixels. Those that have no place in its CRS are empty."""
        return repaired(transformed(self.within(grid.crs), ~grid.transform))

    def within(self, crs: str | None) -> np.ndarray:
        if same_crs(self.crs, crs) or not len(self.shapes):
            return self.shapes
        try:
            to_crs = pyproj.Transformer.from_crs(self.crs, crs, always_xy=True)
        except pyproj.exceptions.ProjError as error:
            raise InputError(f"Cannot transform {self.path} to the raster's CRS; save it in that CRS.") from error
        # Long edges bend from one CRS to another.
        shapes = shapely.segmentize(self.shapes, shapely.box(*shapely.total_bounds(self.shapes)).length / 200)
        shapes = shapely.transform(shapes, to_crs.transform, interleaved=False)
        return np.where(np.isfinite(shapely.bounds(shapes)).all(1), shapes, shapely.Polygon())


def repaired(shapes: np.ndarray) -> np.ndarray:
    shapes, broken = shapes.copy(), ~shapely.is_valid(shapes)
    # By structure, or overlapping parts would cancel.
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    shapes[mixed] = shapely.buffer(shapes[mixed], 0)
    return shapes
