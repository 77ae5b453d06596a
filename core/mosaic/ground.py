"""Metres on the ground around a polygon layer, whatever its CRS."""

import logging
from dataclasses import dataclass

import numpy as np
import pyproj
import shapely
from affine import Affine

from ...errors import InputError
from ...jobs import LayerJob
from ...options import File
from .grid import Grid, parsed, transformed
from .polygons import Polygons, repaired

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ground:
    """North is the CRS's own where that is true to scale, and otherwise true north."""

    crs: str | None
    to_metres: Affine
    projection: pyproj.Transformer | None = None  # Comes first, for a CRS that is not true to scale.

    @classmethod
    def of(cls, polygons: Polygons, job: LayerJob) -> Ground:
        if not len(polygons.shapes):
            return cls(polygons.crs, Affine.identity())
        system, (x, y) = parsed(polygons.crs), np.median(shapely.bounds(polygons.shapes)[:, :2], 0)
        if not system and job.pixel_size is None:
            raise InputError(f"{polygons.path} has no CRS, so areas are unknown; give --crs, or --pixel-size.")
        step = 1e-5 if system and system.is_geographic else 1
        grid = Grid.placed(polygons.path, Affine(step, 0, x, 0, -step, y), (2, 2), polygons.crs, job.pixel_size)
        if grid.uniform:
            return cls(grid.crs, Affine.scale(grid.pixel_size[0]) @ Affine.translation(-round(x), -round(y)))
        east, north = pyproj.Transformer.from_crs(system, 4326, always_xy=True).transform(x, y)
        local = f"+proj=laea +lon_0={east} +lat_0={north} +datum=WGS84"
        return cls(grid.crs, Affine.identity(), pyproj.Transformer.from_crs(system, local, always_xy=True))

    def turned(self, degrees: float) -> Ground:
        """With y along a direction that is this far clockwise from north."""
        return Ground(self.crs, Affine.rotation(degrees) @ self.to_metres, self.projection)

    def metres(self, polygons: Polygons) -> np.ndarray:
        shapes = polygons.within(self.crs)
        if self.projection:
            shapes = shapely.transform(shapes, self.projection.transform, interleaved=False)
        shapes = repaired(transformed(shapes, self.to_metres))
        if shapely.is_empty(shapes).any():
            raise InputError(
                f"Some shapes in {polygons.path} do not fit its CRS; correct the CRS, or delete them."
            )
        return shapes

    def whole(self, file: File) -> shapely.Geometry:
        """All polygons of a file as one."""
        return shapely.union_all(self.metres(some_polygons(file)))

    def back[Shapes](self, shapes: Shapes) -> Shapes:
        shapes = transformed(shapes, ~self.to_metres)
        if not (projection := self.projection):
            return shapes
        return shapely.transform(
            shapes, lambda x, y: projection.transform(x, y, direction="INVERSE"), interleaved=False
        )


def read_layer(file: File, crs: str | None = None) -> Polygons:
    polygons = Polygons.read(file, crs)
    if polygons.skipped:
        log.warning("%s: %d features have no area, and are left out.", file, polygons.skipped)
    return polygons


def some_polygons(file: File) -> Polygons:
    if not len((polygons := read_layer(file)).shapes):
        raise InputError(f"{file} holds no polygons; draw one or more, and save the layer.")
    return polygons
