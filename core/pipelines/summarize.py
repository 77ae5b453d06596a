"""The summarize job: tree polygons in; a table by block or plot, and a report, out."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from ...errors import InputError, Mention
from ...jobs import SummarizeJob
from ...options import File
from ..inference.workers import Progress, report_stage
from ..io.vector.checks import NEARBY_M
from ..io.vector.frame import LocalFrame
from ..io.vector.layer import (
    extent_of,
    fields_of,
    holds_points,
    is_text,
    make_layer,
    notes_of,
    shapes_of,
    source_of,
)
from ..io.vector.reader import read_layer, read_polygons
from ..io.vector.shapes import M2_PER_HA
from ..io.vector.writer import write_layer
from ..trees.inventory.planting import Planting
from ..trees.inventory.report import write_report
from ..trees.inventory.summary import CROWN_COLUMNS, list_measures, total_orchard, total_zones
from ..trees.inventory.tree_layer import Stand
from ..trees.inventory.zones import zone_by_blocks, zone_by_plots
from .result import Result
from .start import start_job

NAME_FIELDS = ("name", "plot", "plot_id", "block", "parcel", "field", "id")


def run(job: SummarizeJob, progress: Progress | None = None) -> Result:
    report = report_stage(progress, 0, 1)
    with start_job(replace(job, report=job.report or _report_beside(job.output))) as staging:
        layer = read_layer(job.input, job.crs, "trees")
        plots = read_polygons(job.plots) if job.plots else None
        frame = LocalFrame.fit(layer if extent_of(layer) or plots is None else plots, job.pixel_size)
        stand = Stand.place(layer, frame)
        trees, crowns = stand.layer[stand.standing], stand.crowns
        report(0.2)
        planting = Planting.find(crowns, mapped=stand.mapped)
        missing, checked = shapes_of(planting.missing), planting.regular
        if job.missing:
            missing = frame.place_beside(read_layer(job.missing, wanted="any"), stand.seen, job.input, NEARBY_M)
            checked = np.ones(len(crowns), bool)
        report(0.6)

        if plots is not None:
            zones = zone_by_plots(frame.place_beside(plots, stand.seen, job.input), crowns, missing, stand.mapped)
            own_fields, names = fields_of(plots), _name_plots(plots)
        else:
            # Blocks that the layer already has may have been corrected.
            given = trees["block"] if "block" in trees else planting.numbers["block"]
            blocks, zones = zone_by_blocks(given, crowns, missing, stand.mapped, notes_of(layer).bounded)
            own_fields, names = blocks.to_frame("block"), _to_names(blocks, "Other trees")

        measures = list_measures(trees, crowns)
        table = total_zones(zones, measures, checked)
        totals = total_orchard(zones, table, None if plots is None else crowns)
        if plots is not None and stand.mapped:
            table["unseen_ha"] = ((shapely.area(zones.shapes) - zones.ground_m2).clip(0) / M2_PER_HA).round(4)
        if holds_points(layer):
            table[list(CROWN_COLUMNS)] = np.nan
            totals |= {"area_m2": None, "cover_pct": None}

        own_fields = own_fields.drop(columns=[name for name in own_fields if name.lower() in table])
        summary = make_layer(frame.to_crs(zones.shapes), own_fields.join(table), frame.crs)
        write_layer(staging.paths["output"], summary)
        shown = {"kind": "Block" if plots is None else "Plot", "names": names, "shapes": zones.shapes}
        title = Path(source_of(layer)).stem
        write_report(staging.paths["report"], title, totals, shown, table, crowns, missing, measures)
        report(1)
        return Result(staging.final_paths, totals)


def _report_beside(output: File) -> Path:
    """A report that the user did not name may replace only an earlier report."""
    page = Path(output).absolute().with_suffix(".html")
    if page.is_file() and b"<title>Orchard inventory" not in page.read_bytes():
        raise InputError(
            t"{page} is not a report, and would be replaced; name the report with {Mention('report')}."
        )
    return page


def _name_plots(plots: GeoDataFrame) -> list[str]:
    """By a field with a usual name, or else by the first that holds text, or else by number."""
    fields = {name.lower(): column for name, column in fields_of(plots).items()}
    usual = [fields[name] for name in NAME_FIELDS if name in fields]
    texts = [column for column in fields.values() if is_text(column)]
    numbers = pd.Series(np.arange(len(plots)) + 1)
    return _to_names([*usual, *texts, numbers][0], "")


def _to_names(values: pd.Series, blank: str) -> list[str]:
    return values.astype(str).fillna(blank).tolist()
