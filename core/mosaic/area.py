"""The area of interest, as a shape in the pixels of a grid."""

import os
from dataclasses import dataclass

import numpy as np
import pyogrio
import pyproj
import shapely
from affine import Affine
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.features import geometry_mask

from ...errors import InputError
from ...options import File
from ..blocks import Window
from .grid import Grid, same_crs, transformed


@dataclass(frozen=True)
class Area:
    shape: shapely.Geometry | None = None  # None is everywhere.

    @classmethod
    def read(cls, path: File | None, grid: Grid) -> "Area":
        """All polygons of a file, repaired and transformed."""
        if not path:
            return cls()
        shapes, crs = _polygons(os.fspath(path))
        if not same_crs(crs, grid.crs):
            try:
                to_grid = pyproj.Transformer.from_crs(crs, grid.crs, always_xy=True)
            except pyproj.exceptions.ProjError as error:
                raise InputError(f"Cannot transform {path} to the raster's CRS; save it in that CRS.") from error
            # Long edges bend from one CRS to another.
            shapes = shapely.segmentize(shapes, shapely.length(shapes).max() / 200)
            shapes = shapely.transform(shapes, to_grid.transform, interleaved=False)
        shapes = transformed(shapes[np.isfinite(shapely.bounds(shapes)).all(1)], ~grid.transform)
        whole = shapely.union_all(shapely.make_valid(shapes))
        if not shapely.intersection(whole, shapely.box(*grid.window)).area:
            raise InputError(f"The area in {path} lies outside the raster; check its place and its CRS.")
        return cls(whole)

    def grown(self, pixels: float) -> "Area":
        return Area(self.shape.buffer(pixels)) if self.shape and pixels else self

    def relative(self, to: Window) -> "Area":
        return Area(transformed(self.shape, Affine.translation(-to.left, -to.top))) if self.shape else self

    def window(self, within: Window) -> Window:
        if not self.shape:
            return within
        left, top, right, bottom = self.shape.bounds
        return Window(int(left), int(top), int(right) + 1, int(bottom) + 1).clipped(within)

    def mask(self, window: Window) -> np.ndarray:
        """The pixels whose centres are inside."""
        if not self.shape:
            return np.ones(window.shape, bool)
        near = shapely.clip_by_rect(self.shape, *window.grown(2))
        if near.is_empty:
            return np.zeros(window.shape, bool)
        return geometry_mask([near], window.shape, Affine.translation(window.left, window.top), invert=True)

    def holds(self, points: np.ndarray) -> np.ndarray:
        if not self.shape:
            return np.ones(len(points), bool)
        return shapely.intersects_xy(self.shape, *shapely.get_coordinates(points).T)


def _polygons(path: str) -> tuple[np.ndarray, str | None]:
    try:
        layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
        if len(layers) > 1:
            raise InputError(
                f"{path} has several layers ({', '.join(layers)}); save the area to a file of its own."
            )
        info, _, wkb, _ = pyogrio.raw.read(path, layer=next(iter(layers), None), columns=[], force_2d=True)
    except (DataSourceError, DataLayerError) as error:
        raise InputError(f"Cannot read the area in {path} ({error}); give a polygon layer.") from error
    shapes = np.atleast_1d(shapely.from_wkb(wkb, on_invalid="fix"))
    # Part by part, or overlapping parts would cancel; the buffer drops all but polygons.
    shapes = shapely.buffer(shapely.make_valid(shapely.get_parts(shapes)), 0)
    shapes = shapes[~shapely.is_empty(shapes)]
    if not len(shapes):
        raise InputError(f"{path} holds no polygons; draw the area of interest as one or more polygons.")
    return shapes, info["crs"]
