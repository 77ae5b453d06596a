"""An orchard's layout, from its crowns: blocks, rows, positions, missing trees and hedges."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from ...io.vector.layer import make_layer
from . import gaps, hedges
from .lattice import Lattice, as_xy, find_nearest
from .tree_rows import TreeRows

ROOM = 0.55  # Steps from a missing tree to the nearest standing one, at least.
IN_VIEW = 0.2  # Steps from a missing tree to the edge of the mapped ground, at least.


@dataclass(frozen=True)
class Planting:
    numbers: pd.DataFrame  # Each crown's block, row and position; missing where it is in no row.
    missing: GeoDataFrame
    lines: GeoDataFrame
    blocks: list[list[Any]]  # A table, whose first row names the columns.
    regular: np.ndarray  # Whether each crown is in a block of even spacing, where missing trees can be told.

    @classmethod
    def find(
        cls, crowns: np.ndarray, direction: float | None = None, mapped: shapely.Geometry | None = None
    ) -> Planting:
        """`crowns` and the `mapped` ground are in metres, and `direction` is in degrees clockwise from north."""
        places, owners = hedges.stand_ins(crowns)
        way = None if direction is None else 1j * np.exp(-1j * np.radians(direction))
        chains = TreeRows.of(Lattice.of(places, way))
        owners, links = owners[chains.trees], chains.links
        hedge, regular = hedges.kinds(chains, crowns[owners])
        on_track = gaps.tracks(chains) if len(links) else np.zeros(0, bool)

        counts = np.maximum(chains.strides.round() - 1, 0).astype(int) * (regular[chains.block[links]] & ~on_track)
        missing = _vacant(
            chains, crowns, gaps.spread(chains, counts), gaps.at_ends(chains) if len(links) else None, regular
        )
        if mapped:
            missing = _in_view(chains, missing, mapped)
            on_track = on_track | _out_of_view(chains, mapped)
        position, vacant = _positions(chains, missing, hedge[chains.block] & (np.diff(owners, prepend=-1) == 0))
        # A stretch of hedge has many places, and takes the numbers of its first.
        numbers = pd.DataFrame(
            {"block": chains.block, "row": chains.row, "position": position}, owners, dtype="Int32"
        )
        numbers = numbers[~numbers.index.duplicated()].reindex(range(len(crowns)))
        fields = {"block": chains.block[missing.beside], "row": chains.row[missing.beside], "position": vacant}
        points = make_layer(shapely.points(as_xy(missing.places)), fields).sort_values(["row", "position"])
        lines = _lines(chains, crowns[owners], hedge, on_track)
        blocks = numbers["block"].to_numpy(int, na_value=0)
        table = _table(chains, blocks[blocks > 0], fields["block"], hedge, regular)
        return cls(numbers, points, lines, table, np.append(False, regular[1:])[blocks])


def _in_view(chains: TreeRows, missing: gaps.Gaps, mapped: shapely.Geometry) -> gaps.Gaps:
    """Nothing is known to be missing where nothing was mapped."""
    points, edge = shapely.points(as_xy(missing.places)), mapped.boundary
    shapely.prepare([mapped, edge])
    margin = IN_VIEW * abs(chains.lattice.step[chains.trees[missing.beside]])
    seen = shapely.contains(mapped, points) & ~shapely.dwithin(edge, points, margin)
    return gaps.Gaps(*(part[seen] for part in missing))


def _out_of_view(chains: TreeRows, mapped: shapely.Geometry) -> np.ndarray:
    """For each link, whether it leaves the mapped ground."""
    ends = chains.lattice.places[chains.trees[np.column_stack([chains.links, chains.links + 1])]]
    return ~shapely.covers(mapped, shapely.linestrings(as_xy(ends)))


def _vacant(
    chains: TreeRows, crowns: np.ndarray, within: gaps.Gaps, ends: gaps.Gaps | None, regular: np.ndarray
) -> gaps.Gaps:
    """The gaps that have room for a tree."""
    if not ends:
        return within
    found, lattice = gaps.Gaps(*map(np.concatenate, zip(within, ends, strict=True))), chains.lattice
    room = find_nearest(lattice.places, found.places, 1)[0][:, 0] > ROOM * abs(
        lattice.step[chains.trees[found.beside]]
    )
    # Boxes overlap their neighbours' places, so only a crown's middle rules one out.
    spot, crown = shapely.STRtree(crowns).query(points := shapely.points(as_xy(found.places)), "within")
    depth = shapely.distance(points[spot], shapely.boundary(crowns[crown]))
    room[spot[depth > 0.2 * np.sqrt(shapely.area(crowns[crown]))]] = False
    return gaps.Gaps(*(part[room & regular[chains.block[found.beside]]] for part in found))


def _positions(chains: TreeRows, missing: gaps.Gaps, repeated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along each row from 1, of the trees and of the gaps. A `repeated` place is more of one stretch of hedge."""
    count = len(chains.trees)
    beside, steps = np.r_[np.arange(count), missing.beside], np.r_[np.zeros(count, int), missing.steps]
    order, positions = np.lexsort((steps, beside)), np.zeros(len(beside), int)
    counted, row = np.cumsum(np.r_[~repeated, np.ones(len(missing.steps), bool)][order]), chains.row[beside[order]]
    positions[order] = counted - counted[np.searchsorted(row, row)] + 1
    return positions[:count], positions[count:]


def _lines(chains: TreeRows, shapes: np.ndarray, hedge: np.ndarray, on_track: np.ndarray) -> GeoDataFrame:
    places, crossing = chains.lattice.places[chains.trees], np.isin(np.arange(len(shapes)), chains.links[on_track])
    found, starts = [], np.flatnonzero(np.diff(chains.row, prepend=0, append=0))
    for start, end in pairwise(starts):
        if end - start > 1 and hedge[chains.block[start]]:
            found += [
                (start, *line)
                for line in hedges.stretches(places[start:end], shapes[start:end], crossing[start:end])
            ]
        elif end - start > 1:
            found.append((start, "row", shapely.LineString(as_xy(places[start:end]))))
    first, kinds, lines = np.array(found, object).reshape(-1, 3).T
    at = first.astype(int)
    fields = {"block": chains.block[at], "row": chains.row[at], "kind": kinds}
    return make_layer(lines, {**fields, "length_m": shapely.length(lines).round(2)})


def _table(
    chains: TreeRows, crowns: np.ndarray, missing: np.ndarray, hedge: np.ndarray, regular: np.ndarray
) -> list[list[Any]]:
    table: list[list[Any]] = [
        ["block", "rows", "trees", "missing", "direction (°)", "in the row (m)", "between rows (m)"]
    ]
    trees, vacant = (np.bincount(blocks, minlength=len(hedge)).tolist() for blocks in (crowns, missing))
    for block, (start, end) in enumerate(pairwise(np.flatnonzero(np.diff(chains.block, prepend=0, append=0))), 1):
        step, width = chains.lattice.step[chains.trees[start:end]], chains.lattice.width[chains.trees[start:end]]
        rows, bearing = int(np.ptp(chains.row[start:end])) + 1, round(90 - np.angle(step.mean(), deg=True)) % 180
        spacings = (
            "hedge" if hedge[block] else f"{np.median(abs(step)):.1f}",
            f"{np.median(width):.1f}" * (rows > 1),
        )
        table.append(
            [block, rows, trees[block], vacant[block] if regular[block] else "not determined", bearing, *spacings]
        )
    return table
