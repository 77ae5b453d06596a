"""Joining the pieces that block edges cut apart, so that each object comes out whole and once."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import shapely

from .overlay import groups
from .trace import Objects, Traced, tally


class Batch(NamedTuple):
    objects: Objects
    frontier: float  # No later object reaches above this row.


def joined(blocks: Iterable[Traced]) -> Iterator[Batch]:
    """After each row of blocks, the objects that it completes.

    Only pieces of unfinished objects are kept. The objects, and their order, do not depend on the
    block size.
    """
    waiting: list[Objects] = []
    above = links = None
    for bottom, group in groupby(blocks, key=lambda block: block.window.bottom):
        row = list(group)
        parts = [*waiting, *(block.pieces for block in row)]
        starts = np.cumsum([0, *map(len, parts)])[len(waiting) : -1]
        tops, bottoms, lefts, rights = (
            [
                np.where((side := getattr(b, name)) < 0, -1, side + start)
                for b, start in zip(row, starts, strict=True)
            ]
            for name in ("top", "bottom", "left", "right")
        )
        pairs = [np.stack([rights[a], lefts[b]]) for a, b in pairwise(range(len(row)))]
        if above is not None and links is not None:
            pairs += [links, np.stack([above, np.concatenate(tops)])]
        pieces, below = Objects.concatenate(parts), np.concatenate(bottoms)
        owner = _owners(pieces, pairs)

        unfinished = np.isin(owner, owner[below[below >= 0]])
        waiting = [pieces[unfinished]]
        above = np.append(np.cumsum(unfinished) - 1, -1)[below]
        _, first, same = np.unique(owner[unfinished], return_index=True, return_inverse=True)
        links = np.stack([np.arange(len(same)), first[same]])
        frontier = shapely.bounds(waiting[0].shapes)[:, 1].min(initial=bottom)
        yield Batch(_merged(pieces[~unfinished], owner[~unfinished]), frontier)
    if waiting and len(waiting[0]):  # Patches on the last row wait for a block that never comes.
        yield Batch(_merged(waiting[0], same), bottom)


def _owners(pieces: Objects, pairs: list[np.ndarray]) -> np.ndarray:
    """A number for each piece, the same for all that are linked."""
    ends = np.concatenate([np.empty((2, 0), int), *pairs], axis=1)
    ends = ends[:, (ends >= 0).all(0)]
    if "class" in pieces.tallies:
        ends = ends[:, np.equal(*pieces.tallies["class"][ends])]
    return groups(len(pieces), ends)


def _merged(pieces: Objects, owner: np.ndarray) -> Objects:
    _, first, owner, sizes = np.unique(owner, return_index=True, return_inverse=True, return_counts=True)
    shapes, grouped, ends = pieces.shapes[first], pieces.shapes[owner.argsort()], sizes.cumsum()
    for cut in np.flatnonzero(sizes > 1):
        shapes[cut] = _united(grouped[ends[cut] - sizes[cut] : ends[cut]])
    tallies = {name: tally(name, owner, values, len(shapes)) for name, values in pieces.tallies.items()}
    left, top, right, bottom = shapely.bounds(shapes).T
    return Objects(shapely.normalize(shapes), tallies)[np.lexsort((tallies["pixels"], right, top, left, bottom))]


def _united(parts: np.ndarray) -> shapely.Polygon:
    """A piece's holes lie inside its block, so only the shells need the costly union."""
    rings, part = shapely.get_rings(parts, return_index=True)
    is_shell = np.diff(part, prepend=-1) > 0
    whole = shapely.normalize(shapely.union_all(shapely.polygons(rings[is_shell])))
    # Drop the vertices left on straight edges where blocks met.
    shell, *holes = shapely.get_rings(shapely.simplify(whole, 0, preserve_topology=False))
    return shapely.polygons(
        shell, np.array([*holes, *rings[~is_shell]], object) if holes or not is_shell.all() else None
    )
