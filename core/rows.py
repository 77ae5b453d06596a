"""The rows job: tree polygons in; the same with rows and positions out, and the missing trees."""

import logging

import numpy as np

from ..jobs import RowsJob
from .inventory.planting import Planting
from .inventory.trees import crowns_of, identities, mapped_ground, refresh, standing
from .mosaic.ground import Ground, read_layer
from .outputs.layers import Features, write_features
from .outputs.staging import staged
from .result import Outcome
from .workers import Progress, share

log = logging.getLogger(__name__)


def run(job: RowsJob, progress: Progress | None = None) -> Outcome:
    report = share(progress, 0, 1)
    with staged(job) as staging:
        trees = read_layer(job.input, job.crs, "trees")
        ground, there = Ground.of(trees, job), standing(trees)
        every = crowns_of(trees, ground)
        trees, crowns = refresh(trees, every), every[there]
        report(0.2)
        planting = Planting.of(crowns, job.direction, mapped_ground(trees, ground, crowns))
        report(0.8)
        rows = planting.numbers["row"]
        if not np.ma.count(rows):
            log.warning("No rows were found, so the trees are not numbered and missing ones cannot be told.")
        elif np.ma.count_masked(rows):
            log.info("%d trees stand in no row.", np.ma.count_masked(rows))

        fields = {"tree_id": identities(trees), **trees.fields_but("tree_id", *planting.numbers)}
        for name, values in planting.numbers.items():
            fields[name] = np.ma.masked_all(len(there), np.int32)
            fields[name][there] = values
        own_kind = "Point" if trees.are_points else "Polygon"
        write_features(staging.paths["output"], Features(trees.shapes, fields), trees.crs, own_kind, trees.notes)
        for name, found, kind in (("missing", planting.missing, "Point"), ("lines", planting.lines, "LineString")):
            if name in staging.paths:
                write_features(
                    staging.paths[name], Features(ground.back(found.shapes), found.fields), trees.crs, kind
                )
        lines = planting.lines.fields
        totals = {
            "count": len(crowns),
            "blocks": len(planting.blocks) - 1,
            "rows": int(np.ma.filled(rows, 0).max(initial=0)),
            "gaps": len(planting.missing.shapes) if planting.regular.any() else None,
            "gap_m": float(lines["length_m"][lines["kind"] == "gap"].sum()) if np.ma.count(rows) else None,
        }
        report(1)
        return Outcome(staging.finals, totals, {"Blocks": planting.blocks} if totals["blocks"] else {})
