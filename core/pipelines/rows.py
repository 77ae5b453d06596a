"""The rows job: tree polygons in; the same with rows and positions out, and the missing trees."""

import logging

import numpy as np

from ...jobs import RowsJob
from ..inference.workers import Progress, report_stage
from ..io.vector.frame import LocalFrame
from ..io.vector.layer import crs_of, fields_of, holds_points, make_layer, notes_of, shapes_of
from ..io.vector.reader import read_layer
from ..io.vector.writer import write_layer
from ..trees.inventory.planting import Planting
from ..trees.inventory.tree_layer import Stand, identify_trees
from .result import Result
from .start import start_job

log = logging.getLogger(__name__)


def run(job: RowsJob, progress: Progress | None = None) -> Result:
    report = report_stage(progress, 0, 1)
    with start_job(job) as staging:
        trees = read_layer(job.input, job.crs, "trees")
        frame = LocalFrame.fit(trees, job.pixel_size)
        stand = Stand.place(trees, frame)
        report(0.2)
        planting = Planting.find(stand.crowns, job.direction, stand.mapped)
        report(0.8)
        rows = planting.numbers["row"].dropna()
        if rows.empty:
            log.warning("No rows were found, so the trees are not numbered and missing ones cannot be told.")
        elif len(rows) < len(stand.crowns):
            log.info("%d trees stand in no row.", len(stand.crowns) - len(rows))

        numbers = planting.numbers.set_index(np.flatnonzero(stand.standing))
        fields = fields_of(stand.layer, without=("tree_id", *numbers)).join(numbers)
        fields.insert(0, "tree_id", identify_trees(trees))
        numbered = make_layer(shapes_of(trees), fields, crs_of(trees))
        write_layer(
            staging.paths["output"], numbered, "Point" if holds_points(trees) else "Polygon", notes_of(trees)
        )
        for option, found, kind in (
            ("missing", planting.missing, "Point"),
            ("lines", planting.lines, "LineString"),
        ):
            if option in staging.paths:
                placed = make_layer(frame.to_crs(shapes_of(found)), fields_of(found), crs_of(trees))
                write_layer(staging.paths[option], placed, kind)

        hedge_gaps = planting.lines[planting.lines["kind"] == "gap"]
        totals = {
            "count": len(stand.crowns),
            "blocks": len(planting.blocks) - 1,
            "rows": 0 if rows.empty else int(rows.max()),
            "gaps": len(planting.missing) if planting.regular.any() else None,
            "gap_m": None if rows.empty else float(hedge_gaps["length_m"].sum()),
        }
        report(1)
        return Result(staging.final_paths, totals, {"Blocks": planting.blocks} if totals["blocks"] else {})
