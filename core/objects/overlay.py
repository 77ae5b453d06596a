"""How polygons overlap each other, and the zones that they are totalled by."""

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def groups(count: int, pairs: np.ndarray) -> np.ndarray:
    """A number for each of `count` things, the same for all that `pairs`, two rows of indices, link."""
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def first_for_both(pairs: np.ndarray) -> np.ndarray:
    """Which of these pairs, two rows of indices, come first for each of their two members."""
    return np.intersect1d(np.unique(pairs[0], return_index=True)[1], np.unique(pairs[1], return_index=True)[1])


def overlapping(shapes: np.ndarray) -> np.ndarray:
    """The pairs that share some area, the lower index first."""
    pairs = shapely.STRtree(shapes).query(shapes)
    first, second = pairs = pairs[:, pairs[0] < pairs[1]]
    return pairs[:, shapely.relate_pattern(shapes[first], shapes[second], "2********")]


def covered(zones: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The area of each zone that lies under any of the shapes."""
    owners, shapes = groups(len(shapes), overlapping(shapes)), shapes.copy()
    order, sizes = owners.argsort(), np.bincount(owners)
    for end, size in zip(sizes.cumsum()[sizes > 1], sizes[sizes > 1], strict=True):
        members = order[end - size : end]
        shapes[members] = [shapely.union_all(shapes[members]), *[None] * (size - 1)]
    shapely.prepare(zones)
    zone, shape = shapely.STRtree(shapes).query(zones, "intersects")
    parts, cut = shapes[shape], ~shapely.contains_properly(zones[zone], shapes[shape])
    parts[cut] = shapely.intersection(zones[zone[cut]], parts[cut])
    return np.bincount(zone, shapely.area(parts), len(zones)).astype(float)
