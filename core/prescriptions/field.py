"""The field that is to be sprayed: its boundary, its driving direction and its exclusion zones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyproj
import shapely
from geopandas import GeoDataFrame

from ...errors import InputError, Mention
from ...options import File
from ..io.vector.checks import NEARBY_M, merge_boundary
from ..io.vector.frame import LocalFrame
from ..io.vector.layer import make_layer, reproject, source_of
from ..io.vector.reader import read_polygons, sift_layer
from ..polygonize.overlay import fill_holes
from .terminals import DEGREES

LONGEST_EDGE_M = 25  # A straight line in metres is a curve in degrees.


@dataclass(frozen=True)
class Field:
    """Shapes are in metres, with x along the driving direction."""

    source: str
    frame: LocalFrame
    shape: shapely.Geometry
    excluded: shapely.Geometry

    @classmethod
    def place(cls, boundary: GeoDataFrame, frame: LocalFrame, exclusions: File | None = None) -> Field:
        source, parts = source_of(boundary), frame.to_metres(boundary)
        excluded = shapely.Polygon()
        if exclusions:
            zones = frame.place_beside(_read_exclusions(exclusions), parts, source, NEARBY_M)
            excluded = shapely.union_all([excluded, *zones])
        remedy = t"give it as {Mention('exclude')}, or cut it out as a hole"
        return cls(source, frame, merge_boundary(parts, source, remedy, excluded), excluded)

    @cached_property
    def allowed(self) -> shapely.Geometry:
        """The ground that may be sprayed."""
        return self.shape - self.excluded

    @property
    def closed(self) -> shapely.Geometry:
        """The ground that must not be: the exclusion zones, and the holes in the boundary."""
        return self.excluded | (fill_holes(self.shape) - self.shape)

    def saved_share(self, sprayed_m2: float) -> float:
        """The saving, from 0 to 1, against spraying all that may be sprayed."""
        allowed_m2 = self.allowed.area
        return max(1 - sprayed_m2 / allowed_m2, 0.0) if allowed_m2 else 0.0

    def to_degrees(self, shapes: np.ndarray) -> np.ndarray:
        placed = self.frame.to_crs(shapely.segmentize(shapes, LONGEST_EDGE_M))
        return reproject(make_layer(placed, crs=self.frame.crs, source=self.source), DEGREES, straight=True)


def read_boundary(file: File, weeds_crs: pyproj.CRS | None) -> GeoDataFrame:
    """A boundary with no CRS is taken to have that of the weeds."""
    boundary = read_polygons(file, "parts")
    if weeds_crs and not boundary.crs:
        boundary = boundary.set_crs(weeds_crs)
    if not boundary.crs or not boundary.crs.geodetic_crs:
        raise InputError(f"{file} has no CRS that places it on Earth, which a sprayer needs; give it one.")
    return boundary


def align_frame(boundary: GeoDataFrame, heading: float | None, pixel_cm: float | None) -> LocalFrame:
    """A frame with x along the `heading`, in degrees clockwise from north.

    The default is along the longer side of the smallest rectangle around the field.
    """
    frame = LocalFrame.fit(boundary, pixel_cm)
    if heading is None:
        rectangle = shapely.oriented_envelope(shapely.union_all(frame.to_metres(boundary)))
        sides = np.diff(shapely.get_coordinates(rectangle)[:3], axis=0)
        east, north = max(sides, key=np.linalg.norm)
        heading = float(np.degrees(np.arctan2(east, north)))
    return frame.rotate(heading - 90)


def _read_exclusions(file: File) -> GeoDataFrame:
    zones, skipped = sift_layer(file, wanted="parts")
    if skipped:
        raise InputError(
            f"{skipped} features of {file} are points or open lines, which keep no ground free; "
            "buffer them by the distance to keep, or delete them."
        )
    return zones
