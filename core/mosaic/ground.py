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
from .polygons import Polygons, Wanted, repaired

log = logging.getLogger(__name__)
NEARBY_M = 50  # A pond beside a field belongs to it, and so do the weeds on its margin.
NESTED = 0.98  # A polygon with less than this share of the area of one around it is no mere copy.


@dataclass(frozen=True)
class Ground:
    """North is the CRS's own where that is true to scale, and otherwise true north."""

    crs: str | None
    to_metres: Affine
    projection: pyproj.Transformer | None = None  # Comes first, for a CRS that is not true to scale.

    @classmethod
    def of(cls, polygons: Polygons, job: LayerJob) -> Ground:
        if polygons.extent is None:
            return cls(polygons.crs, Affine.identity())
        shapes = polygons.shapes if len(polygons.shapes) else [polygons.extent]
        system, (x, y) = parsed(polygons.crs), np.median(shapely.bounds(shapes)[:, :2], 0)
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

    def beside(self, side: Polygons, data: np.ndarray, data_file: File, within_m: float = 0) -> np.ndarray:
        """A side input in metres. It must meet the data, which are in metres already."""
        shapes = self.metres(side)
        require_meeting(side, shapes, data, data_file, within_m)
        return shapes

    def mapped(self, layer: Polygons) -> shapely.Geometry | None:
        """The ground that a layer was mapped on, in metres, if it records that."""
        if not layer.notes.mapped:
            return layer.notes.mapped
        return self.metres(Polygons(layer.path, np.array([layer.notes.mapped]), layer.crs))[0]

    def back[Shapes](self, shapes: Shapes) -> Shapes:
        shapes = transformed(shapes, ~self.to_metres)
        if not (projection := self.projection):
            return shapes
        return shapely.transform(
            shapes, lambda x, y: projection.transform(x, y, direction="INVERSE"), interleaved=False
        )


def require_meeting(
    side: Polygons, shapes: np.ndarray, data: np.ndarray, data_file: File, within: float = 0
) -> None:
    """Refuse a side input that misses the extent of the data. `shapes` are its own, in the data's units."""
    data = data[~shapely.is_empty(data)]
    if not (len(shapes) and len(data)):
        return
    if not shapely.dwithin(shapely.box(*shapely.total_bounds(data)), shapes, within).any():
        cause = "check their places and their CRSs" if side.crs else "it has no CRS, so save it with one"
        raise InputError(f"{side.path} lies outside {data_file}; {cause}.")


def join_field(
    parts: np.ndarray, path: str, remedy: str, excluded: shapely.Geometry | None = None
) -> shapely.Geometry:
    """A boundary's polygons as one. One inside another may be an obstacle or a part, so it must be settled."""
    outer, inner = shapely.STRtree(parts).query(parts, "intersects")
    sizes = shapely.area(parts)
    outer, inner = (some[sizes[inner] < NESTED * sizes[outer]] for some in (outer, inner))
    nested = inner[shapely.area(shapely.intersection(parts[outer], parts[inner])) > NESTED * sizes[inner]]
    unsettled = shapely.difference(parts[nested], excluded) if excluded else parts[nested]
    if (shapely.area(unsettled) > (1 - NESTED) * sizes[nested]).any():
        raise InputError(
            f"One polygon of {path} lies inside another. If it is an obstacle, {remedy}; if not, delete it."
        )
    return shapely.union_all(parts)


def read_layer(file: File, crs: str | None = None, wanted: Wanted = "polygons") -> Polygons:
    polygons = Polygons.read(file, crs, wanted)
    if polygons.skipped:
        log.warning("%s: %d features are points or open lines, and are left out.", file, polygons.skipped)
    return polygons


def some_polygons(file: File, wanted: Wanted = "polygons") -> Polygons:
    if not len((polygons := read_layer(file, wanted=wanted)).shapes):
        raise InputError(f"{file} holds no polygons; draw one or more, and save the layer.")
    return polygons
