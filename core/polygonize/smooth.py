"""Turning pixel staircases into crown outlines that keep their area and never overlap.

This is Laplacian smoothing of the network that all outlines form together. Neighbouring crowns share their
vertices, junctions stay put, and no vertex moves as far as half a pixel, so no outline can cross another.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from scipy.sparse import csr_array

from ..io.vector.layer import fields_of, make_layer, shapes_of
from .join import Batch

KERNEL = (0.25, 0.5, 0.25)  # The weights of a vertex and of its neighbour on either side.
PASSES = 16  # Of that kernel. Together they are close to a Gaussian with a sigma of 2.8 vertices.
ROUNDS = 3  # Of that blur. All but the first undo shrinkage.
MAX_SHIFT = 0.45  # In pixels, along each axis. At 0.5, two outlines could meet.
NEGLIGIBLE_AREA = 0.02  # A vertex may go if that changes the area by less than this share of a pixel.


class _Neighbours(NamedTuple):
    """For each vertex, the index of the next one on either side. A junction is its own neighbour, so stays put."""

    before: np.ndarray
    after: np.ndarray
    is_junction: np.ndarray


def smooth_batches(batches: Iterable[Batch], height: int) -> Iterator[GeoDataFrame]:
    """The same objects in the same order, each held back until all its neighbours are known.

    `height` is the row of pixels at which the last batch ends.
    """
    held: list[GeoDataFrame] = []
    neighbours = np.empty(0, object)  # Outlines, not smoothed, that have gone out but may touch later ones.
    for objects, frontier in batches:
        pool = pd.concat([*held, objects], ignore_index=True)
        shapes = shapes_of(pool)
        _, top, _, bottom = shapely.bounds(shapes).T
        ready = (bottom < frontier) | (frontier == height)
        outlines = smooth_polygons(np.concatenate([shapes, neighbours]))[: len(pool)]
        yield make_layer(outlines[ready], fields_of(pool)[ready])

        held = [pool[~ready]]
        neighbours = np.concatenate([neighbours, shapes[ready]])
        highest_to_come = top[~ready].min(initial=frontier)
        _, _, _, neighbour_bottoms = shapely.bounds(neighbours).T
        neighbours = neighbours[neighbour_bottoms >= highest_to_come]


def smooth_polygons(shapes: np.ndarray) -> np.ndarray:
    """The `shapes` are in pixels. They must follow the pixels' edges, and must not overlap."""
    if not len(shapes):
        return shapes
    # Rings get a point at every pixel corner. All points in one place are one vertex.
    _, points, (ring_offsets, polygon_offsets) = shapely.to_ragged_array(shapely.segmentize(shapes, 1))
    vertices, vertex_of_point = _merge_points(points)
    neighbours = _find_neighbours(vertex_of_point, ring_offsets)

    shifts = -_measure_roughness(vertices, neighbours).clip(-MAX_SHIFT, MAX_SHIFT)
    moved = vertices + shifts

    # Only every other vertex may go, as on a chessboard, so no two next to each other do.
    on_black_square = vertices.sum(axis=0) % 2 == 1
    is_at_limit = (np.abs(shifts) == MAX_SHIFT).any(axis=0)
    is_straight = _measure_triangles(moved, neighbours) < NEGLIGIBLE_AREA
    is_dropped = on_black_square & is_straight & ~is_at_limit & ~neighbours.is_junction

    is_kept = ~is_dropped[vertex_of_point]
    is_kept[ring_offsets[1:] - 1] = False  # Rings close themselves, whichever point is now first.
    x, y = moved.take(vertex_of_point[is_kept], axis=1)
    rings = shapely.linearrings(x, y, indices=_expand_offsets(ring_offsets)[is_kept])
    return shapely.polygons(rings, indices=_expand_offsets(polygon_offsets))


def _merge_points(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From points of shape (n, 2): the distinct ones, of shape (2, vertices), and each point's index there."""
    # Seen as one 64-bit number, a pair sorts much faster than as a row.
    keys = points.round().astype(np.int32).view(np.int64).ravel()
    distinct, vertex_of_point = np.unique(keys, return_inverse=True)
    vertices = distinct.view(np.int32).reshape(-1, 2)
    return np.ascontiguousarray(vertices.T), vertex_of_point


def _find_neighbours(vertex_of_point: np.ndarray, ring_offsets: np.ndarray) -> _Neighbours:
    """A junction is a vertex with more than two edges. An edge that two rings share counts once."""
    steps = np.stack([vertex_of_point[:-1], vertex_of_point[1:]])
    from_ring_to_ring = ring_offsets[1:-1] - 1
    edges = np.delete(steps, from_ring_to_ring, axis=1)
    sources, targets = edges.ravel(), edges[::-1].ravel()  # Each edge both ways.
    adjacency = csr_array((np.ones(len(sources), bool), (sources, targets)))

    is_junction = np.diff(adjacency.indptr) != 2
    first_edge = adjacency.indptr[:-1]
    own = np.arange(len(is_junction))
    before = np.where(is_junction, own, adjacency.indices[first_edge])
    after = np.where(is_junction, own, adjacency.indices[first_edge + 1])
    return _Neighbours(before, after, is_junction)


def _measure_roughness(vertices: np.ndarray, neighbours: _Neighbours) -> np.ndarray:
    """How far each vertex lies off the smooth outline, in the same shape (2, vertices).

    What one blur takes away includes some of the true curve, so that outlines would shrink. Each further round
    blurs what was taken, and gives that part back. This is Tukey's twicing.
    """
    count = vertices.shape[1]
    columns = np.column_stack([neighbours.before, np.arange(count), neighbours.after]).ravel()
    row_offsets = len(KERNEL) * np.arange(count + 1)
    blur = csr_array((np.tile(KERNEL, count), columns, row_offsets), shape=(count, count))

    roughness = vertices.astype(float)
    for residual in roughness:  # First x, then y.
        for _ in range(ROUNDS):
            blurred = residual
            for _ in range(PASSES):
                blurred = blur @ blurred
            residual -= blurred
    return roughness


def _measure_triangles(vertices: np.ndarray, neighbours: _Neighbours) -> np.ndarray:
    """The area between each vertex and its two neighbours, which is what dropping it would change."""
    back_x, back_y = vertices.take(neighbours.before, axis=1) - vertices
    on_x, on_y = vertices.take(neighbours.after, axis=1) - vertices
    return np.abs(back_x * on_y - back_y * on_x) / 2


def _expand_offsets(offsets: np.ndarray) -> np.ndarray:
    """The group of each member, from where the groups begin and end: [0, 2, 5] gives [0, 0, 1, 1, 1]."""
    sizes = np.diff(offsets)
    return np.repeat(np.arange(len(sizes)), sizes)
