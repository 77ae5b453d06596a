"""Jobs that turn tree polygons into an inventory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..options import File, option
from .base import BandsJob, LayerJob, direction, height, polygons


def _trees(label: str = "Trees") -> Any:
    text = "One polygon or point for each tree, mapped or drawn."
    return option("trees", label, text, required=True, metavar="TREES")


@dataclass(frozen=True)
class MeasureJob(BandsJob):
    """Measure tree polygons again after editing them, with no network.

    Area, diameter, perimeter and position are recomputed; so are NDVI and NDRE where the mosaic has the
    bands, and height and volume with a height model. Other fields stay, and new trees get new ids.

    Example: after merging two crowns, measure the layer with the same mosaic and its surface model.
    """

    command = "measure"
    title = "Measure trees"
    positional = ("input", "mosaic")
    totals = {"count": "Trees", "area_m2": "Canopy area (m²)"}

    input: File = option(
        "polygons", "Trees", "One polygon for each tree, mapped or drawn.", required=True, metavar="TREES"
    )
    output: File = polygons("Measured trees")
    area: File | None = option("polygons", "Area of interest", "Keep only the trees inside.", advanced=True)
    mosaic: File | Sequence[File] = option(
        "rasters", "Mosaic", "An orthomosaic, or one file for each band of a flight.", required=True
    )
    chm: File | None = height("chm", advanced=False)
    dsm: File | None = height("dsm", advanced=False)
    dtm: File | None = height("dtm", advanced=False)


@dataclass(frozen=True)
class RowsJob(LayerJob):
    """Find an orchard's blocks and rows, number its trees, and mark the missing ones.

    Direction and spacing are found for each block, and rows may curve gently. Headlands and tracks give no
    missing trees. Hedgerows give stretches of hedge and gaps, with their lengths. If there are no rows,
    the trees get no numbers.

    Example: run it on the result of Map trees, and send the missing trees to whoever replants.
    """

    command = "rows"
    title = "Find rows and missing trees"
    totals = {
        "count": "Trees",
        "blocks": "Blocks",
        "rows": "Rows",
        "gaps": "Missing trees",
        "gap_m": "Gaps in hedges (m)",
    }

    input: File = _trees()
    output: File = polygons("Numbered trees")
    direction: float | None = direction(
        "Row direction", "Square planting has rows both ways; this chooses one.", True
    )
    missing: File | None = option("points_out", "Missing trees", "Also write a point for each.", usual=True)
    lines: File | None = option(
        "lines_out", "Rows", "Also write rows, and the hedges and gaps of hedgerows, as lines."
    )


@dataclass(frozen=True)
class CompareJob(LayerJob):
    """Match the trees of two flights: which were kept, which are new, and which were lost.

    A shift between the flights is found and allowed for. Trees keep their earlier ids, and get their change
    in area. Lost trees stay in the layer. A tree on ground that only one flight mapped is neither new nor lost.

    Example: give last year's inventory as the earlier trees, and this year's Map trees result as the later.
    """

    command = "compare"
    title = "Compare two flights"
    positional = ("input", "later")
    totals = {
        "kept": "Kept",
        "new": "New",
        "lost": "Lost",
        "unseen": "Where only one flight mapped",
        "change_m2": "Change in canopy (m²)",
        "shift_m": "Shift (m)",
    }

    input: File = _trees("Earlier trees")
    output: File = polygons("Changes")
    later: File = option("trees", "Later trees", "The same orchard, flown later.", required=True, metavar="LATER")
    area: File | None = option("polygons", "Area of interest", "Compare only the trees inside these polygons.")
    max_shift: float = option(
        "number",
        "Largest shift (m)",
        "How far apart the flights may lie.",
        3.0,
        advanced=True,
        limits=(0, 10),
        metavar="M",
    )


@dataclass(frozen=True)
class SummarizeJob(LayerJob):
    """Count and measure the trees of each block or plot, as a table and a one-page report.

    The table gives trees, missing trees, canopy cover and crown sizes. With no plots, the blocks are found
    from the rows. The report is one HTML file with a map and histograms.

    Example: give the farm's parcels as plots, and save the table as .csv for a spreadsheet.
    """

    command = "summarize"
    title = "Summarize an orchard"
    totals = {
        "count": "Trees",
        "gaps": "Missing trees",
        "area_m2": "Canopy area (m²)",
        "cover_pct": "Canopy cover (%)",
    }

    input: File = _trees()
    output: File = option(
        "table_out", "Summary", "A table (.csv), or polygons (.gpkg, .shp, .geojson or .fgb).", required=True
    )
    plots: File | None = option("polygons", "Plots", "Total by these polygons, which keep their fields.")
    missing: File | None = option(
        "points", "Missing trees", "Checked points, instead of those that are found.", advanced=True
    )
    report: File | None = option("report_out", "Report", "The default lies beside the summary.", usual=True)
