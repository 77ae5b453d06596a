"""Joining the pieces that block edges cut apart, so that each object comes out whole and once.

This is connected-component labelling in a sweep from top to bottom. Pieces are the nodes of a graph, and two are
linked where they face each other across a block's edge. Only pieces of unfinished objects are kept in memory.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from ..io.vector.layer import fields_of, make_layer, shapes_of
from .graph import label_components
from .trace import NO_PIECE, TracedBlock, combine_tallies


class Batch(NamedTuple):
    objects: GeoDataFrame
    frontier: float  # No later object reaches above this row.


class _Unfinished(NamedTuple):
    """The pieces of objects that reach the bottom of the last row of blocks."""

    pieces: GeoDataFrame
    owners: np.ndarray  # A number for each piece, the same within an object.
    bottom: np.ndarray  # For each pixel along that edge: the number of its piece, or NO_PIECE.


def join_blocks(blocks: Iterable[TracedBlock]) -> Iterator[Batch]:
    """After each row of blocks, the objects that it completes. Block size changes neither them nor their order."""
    unfinished = None
    for bottom, row in groupby(blocks, key=lambda block: block.window.bottom):
        finished, unfinished = _join_row(list(row), unfinished)
        tops = shapely.bounds(shapes_of(unfinished.pieces))[:, 1]
        yield Batch(finished, tops.min(initial=bottom))
    if unfinished and not unfinished.pieces.empty:  # Patches on the last row wait for a block that never comes.
        yield Batch(_merge_pieces(unfinished.pieces, unfinished.owners), bottom)


def _join_row(row: list[TracedBlock], above: _Unfinished | None) -> tuple[GeoDataFrame, _Unfinished]:
    """The objects that end in a row of blocks, and the pieces of those that go on below it."""
    tables = [above.pieces] if above else []
    tables += [block.pieces for block in row]
    pieces = pd.concat(tables, ignore_index=True)
    # Each block counts its pieces from 0. In `pieces` they start at these offsets.
    offsets = np.cumsum([0, *map(len, tables)])[-len(row) - 1 : -1]

    def renumber(side: str) -> list[np.ndarray]:
        numbers = [getattr(block, side) for block in row]
        return [
            np.where(own == NO_PIECE, NO_PIECE, own + offset) for own, offset in zip(numbers, offsets, strict=True)
        ]

    lefts, rights = renumber("left"), renumber("right")
    links = [np.stack([rights[west], lefts[east]]) for west, east in pairwise(range(len(row)))]
    if above:
        links.append(np.stack([above.bottom, np.concatenate(renumber("top"))]))
        links.append(_link_within_objects(above.owners))
    owners = _find_owners(pieces, links)

    bottom = np.concatenate(renumber("bottom"))
    goes_on = np.isin(owners, owners[bottom[bottom != NO_PIECE]])
    # NO_PIECE, as an index, takes the last entry, and so stays as it is.
    number_among_unfinished = np.append(np.cumsum(goes_on) - 1, NO_PIECE)
    unfinished = _Unfinished(pieces[goes_on], owners[goes_on], number_among_unfinished[bottom])
    return _merge_pieces(pieces[~goes_on], owners[~goes_on]), unfinished


def _link_within_objects(owners: np.ndarray) -> np.ndarray:
    """Pairs that tie each piece to the first of its object."""
    _, first, owner = np.unique(owners, return_index=True, return_inverse=True)
    return np.stack([np.arange(len(owners)), first[owner]])


def _find_owners(pieces: GeoDataFrame, links: list[np.ndarray]) -> np.ndarray:
    """A number for each piece, the same for all that are linked. Pieces of different classes stay apart."""
    pairs = np.concatenate([np.empty((2, 0), int), *links], axis=1)
    pairs = pairs[:, (pairs != NO_PIECE).all(axis=0)]
    if "class" in pieces:
        first, second = pieces["class"].to_numpy()[pairs]
        pairs = pairs[:, first == second]
    return label_components(len(pieces), pairs)


def _merge_pieces(pieces: GeoDataFrame, owners: np.ndarray) -> GeoDataFrame:
    """One row for each owner, from the top of the raster down."""
    _, first, sizes = np.unique(owners, return_index=True, return_counts=True)
    shapes = shapes_of(pieces)[first]
    by_owner, ends = shapes_of(pieces)[owners.argsort()], sizes.cumsum()
    for cut in np.flatnonzero(sizes > 1):
        shapes[cut] = _unite(by_owner[ends[cut] - sizes[cut] : ends[cut]])

    tallies = combine_tallies(fields_of(pieces), owners)
    left, top, right, bottom = shapely.bounds(shapes).T
    order = np.lexsort((tallies["pixels"], right, top, left, bottom))
    return make_layer(shapely.normalize(shapes)[order], tallies.iloc[order])


def _unite(parts: np.ndarray) -> shapely.Polygon:
    """A piece's holes lie inside its block, so only the shells need the costly union."""
    rings, part = shapely.get_rings(parts, return_index=True)
    is_shell = np.diff(part, prepend=-1) > 0
    whole = shapely.normalize(shapely.union_all(shapely.polygons(rings[is_shell])))
    # Drop the vertices left on straight edges where blocks met.
    shell, *new_holes = shapely.get_rings(shapely.simplify(whole, 0, preserve_topology=False))
    holes = [*new_holes, *rings[~is_shell]]
    return shapely.polygons(shell, np.array(holes, object) if holes else None)
