"""The area of interest, as a shape in the pixels of a grid."""

from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from ...errors import InputError
from ...options import File
from ..blocks import Window
from .grid import Grid
from .polygons import Polygons


@dataclass(frozen=True)
class Area:
    shape: shapely.Geometry | None = None  # None is everywhere.

    @classmethod
    def read(cls, path: File | None, grid: Grid) -> Area:
        """All polygons of a file, repaired and transformed."""
        if not path:
            return cls()
        polygons = Polygons.read(path)
        if not len(polygons.shapes):
            raise InputError(f"{path} holds no polygons; draw the area of interest as one or more polygons.")
        whole = shapely.union_all(polygons.on(grid))
        if not shapely.intersection(whole, shapely.box(*grid.window)).area:
            raise InputError(f"The area in {path} lies outside the raster; check its place and its CRS.")
        return cls(whole)

    def grown(self, pixels: float) -> Area:
        return Area(self.shape.buffer(pixels)) if self.shape and pixels else self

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
