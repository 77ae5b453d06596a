"""The cover job: weed polygons in, the share of each cell or plot that they cover out."""

import math

import numpy as np
import shapely

from ..errors import InputError
from ..jobs import CoverJob
from . import limits
from .mosaic.ground import Ground, join_field, some_polygons
from .objects.overlay import clip, covered, filled
from .outputs.layers import Features, write_features
from .outputs.staging import staged
from .result import Outcome
from .spraying.weeds import read_weeds, require_weeds_meet, seen_ground
from .workers import Progress, share

FIELDS = ("area_m2", "weed_m2", "cover_pct", "unseen_m2")
NO_AREA_M2 = 1e-6


def run(job: CoverJob, progress: Progress | None = None) -> Outcome:
    report = share(progress, 0, 1)
    with staged(job) as staging:
        layer = read_weeds(job)
        plots = some_polygons(job.plots) if job.plots else None
        boundary = some_polygons(job.field, "parts") if job.field else None
        ground = Ground.of(layer if layer.extent else plots or boundary or layer, job).turned(job.direction or 0)
        weeds = ground.metres(layer)
        seen = seen_ground(job, ground, layer, weeds)
        for side in filter(None, (plots, boundary)):
            require_weeds_meet(side, ground.metres(side), layer, weeds, seen)
        field = join_field(ground.metres(boundary), boundary.path, "cut it out as a hole") if boundary else None
        report(0.3)

        if plots:
            zones = Features(ground.metres(plots), plots.fields_but(*FIELDS))
            within = field
        else:
            within = field or (seen and filled(seen))
            zones = Features(_cells(weeds if within is None else shapely.get_parts(within), job.cell), {})
        if within:
            zones = Features(clip(zones.shapes, within), zones.fields)
        zones = zones[shapely.area(zones.shapes) > NO_AREA_M2]
        if plots and boundary and not len(zones.shapes):
            raise InputError(f"No plot of {job.plots} lies in {job.field}; check their places and their CRSs.")

        # Cover is a share of the ground that was seen, and there is none where nothing was.
        looked_at = zones.shapes if seen is None else clip(zones.shapes, seen)
        area, seen_m2, weedy = shapely.area(zones.shapes), shapely.area(looked_at), covered(looked_at, weeds)
        unseen = seen_m2 <= NO_AREA_M2
        report(0.9)
        fields = zones.fields if plots else {"cell_id": np.arange(len(area), dtype=np.int32) + 1}
        fields |= {
            "area_m2": area.round(4),
            "weed_m2": np.ma.masked_where(unseen, weedy.round(6)),
            "cover_pct": (100 * weedy / np.where(unseen, np.nan, seen_m2)).round(3),
        }
        if seen is not None:
            fields["unseen_m2"] = (area - seen_m2).clip(0).round(4)
        write_features(staging.paths["output"], Features(ground.back(zones.shapes), fields), ground.crs)
        report(1)
        totals = {
            "count": len(area),
            "area_m2": float(weedy.sum()),
            "cover_pct": None if unseen.all() else float(100 * weedy.sum() / seen_m2.sum()),
            "unseen_ha": None if seen is None else float(fields["unseen_m2"].sum() / 1e4),
        }
        return Outcome(staging.finals, totals)


def _cells(over: np.ndarray, side: float) -> np.ndarray:
    """From the north-west corner of the shapes' extent."""
    if not len(over):
        return over
    west, south, east, north = shapely.total_bounds(over)
    columns, rows = (math.ceil(length / side - 1e-6) for length in (east - west, north - south))
    if rows * columns > limits.FEATURES:
        raise InputError(
            f"There would be {rows * columns:,} cells, and the limit is {limits.FEATURES:,}; raise --cell."
        )
    down, across = np.indices((rows, columns)).reshape(2, -1) * side
    return shapely.box(west + across, north - down - side, west + across + side, north - down)
