"""Places on the ground as complex numbers, x + iy in metres, with x to the east and y to the north.

A step from one place to another is their difference, and so a complex number too.

    abs(step)            is its length.
    step * 1j            is the step turned a quarter to the left. Any product adds angles and multiplies lengths.
    offset / step        is the offset as seen along the step: the real part says how many steps ahead it leads,
                         and the imaginary part how many to the left.
    step ** 2            has twice the angle, so it is the same for a step and its reverse. Rows have no front and
                         back, so their directions are squared before they are compared or averaged.

                    + 2 + 1j
                  / :                   offset / step = 2 + 1j: two steps ahead, and one to the left
        offset  /   :
              /     :
            o-->o-->o
            step
"""

import numpy as np
from scipy.spatial import Delaunay, KDTree

from ...io.vector.shapes import centroids

JITTER_M = 1e-3  # Trees in one exact line have no triangles, so all are shaken by this much.


def places_of(shapes: np.ndarray) -> np.ndarray:
    """The centre of each shape."""
    return centroids(shapes) @ [1, 1j]


def as_xy(places: np.ndarray) -> np.ndarray:
    """Coordinates of shape (..., 2). The way back is `xy @ [1, 1j]`."""
    return np.stack([places.real, places.imag], axis=-1)


def to_unit(steps: np.ndarray) -> np.ndarray:
    """The same directions, with a length of 1."""
    return steps / abs(steps)


def find_nearest(among: np.ndarray, places: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances from each place to the nearest of `among`, and their indices, the nearest first.

    Both have the shape (places, count), or fewer columns if `among` has fewer than `count`.
    """
    ranks = np.arange(min(count, len(among))) + 1
    return KDTree(as_xy(among)).query(as_xy(places), ranks)


def find_close_pairs(first: np.ndarray, second: np.ndarray, distance_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The indices into `first` and into `second` of all pairs that are at most this far apart."""
    pairs = KDTree(as_xy(first)).sparse_distance_matrix(KDTree(as_xy(second)), distance_m, output_type="ndarray")
    return pairs["i"], pairs["j"]


def delaunay_edges(places: np.ndarray) -> np.ndarray:
    """Pairs of natural neighbours. Unlike the nearest neighbours, these always reach the next row.

    The shape is (2, 3 * triangles). Each triangle gives its three sides in turn, so an inner edge comes both ways.
    """
    jitter = np.random.default_rng(0).normal(0, JITTER_M, (len(places), 2))
    corners = Delaunay(as_xy(places) + jitter).simplices
    previous_corners = np.roll(corners, 1, axis=1)
    return np.stack([corners.ravel(), previous_corners.ravel()])
