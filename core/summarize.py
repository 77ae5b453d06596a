"""The summarize job: tree polygons in; a table by block or plot, and a report, out."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from ..errors import InputError
from ..jobs import SummarizeJob
from ..options import File
from .inventory import summary
from .inventory.planting import Planting
from .inventory.report import write_report
from .inventory.trees import crowns_of, mapped_ground, refresh, standing
from .mosaic.ground import NEARBY_M, Ground, read_layer, some_polygons
from .mosaic.polygons import Polygons
from .objects.overlay import covered
from .outputs.layers import Features, write_features
from .outputs.staging import staged
from .result import Outcome
from .workers import Progress, share

NAME_FIELDS = ("name", "plot", "plot_id", "block", "parcel", "field", "id")
OF_CROWNS = ("canopy_m2", "cover_pct", "mean_m2", "median_m2", "min_m2", "max_m2", "diam_m")


def run(job: SummarizeJob, progress: Progress | None = None) -> Outcome:
    report = share(progress, 0, 1)
    with staged(replace(job, report=job.report or _beside(job.output))) as staging:
        trees, plots = read_layer(job.input, job.crs, "trees"), some_polygons(job.plots) if job.plots else None
        ground, there = Ground.of(trees if trees.extent or not plots else plots, job), standing(trees)
        every = crowns_of(trees, ground)
        trees, crowns = refresh(trees, every), every[there]
        mapped = mapped_ground(trees, ground, crowns)
        looked_at = np.r_[crowns, [mapped] if mapped else []]
        fields = {name: values[there] for name, values in trees.fields.items() if values.dtype.kind in "iuf"}
        report(0.2)
        planting = Planting.of(crowns, mapped=mapped)
        missing, checked = planting.missing.shapes, planting.regular
        if job.missing:
            missing = ground.beside(Polygons.read(job.missing, wanted="any"), looked_at, job.input, NEARBY_M)
            checked = np.ones(len(crowns), bool)
        report(0.6)

        if plots:
            zones = summary.plots(ground.beside(plots, looked_at, job.input), crowns, missing, mapped)
            own, names = plots.fields, _names(plots)
        else:
            # Blocks that the layer already has may have been corrected.
            given = trees.fields["block"][there] if "block" in trees.fields else planting.numbers["block"]
            blocks, zones = summary.blocks(given, crowns, missing, mapped, trees.notes.bounded)
            own, names = {"block": blocks}, [str(b) if b is not None else "Other trees" for b in blocks.tolist()]
        table = summary.totals(zones, crowns, fields, checked)
        if plots and mapped:
            table["unseen_ha"] = ((shapely.area(zones.shapes) - zones.ground_m2).clip(0) / 1e4).round(4)
        if trees.are_points:
            table |= {name: np.full(len(zones.shapes), np.nan) for name in OF_CROWNS}
        own = {name: values for name, values in own.items() if name.lower() not in table}
        write_features(staging.paths["output"], Features(ground.back(zones.shapes), own | table), ground.crs)

        totals = _totals(zones, table, crowns if plots else None)
        if trees.are_points:
            totals |= {"area_m2": None, "cover_pct": None}
        shown = {"kind": "Plot" if plots else "Block", "names": names, "shapes": zones.shapes}
        title = Path(trees.path).stem
        write_report(staging.paths["report"], title, totals, shown, table, crowns, missing, fields)
        report(1)
        return Outcome(staging.finals, totals)


def _totals(
    zones: summary.Zones, table: dict[str, np.ndarray], crowns: np.ndarray | None
) -> dict[str, float | None]:
    """Plots may overlap, so their canopy is measured again from the `crowns`."""
    known = zones.ground_m2 > 0
    canopy = zones.canopy_m2 if crowns is None else covered(np.array([shapely.union_all(zones.shapes)]), crowns)
    return {
        "count": len(np.unique(zones.trees[1])),
        "gaps": len(np.unique(zones.vacant[1])) if np.ma.count(table["missing"]) else None,
        "area_m2": float(canopy.sum()),
        "cover_pct": float(100 * zones.canopy_m2[known].sum() / zones.ground_m2[known].sum())
        if known.any()
        else None,
    }


def _beside(output: File) -> Path:
    """The user did not name this file, so it may replace only an earlier report."""
    page = Path(output).absolute().with_suffix(".html")
    if page.is_file() and b"<title>Orchard inventory" not in page.read_bytes():
        raise InputError(f"{page} is not a report, and would be replaced; name the report with --report.")
    return page


def _names(plots: Polygons) -> list[str]:
    fields = {name.lower(): values for name, values in plots.fields.items()}
    usual = [fields[name] for name in NAME_FIELDS if name in fields]
    texts = [values for values in fields.values() if values.dtype == object]
    names = next(iter(usual + texts), np.arange(len(plots.shapes)) + 1)
    return ["" if name is None else str(name) for name in names.tolist()]
