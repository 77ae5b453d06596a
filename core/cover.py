"""The cover job: weed polygons in, the share of each cell or plot that they cover out."""

import math

import numpy as np
import shapely

from ..errors import InputError
from ..jobs import CoverJob
from . import limits
from .mosaic.ground import Ground, some_polygons
from .mosaic.polygons import repaired
from .objects.overlay import covered
from .outputs.layers import Features, write_features
from .outputs.staging import staged
from .result import Outcome
from .spraying.weeds import read_weeds, require_nearby
from .workers import Progress, share


def run(job: CoverJob, progress: Progress | None = None) -> Outcome:
    report = share(progress, 0, 1)
    with staged(job) as staging:
        weeds, bounds = read_weeds(job), job.plots or job.field
        outer = some_polygons(bounds) if bounds else None
        ground = Ground.of(weeds if len(weeds.shapes) or not outer else outer, job).turned(job.direction or 0)
        patches, field = ground.metres(weeds), ground.whole(job.field) if job.field else None
        report(0.3)
        if job.plots and outer:
            zones, own = ground.metres(outer), outer.fields_but("area_m2", "weed_m2", "cover_pct")
        else:
            zones = _cells(np.array([field]) if field else patches, job.cell)
            own = {}
        if field:
            shapely.prepare(field)
            cut = shapely.intersects(field, zones) & ~shapely.contains(field, zones)
            zones[cut] = repaired(shapely.intersection(zones[cut], field))
        kept = (shapely.area(zones) > 1e-6) & (shapely.intersects(field, zones) if field else True)
        zones, own = zones[kept], {name: values[kept] for name, values in own.items()}
        require_nearby(patches, zones, job.input, bounds)

        area, weedy = shapely.area(zones), covered(zones, patches)
        report(0.9)
        own = own if job.plots else {"cell_id": np.arange(len(zones), dtype=np.int32) + 1}
        fields = {"area_m2": area.round(4), "weed_m2": weedy.round(6), "cover_pct": (100 * weedy / area).round(3)}
        write_features(staging.paths["output"], Features(ground.back(zones), own | fields), ground.crs)
        report(1)
        cover = float(100 * weedy.sum() / area.sum()) if len(zones) else 0.0
        return Outcome(staging.finals, {"count": len(zones), "area_m2": float(weedy.sum()), "cover_pct": cover})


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
