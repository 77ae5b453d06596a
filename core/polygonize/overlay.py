"""How polygons overlap each other, and the zones that they are totalled by."""

import numpy as np
import shapely

from .graph import label_components

MOST_VERTICES = 1000  # An overlay costs as much as its larger shape, however small the other is.
INTERIORS_SHARE_AREA = "2********"  # A DE-9IM pattern.


def find_overlaps(shapes: np.ndarray) -> np.ndarray:
    """The pairs that share some area, as two rows of indices with the lower one first."""
    pairs = shapely.STRtree(shapes).query(shapes)
    pairs = pairs[:, pairs[0] < pairs[1]]
    first, second = shapes[pairs]
    return pairs[:, shapely.relate_pattern(first, second, INTERIORS_SHARE_AREA)]


def dissolve(shapes: np.ndarray) -> np.ndarray:
    """Each group of overlapping shapes as one, in the place of its first. The others of the group are empty."""
    groups = label_components(len(shapes), find_overlaps(shapes))
    by_group, sizes = groups.argsort(kind="stable"), np.bincount(groups)
    ends = sizes.cumsum()
    dissolved = shapes.copy()
    for group in np.flatnonzero(sizes > 1):
        members = by_group[ends[group] - sizes[group] : ends[group]]
        dissolved[members] = shapely.Polygon()
        dissolved[members[0]] = shapely.union_all(shapes[members])
    return dissolved


def subdivide(shapes: np.ndarray) -> np.ndarray:
    """The same ground in small polygons, as in PostGIS: one with many vertices is halved, again and again."""
    is_large = shapely.get_num_coordinates(shapes) > MOST_VERTICES
    if not is_large.any():
        return shapes
    west, south, east, north = shapely.bounds(shapes[is_large]).T
    is_wide = east - west > north - south
    middle_x, middle_y = (west + east) / 2, (south + north) / 2
    first = shapely.box(west, south, np.where(is_wide, middle_x, east), np.where(is_wide, north, middle_y))
    second = shapely.box(np.where(is_wide, middle_x, west), np.where(is_wide, south, middle_y), east, north)
    halves = shapely.get_parts(shapely.intersection(shapes[is_large], [first, second]).ravel())
    return np.r_[shapes[~is_large], subdivide(halves[shapely.area(halves) > 0])]


def covered_area(zones: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The area of each zone that lies under any of the shapes. Where they overlap, it counts once."""
    shapes = subdivide(dissolve(subdivide(shapes)))
    shapely.prepare(zones)
    zone, shape = shapely.STRtree(shapes).query(zones, "intersects")
    parts = shapes[shape]
    on_edge = ~shapely.contains_properly(zones[zone], parts)
    parts[on_edge] = shapely.intersection(zones[zone[on_edge]], parts[on_edge])
    return np.bincount(zone, shapely.area(parts), len(zones)).astype(float)


def clip(shapes: np.ndarray, to: shapely.Geometry) -> np.ndarray:
    """The part of each polygon that lies in another; it is empty if there is none."""
    shapely.prepare(to)
    shapes = np.where(shapely.intersects(to, shapes), shapes, shapely.Polygon())
    cut = ~shapely.is_empty(shapes) & ~shapely.covers(to, shapes)
    shapes[cut] = shapely.buffer(shapely.intersection(shapes[cut], to), 0)
    return shapes


def fill_holes(shape: shapely.Geometry) -> shapely.Geometry:
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(shape))))
