"""Which weeds are too small to be worth spraying. Shapes are in metres."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from ..polygonize.graph import label_components

CM2_PER_M2 = 10_000
GAP_M = 0.05  # Patches this close are leaves of one plant, or seedlings of one stand.
SLACK = 1.001  # Whole pixels often meet a limit exactly, and a change of CRS must not tip them over it.
NEAREST = 8  # Links to this many neighbours hold a dense stand together.


def split_by_size(weeds: np.ndarray, min_weed_cm2: float) -> tuple[np.ndarray, np.ndarray]:
    """The patches that are worth spraying, and the rest.

    A lacy plant or a stand of seedlings is mapped as many tiny patches. So patches are clustered by single
    linkage, at a distance of GAP_M, and each is judged by the area of its cluster. Points and lines have no area
    to judge by, and are always worth spraying.
    """
    has_parts = (shapely.get_num_geometries(weeds) > 1).any()  # Taking parts copies every shape.
    patches = shapely.get_parts(weeds) if has_parts else weeds
    is_polygon = shapely.get_dimensions(patches) == 2
    sizes_cm2 = np.where(is_polygon, shapely.area(patches) * CM2_PER_M2 * SLACK, np.inf)
    is_small = sizes_cm2 < min_weed_cm2

    # A dense stand has too many pairs to measure. A few cheap links settle it, and leave only sparse patches.
    links = np.empty((2, 0), int)
    for find_links in (_link_nearest, _link_all):
        if is_small.any():
            links = np.hstack([links, find_links(patches, is_small, GAP_M * SLACK)])
            clusters = label_components(len(patches), links)
            is_small = np.bincount(clusters, sizes_cm2)[clusters] < min_weed_cm2
    return patches[~is_small], patches[is_small]


def _link_nearest(patches: np.ndarray, is_small: np.ndarray, reach_m: float) -> np.ndarray:
    """Some of the pairs of small patches within reach, as two rows of indices. One vertex stands for a patch."""
    small = np.flatnonzero(is_small)
    vertices, owners = shapely.get_coordinates(patches[small], return_index=True)
    places = vertices[np.diff(owners, prepend=-1) > 0]
    distances, nearest = KDTree(places).query(places, NEAREST + 1, distance_upper_bound=reach_m)
    own, rank = np.nonzero(np.isfinite(distances))
    return small[np.stack([own, nearest[own, rank]])]


def _link_all(patches: np.ndarray, is_small: np.ndarray, reach_m: float) -> np.ndarray:
    """Every pair of a small patch and any other whose outlines are within reach, as two rows of indices."""
    small = np.flatnonzero(is_small)
    surroundings = shapely.bounds(patches[small]) + reach_m * np.array([-1, -1, 1, 1])
    among_small, other = shapely.STRtree(patches).query(shapely.box(*surroundings.T))
    pairs = np.stack([other, small[among_small]])
    pairs = pairs[:, ~is_small[other] | (pairs[0] < pairs[1])]

    # Without an index of its edges, a ragged carpet would be walked once for each speck in it.
    first, second = patches[pairs]
    shapely.prepare(first[~is_small[pairs[0]]])
    is_near = shapely.dwithin(first, second, reach_m)
    shapely.destroy_prepared(first)
    return pairs[:, is_near]
