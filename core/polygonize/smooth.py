"""Turning pixel staircases into crown outlines that keep their area and never overlap.

Neighbouring crowns share their vertices, junctions stay put, and no vertex moves as far as half a
pixel, so no outline can cross another.
"""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from scipy.sparse import csr_array

from ..io.vector.layer import fields_of, make_layer, shapes_of
from .join import Batch

PASSES, ROUNDS = 16, 3
MAX_SHIFT = 0.45
STRAIGHT = 0.02  # A vertex may go if that changes the area by less than this share of a pixel.


def smooth_batches(batches: Iterable[Batch], height: int) -> Iterator[GeoDataFrame]:
    """The same objects in the same order, each held back until all its neighbours are known."""
    held: list[GeoDataFrame] = []
    neighbours = np.empty(0, object)  # Outlines, not smoothed, that have gone out but may touch later ones.
    for objects, frontier in batches:
        pool = pd.concat([*held, objects], ignore_index=True)
        shapes = shapes_of(pool)
        _, top, _, bottom = shapely.bounds(shapes).T
        ready = (bottom < frontier) | (frontier == height)
        outlines = smooth(np.concatenate([shapes, neighbours]))[: len(pool)]
        yield make_layer(outlines[ready], fields_of(pool)[ready])

        held = [pool[~ready]]
        neighbours = np.concatenate([neighbours, shapes[ready]])
        highest_to_come = top[~ready].min(initial=frontier)
        neighbours = neighbours[shapely.bounds(neighbours)[:, 3] >= highest_to_come]


def smooth(shapes: np.ndarray) -> np.ndarray:
    """Smooth polygons that follow pixel edges, and that do not overlap."""
    if not len(shapes):
        return shapes
    _, corners, (rings, polygons) = shapely.to_ragged_array(shapely.segmentize(shapes, 1))
    keys, vertex = np.unique(corners.round().astype(np.int32).view(np.int64).ravel(), return_inverse=True)
    places = keys.view(np.int32).astype(float).view(complex)
    edges = np.delete(np.stack([vertex[:-1], vertex[1:]]), rings[1:-1] - 1, axis=1)
    linked = csr_array((np.ones(2 * edges.shape[1], bool), (edges.ravel(), edges[::-1].ravel())))
    free = np.diff(linked.indptr) == 2
    own = np.arange(len(places))
    before, after = (np.where(free, linked.indices[linked.indptr[:-1] + n], own) for n in (0, 1))

    # Blurring alone would shrink an outline; each round puts back the blurred remainder.
    entries = np.tile([0.25, 0.5, 0.25], len(own)), np.column_stack([before, own, after]).ravel()
    blur = csr_array((*entries, 3 * np.arange(len(own) + 1)), shape=(len(own), len(own)))
    rest = keys.view(np.int32).reshape(-1, 2).astype(float)
    for _ in range(ROUNDS):
        rest = rest - np.column_stack(
            [reduce(lambda part, _: blur @ part, range(PASSES), axis) for axis in rest.T]
        )
    shift = (-rest).clip(-MAX_SHIFT, MAX_SHIFT).view(complex).ravel()
    moved, held = places + shift, np.maximum(abs(shift.real), abs(shift.imag)) == MAX_SHIFT

    # Every other vertex may go, as on a chessboard, so that neighbours agree on which.
    bend = np.abs(((moved[before] - moved).conj() * (moved[after] - moved)).imag) / 2
    kept = ~(free & ~held & ((places.real + places.imag) % 2 == 1) & (bend < STRAIGHT))[vertex]
    kept[rings[1:] - 1] = False  # Rings close themselves, whichever vertex is now first.
    ring_of = np.repeat(np.arange(len(rings) - 1), np.diff(rings))
    outlines = shapely.linearrings(moved[vertex[kept]].view(float).reshape(-1, 2), indices=ring_of[kept])
    return shapely.polygons(outlines, indices=np.repeat(np.arange(len(shapes)), np.diff(polygons)))
