"""An orchard's layout, from its crowns: blocks, rows, positions, missing trees and hedges."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from ...io.vector.layer import make_layer
from .gaps import Gaps, find_missing_trees
from .groups import starts_run
from .hedges import BlockKinds, classify_blocks, place_crowns, trace_hedgerow
from .lattice import fit_lattice
from .places import as_xy
from .tracks import find_tracks
from .tree_rows import TreeRows, link_rows

NORTH = 1j


@dataclass(frozen=True)
class Planting:
    numbers: pd.DataFrame  # Each crown's block, row and position. They are empty for a crown in no row.
    missing: GeoDataFrame  # A point for each missing tree, with its block, row and position.
    lines: GeoDataFrame  # Rows, stretches of hedge and their gaps, with block, row, kind and length_m.
    blocks: list[list[Any]]  # A table to show to the user, whose first row names the columns.
    regular: np.ndarray  # Whether each crown is in a block of even spacing, where missing trees can be told.

    @classmethod
    def find(
        cls, crowns: np.ndarray, direction: float | None = None, mapped: shapely.Geometry | None = None
    ) -> Planting:
        """`crowns` and the `mapped` ground are in metres, and `direction` is in degrees clockwise from north."""
        places, owners = place_crowns(crowns)
        heading = None if direction is None else NORTH * np.exp(-1j * np.radians(direction))
        rows = link_rows(fit_lattice(places, heading))
        owners = owners[rows.trees]  # The crown of each tree in row order.
        kinds = classify_blocks(rows, crowns[owners])
        on_track = find_tracks(rows)
        gaps = find_missing_trees(rows, crowns, kinds.regular, on_track, mapped)

        continues_hedge = kinds.hedge[rows.block] & ~starts_run(owners)
        tree_positions, gap_positions = _count_positions(rows, gaps, continues_hedge)
        numbers = _number_crowns(rows, tree_positions, owners, len(crowns))
        missing = _mark_gaps(rows, gaps, gap_positions)

        excused = on_track | _leaves_view(rows, mapped)
        lines = _draw_rows(rows, crowns[owners], kinds, excused)
        blocks = _describe_blocks(rows, kinds, numbers, missing)
        regular = kinds.regular[numbers["block"].to_numpy(int, na_value=0)]
        return cls(numbers, missing, lines, blocks, regular)


def _count_positions(rows: TreeRows, gaps: Gaps, continues_hedge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the trees and of the gaps, from 1 in each row. A stretch of hedge counts once."""
    tree_count = len(rows.trees)
    trees = pd.DataFrame({"beside": np.arange(tree_count), "steps": 0, "counts": ~continues_hedge})
    vacant = pd.DataFrame({"beside": gaps.beside, "steps": gaps.steps, "counts": True})
    places = pd.concat([trees, vacant], ignore_index=True).sort_values(["beside", "steps"])

    running = places["counts"].cumsum()
    at_row_start = running.groupby(rows.row[places["beside"]]).transform("first")
    positions = (running - at_row_start + 1).sort_index().to_numpy(int)
    return positions[:tree_count], positions[tree_count:]


def _number_crowns(rows: TreeRows, positions: np.ndarray, owners: np.ndarray, crown_count: int) -> pd.DataFrame:
    """A stretch of hedge has many places, and takes the numbers of its first."""
    numbers = pd.DataFrame({"block": rows.block, "row": rows.row, "position": positions}, owners, dtype="Int32")
    return numbers[~numbers.index.duplicated()].reindex(range(crown_count))


def _mark_gaps(rows: TreeRows, gaps: Gaps, positions: np.ndarray) -> GeoDataFrame:
    fields = {"block": rows.block[gaps.beside], "row": rows.row[gaps.beside], "position": positions}
    return make_layer(shapely.points(as_xy(gaps.places)), fields).sort_values(["row", "position"])


def _leaves_view(rows: TreeRows, mapped: shapely.Geometry | None) -> np.ndarray:
    """For each link, whether it leaves the mapped ground."""
    if not mapped:
        return np.zeros(len(rows.links), bool)
    shapely.prepare(mapped)
    ends = rows.places[np.column_stack([rows.links, rows.links + 1])]
    return ~shapely.covers(mapped, shapely.linestrings(as_xy(ends)))


def _draw_rows(rows: TreeRows, shapes: np.ndarray, kinds: BlockKinds, excused: np.ndarray) -> GeoDataFrame:
    """A line for each row of trees, or several for a hedgerow. A link that is `excused` is no gap in a hedge."""
    places = rows.places
    excused_after = np.zeros(len(places), bool)
    excused_after[rows.links] = excused

    records = []
    for span in rows.spans:
        block, row = rows.block[span.start], rows.row[span.start]
        if len(places[span]) < 2:
            continue
        if kinds.hedge[block]:
            parts = trace_hedgerow(places[span], shapes[span], excused_after[span])
        else:
            parts = [("row", shapely.LineString(as_xy(places[span])))]
        records += [(block, row, kind, line) for kind, line in parts]

    fields = pd.DataFrame(records, columns=["block", "row", "kind", "line"]).astype({"block": int, "row": int})
    lines = fields.pop("line").to_numpy()
    return make_layer(lines, fields.assign(length_m=shapely.length(lines).round(2)))


def _describe_blocks(
    rows: TreeRows, kinds: BlockKinds, numbers: pd.DataFrame, missing: GeoDataFrame
) -> list[list[Any]]:
    trees = pd.DataFrame({"row": rows.row, "step": rows.step, "step_m": abs(rows.step), "width_m": rows.width})
    by_block = trees.groupby(rows.block)
    row_count = by_block["row"].nunique()
    blocks = row_count.index
    tree_count = numbers["block"].value_counts().reindex(blocks, fill_value=0)
    missing_count = missing["block"].value_counts().reindex(blocks, fill_value=0)
    spacings = by_block[["step_m", "width_m"]].median().map("{:.1f}".format)
    table = pd.DataFrame(
        {
            "block": blocks,
            "rows": row_count,
            "trees": tree_count,
            "missing": missing_count.astype(object).where(kinds.regular[blocks], "not determined"),
            "direction (°)": [_measure_bearing(steps.to_numpy()) for _, steps in by_block["step"]],
            "in the row (m)": spacings["step_m"].mask(kinds.hedge[blocks], "hedge"),
            "between rows (m)": spacings["width_m"].where(row_count > 1, ""),
        }
    )
    return [list(table.columns), *table.to_dict("split")["data"]]


def _measure_bearing(steps: np.ndarray) -> int:
    """Whole degrees clockwise from north, from 0 to 179."""
    from_east = np.angle(steps.mean(), deg=True)
    return round(90 - from_east) % 180
