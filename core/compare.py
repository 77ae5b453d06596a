"""The compare job: two flights' trees in; one layer of kept, new and lost trees out."""

import logging

import numpy as np
import shapely

from ..errors import InputError
from ..jobs import CompareJob
from .inventory.lattice import as_xy
from .inventory.matching import matched
from .inventory.trees import KEPT, LOST, NEW, identities, standing
from .mosaic.ground import Ground, read_layer
from .mosaic.polygons import Polygons, centres
from .outputs.layers import Features, write_features
from .outputs.staging import staged
from .result import Outcome
from .workers import Progress, share

log = logging.getLogger(__name__)
OWN = ("tree_id", "status", "area_m2", "change_m2")
# These describe a crown on one day, so a kept tree does not take them from the earlier flight.
DATED = ("diam_m", "perim_m", "x", "y", "conf", "on_edge", "ndvi", "ndre", "height_m", "volume_m3")


def run(job: CompareJob, progress: Progress | None = None) -> Outcome:
    report = share(progress, 0, 1)
    with staged(job) as staging:
        layers = earlier, later = read_layer(job.input, job.crs), read_layer(job.later, job.crs)
        ground = Ground.of(later if len(later.shapes) else earlier, job)
        crowns, ids = [ground.metres(layer) for layer in layers], identities(earlier)
        there = [np.flatnonzero(standing(layer)) for layer in layers]
        before, after = (shapes[rows] for shapes, rows in zip(crowns, there, strict=True))
        extents = [shapely.box(*shapely.total_bounds(shapes)) for shapes in (before, after) if len(shapes)]
        if len(extents) == 2 and shapely.distance(*extents) > job.max_shift:
            raise InputError(f"{job.input} and {job.later} do not overlap; check their places and their CRSs.")
        report(0.3)
        areas = shapely.area(before), shapely.area(after)
        (old, new), shifts = matched(centres(before) @ [1, 1j], centres(after) @ [1, 1j], areas, job.max_shift)
        report(0.7)

        # A row for each later tree, then one for each lost tree; -1 where a flight has no such tree.
        lost = np.setdiff1d(np.arange(len(before)), old)
        first = np.r_[np.full(len(after), -1), lost]
        second, first[new] = np.r_[np.arange(len(after)), np.full(len(lost), -1)], old
        was, now = (np.append(area, 0)[rows] for area, rows in zip(areas, (first, second), strict=True))
        fields = {
            "tree_id": np.where(
                first < 0, ids.max(initial=0) + np.cumsum(first < 0), np.append(ids[there[0]], 0)[first]
            ),
            "status": np.select([first < 0, second < 0], [NEW, LOST], KEPT).astype(object),
            "area_m2": np.where(second < 0, was, now).round(4),
            "change_m2": (now - was).round(4),
        }
        fields |= _inherited(earlier, later, np.append(there[0], -1)[first], np.append(there[1], -1)[second])
        corners, owners = shapely.get_coordinates(before[lost], return_index=True)
        moved = shapely.set_coordinates(before[lost], corners + as_xy(shifts[lost])[owners])
        changes = Features(np.r_[later.shapes[there[1]], ground.back(moved)], fields)
        if job.area:
            changes = changes[shapely.intersects_xy(ground.whole(job.area), *centres(np.r_[after, moved]).T)]
        write_features(staging.paths["output"], changes, ground.crs)

        totals: dict[str, float] = {
            name: int((changes.fields["status"] == name).sum()) for name in (KEPT, NEW, LOST)
        }
        if totals[KEPT] < min(totals[NEW], totals[LOST]):
            log.warning("Few trees were matched. If the flights lie further apart, raise --max-shift.")
        shift = float(np.median(abs(shifts))) if len(old) else 0.0
        report(1)
        return Outcome(
            staging.finals, {**totals, "change_m2": float(changes.fields["change_m2"].sum()), "shift_m": shift}
        )


def _inherited(earlier: Polygons, later: Polygons, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
    """The later flight's fields, and those that only the earlier has, such as a variety."""

    def taken(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        padded = np.ma.concatenate([values, np.ma.array(np.zeros(1, values.dtype), mask=True)])
        return padded[rows]

    fields = {name: taken(values, second) for name, values in later.fields_but(*OWN).items()}
    for name, values in earlier.fields_but(*OWN).items():
        if name in fields and fields[name].dtype.kind == values.dtype.kind:
            fields[name] = np.ma.where(second < 0, taken(values, first), fields[name])
        elif name not in DATED and name.lower() not in map(str.lower, fields):
            fields[name] = taken(values, first)
    return fields
