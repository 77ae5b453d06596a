"""Checks on side inputs, such as boundaries and plots, that would otherwise give wrong numbers in silence."""

import numpy as np
import shapely
from geopandas import GeoDataFrame

from ....errors import InputError
from ....options import File
from .layer import source_of
from .shapes import bounding_box

NEARBY_M = 50  # A pond beside a field belongs to it, and so do the weeds on its margin.
NEARLY_ALL = 0.98  # A share of an area, which allows for careless drawing.


def require_meeting(
    side: GeoDataFrame, shapes: np.ndarray, data: np.ndarray, data_file: File, within: float = 0
) -> None:
    """Refuse a side input that misses the extent of the data. `shapes` are its own, in the data's units."""
    data = data[~shapely.is_empty(data)]
    if not (len(shapes) and len(data)):
        return
    if not shapely.dwithin(bounding_box(data), shapes, within).any():
        remedy = "check their places and their CRSs" if side.crs else "it has no CRS, so save it with one"
        raise InputError(f"{source_of(side)} lies outside {data_file}; {remedy}.")


def merge_boundary(
    parts: np.ndarray, source: str, remedy: object, excluded: shapely.Geometry | None = None
) -> shapely.Geometry:
    """A boundary's polygons as one.

    A polygon inside another may be an obstacle or a part of the field. It is refused, with the `remedy` for an
    obstacle, unless it is `excluded` anyway or a mere copy.
    """
    areas = shapely.area(parts)
    outer, inner = shapely.STRtree(parts).query(parts, "intersects")
    is_smaller = areas[inner] < NEARLY_ALL * areas[outer]
    outer, inner = outer[is_smaller], inner[is_smaller]
    shared = shapely.area(shapely.intersection(parts[outer], parts[inner]))
    nested = inner[shared > NEARLY_ALL * areas[inner]]
    unsettled = shapely.difference(parts[nested], excluded) if excluded else parts[nested]
    if (shapely.area(unsettled) > (1 - NEARLY_ALL) * areas[nested]).any():
        raise InputError(
            t"One polygon of {source} lies inside another. If it is an obstacle, {remedy}; if not, delete it."
        )
    return shapely.union_all(parts)
