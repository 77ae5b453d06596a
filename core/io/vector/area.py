"""The area of interest, as a shape in the pixels of a grid."""

import math
from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from ....options import File
from ..raster.grid import Grid
from ..raster.window import Window
from .checks import require_meeting
from .layer import to_pixels
from .reader import read_polygons

CHORDS = 3  # In a quarter of a circle.


@dataclass(frozen=True)
class Area:
    shape: shapely.Geometry | None = None  # None is everywhere.

    @classmethod
    def read(cls, path: File | None, grid: Grid) -> Area:
        """All polygons of a file, repaired and transformed."""
        if not path:
            return cls()
        polygons = read_polygons(path, "parts")
        parts = to_pixels(polygons, grid)
        # Less half a pixel, so that an area that only touches the raster is refused too.
        require_meeting(polygons, parts, np.array([shapely.box(*grid.window).buffer(-0.49)]), "the raster")
        return cls(shapely.union_all(parts))

    def grow(self, pixels: float) -> Area:
        if not (self.shape and pixels):
            return self
        # Part by part: one buffer around thousands of plots would cross every outline with all its neighbours'.
        reach = pixels / math.cos(math.pi / 4 / CHORDS)
        return Area(shapely.union_all(shapely.buffer(shapely.get_parts(self.shape), reach, quad_segs=CHORDS)))

    def window(self, within: Window) -> Window:
        if not self.shape:
            return within
        left, top, right, bottom = self.shape.bounds
        return Window(int(left), int(top), int(right) + 1, int(bottom) + 1).clip(within)

    def mask(self, window: Window) -> np.ndarray:
        """The pixels whose centres are inside."""
        if not self.shape:
            return np.ones(window.shape, bool)
        near = shapely.clip_by_rect(self.shape, *window.grow(2))
        if near.is_empty:
            return np.zeros(window.shape, bool)
        return geometry_mask([near], window.shape, Affine.translation(window.left, window.top), invert=True)

    def holds(self, points: np.ndarray) -> np.ndarray:
        if not self.shape:
            return np.ones(len(points), bool)
        shapely.prepare(self.shape)
        return shapely.intersects_xy(self.shape, *shapely.get_coordinates(points).T)
