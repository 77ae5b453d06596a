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
from .inventory.trees import standing
from .mosaic.ground import Ground, read_layer, some_polygons
from .mosaic.polygons import Polygons
from .objects.overlay import covered
from .outputs.layers import Features, write_features
from .outputs.staging import staged
from .result import Outcome
from .workers import Progress, share

NAME_FIELDS = ("name", "plot", "plot_id", "block", "parcel", "field", "id")


def run(job: SummarizeJob, progress: Progress | None = None) -> Outcome:
    report = share(progress, 0, 1)
    with staged(replace(job, report=job.report or _beside(job.output))) as staging:
        trees, plots = read_layer(job.input, job.crs), some_polygons(job.plots) if job.plots else None
        ground, there = Ground.of(trees if len(trees.shapes) or not plots else plots, job), standing(trees)
        crowns = ground.metres(trees)[there]
        fields = {name: values[there] for name, values in trees.fields.items() if values.dtype.kind in "iuf"}
        report(0.2)
        planting = Planting.of(crowns)
        missing = (
            ground.metres(Polygons.read(job.missing, points=True)) if job.missing else planting.missing.shapes
        )
        report(0.6)

        if plots:
            zones = ground.metres(plots)
            members, vacant = (summary.members(zones, shapes) for shapes in (crowns, missing))
            if len(crowns) and not members.size:
                raise InputError(f"No tree of {job.input} lies in a plot of {job.plots}; check their CRSs.")
            own, names = plots.fields, _names(plots)
        else:
            # Blocks that the layer already has may have been corrected.
            given = trees.fields["block"][there] if "block" in trees.fields else planting.numbers["block"]
            blocks, zones, members, vacant = summary.blocks(given, crowns, missing)
            own, names = {"block": blocks}, [str(b) if b is not None else "Other trees" for b in blocks.tolist()]
        table = summary.totals(zones, crowns, fields, members, np.bincount(vacant[0], minlength=len(zones)))
        own = {name: values for name, values in own.items() if name.lower() not in table}
        write_features(staging.paths["output"], Features(ground.back(zones), own | table), ground.crs)

        whole = shapely.union_all(zones)
        canopy = float(covered(np.array([whole]), crowns)[0]) if plots else float(shapely.area(crowns).sum())
        totals = {"count": len(np.unique(members[1])), "gaps": len(np.unique(vacant[1])), "area_m2": canopy}
        totals["cover_pct"] = (
            float(table["canopy_m2"].sum() / shapely.area(zones).sum() * 100) if len(zones) else 0.0
        )
        shown = {"kind": "Plot" if plots else "Block", "names": names, "shapes": zones}
        title = Path(trees.path).stem
        write_report(staging.paths["report"], title, totals, shown, table, crowns, missing, fields)
        report(1)
        return Outcome(staging.finals, totals)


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
