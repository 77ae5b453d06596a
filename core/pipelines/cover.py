"""The cover job: weed polygons in, the share of each cell or plot that they cover out."""

import numpy as np
import shapely

from ...errors import InputError
from ...jobs import CoverJob
from ..inference.workers import Progress, report_stage
from ..io.vector.checks import merge_boundary
from ..io.vector.frame import LocalFrame
from ..io.vector.layer import extent_of, fields_of, make_layer, shapes_of, source_of
from ..io.vector.reader import read_layer, read_polygons
from ..io.vector.shapes import M2_PER_HA
from ..io.vector.writer import write_layer
from ..polygonize.overlay import clip, fill_holes
from ..prescriptions.cover import COVER_FIELDS, NO_AREA_M2, lay_cells, measure_cover
from ..prescriptions.weed_layer import find_seen_ground, require_weeds_meet, select_weeds
from .result import Result
from .start import start_job


def run(job: CoverJob, progress: Progress | None = None) -> Result:
    report = report_stage(progress, 0, 1)
    with start_job(job) as staging:
        layer = select_weeds(read_layer(job.input, job.crs), job.weed_classes)
        plots = read_polygons(job.plots) if job.plots else None
        boundary = read_polygons(job.field, "parts") if job.field else None
        sides = [side for side in (plots, boundary) if side is not None]
        anchor = sides[0] if sides and not extent_of(layer) else layer
        frame = LocalFrame.fit(anchor, job.pixel_size).rotate(job.direction or 0)
        weeds = frame.to_metres(layer)
        seen = find_seen_ground(layer, weeds, frame, job.mapped)
        for side in sides:
            require_weeds_meet(side, frame.to_metres(side), layer, weeds, seen)
        field = None
        if boundary is not None:
            field = merge_boundary(frame.to_metres(boundary), source_of(boundary), "cut it out as a hole")
        report(0.3)

        if plots is not None:
            within = field
            zones = make_layer(frame.to_metres(plots), fields_of(plots, without=COVER_FIELDS))
        else:
            within = field or (seen and fill_holes(seen))
            zones = make_layer(lay_cells(weeds if within is None else shapely.get_parts(within), job.cell))
        if within:
            zones = make_layer(clip(shapes_of(zones), within), fields_of(zones))
        zones = zones[zones.area > NO_AREA_M2].reset_index(drop=True)
        if plots is None:
            zones["cell_id"] = np.arange(len(zones), dtype=np.int32) + 1
        elif field and zones.empty:
            raise InputError(f"No plot of {job.plots} lies in {job.field}; check their places and their CRSs.")

        cover, weed_m2, cover_pct = measure_cover(shapes_of(zones), weeds, seen)
        report(0.9)
        measured = make_layer(frame.to_crs(shapes_of(zones)), fields_of(zones).join(cover), frame.crs)
        write_layer(staging.paths["output"], measured)
        unseen_ha = None if seen is None else float(cover["unseen_m2"].sum() / M2_PER_HA)
        report(1)
        totals = {"count": len(zones), "area_m2": weed_m2, "cover_pct": cover_pct, "unseen_ha": unseen_ha}
        return Result(staging.final_paths, totals)
