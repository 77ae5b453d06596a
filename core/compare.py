"""The compare job: two flights' trees in; one layer of kept, new and lost trees out."""

from dataclasses import dataclass

import numpy as np
import shapely

from ..errors import InputError
from ..jobs import CompareJob
from .inventory.lattice import as_xy
from .inventory.matching import matched
from .inventory.trees import KEPT, LOST, NEW, UNSEEN, crowns_of, identities, mapped_ground, refresh, standing
from .mosaic.ground import Ground, read_layer, require_meeting, some_polygons
from .mosaic.notes import Notes
from .mosaic.polygons import Polygons, centres
from .outputs.layers import Features, write_features
from .outputs.staging import staged
from .result import Outcome
from .workers import Progress, share

OWN = ("tree_id", "status", "area_m2", "change_m2")
# These describe a crown on one day, so a kept tree does not take them from the earlier flight.
DATED = ("diam_m", "perim_m", "x", "y", "conf", "on_edge", "ndvi", "ndre", "height_m", "volume_m3")
MOSTLY, FEWEST = 0.7, 10  # A share of the trees; and fewer trees than this may pair by chance.
WIDEST_SHIFT_M = 10
ABSENT = -1  # In place of the index of a tree that a flight does not have.


@dataclass(frozen=True)
class Flight:
    """The trees that stood on one day."""

    layer: Polygons
    rows: np.ndarray  # Theirs in the layer, which may hold lost trees too.
    crowns: np.ndarray  # In metres, as is the ground.
    mapped: shapely.Geometry | None

    @classmethod
    def of(cls, layer: Polygons, ground: Ground) -> Flight:
        crowns, rows = crowns_of(layer, ground), np.flatnonzero(standing(layer))
        return cls(refresh(layer, crowns), rows, crowns[rows], mapped_ground(layer, ground, crowns[rows]))

    @property
    def places(self) -> np.ndarray:
        return centres(self.crowns) @ [1, 1j]

    @property
    def extent(self) -> np.ndarray:
        """One shape around all that it saw, or none."""
        shapes = np.r_[self.crowns, [self.mapped] if self.mapped else []]
        return np.array([shapely.box(*shapely.total_bounds(shapes))] if len(shapes) else [], object)

    def areas(self, trees: np.ndarray) -> np.ndarray:
        """0 for a tree that is absent, and NaN for a point."""
        return np.append(shapely.area(self.crowns) * (np.nan if self.layer.are_points else 1), 0)[trees]

    def saw(self, places: np.ndarray) -> np.ndarray:
        return shapely.intersects_xy(self.mapped, as_xy(places)) if self.mapped else np.ones(len(places), bool)


def run(job: CompareJob, progress: Progress | None = None) -> Outcome:
    report = share(progress, 0, 1)
    with staged(job) as staging:
        layers = read_layer(job.input, job.crs, "trees"), read_layer(job.later, job.crs, "trees")
        ground = Ground.of(layers[1] if layers[1].extent else layers[0], job)
        earlier, later = (Flight.of(layer, ground) for layer in layers)
        require_meeting(later.layer, later.extent, earlier.extent, job.input, job.max_shift)
        report(0.3)
        areas = shapely.area(earlier.crowns), shapely.area(later.crowns)
        (old, new), shifts = matched(earlier.places, later.places, areas, job.max_shift)
        _check_shift(job, earlier, later, len(old))
        report(0.7)

        # A row for each later tree, then one for each earlier tree that has no partner.
        gone = np.setdiff1d(np.arange(len(earlier.crowns)), old)
        first = np.r_[np.full(len(later.crowns), ABSENT), gone]
        second = np.r_[np.arange(len(later.crowns)), np.full(len(gone), ABSENT)]
        first[new] = old
        corners, owners = shapely.get_coordinates(earlier.crowns[gone], return_index=True)
        moved = shapely.set_coordinates(earlier.crowns[gone], corners + as_xy(shifts[gone])[owners])
        crowns, shift = np.r_[later.crowns, moved], shifts.mean() if len(old) else 0

        # A tree is new or lost only if the other flight looked at its place.
        looked = np.r_[earlier.saw(later.places - shift), later.saw(centres(moved) @ [1, 1j])]
        kept = (first != ABSENT) & (second != ABSENT)
        status = np.select([kept, ~looked, first == ABSENT], [KEPT, UNSEEN, NEW], LOST).astype(object)
        ids, last_id = _ids(earlier, first)
        was, now = earlier.areas(first), later.areas(second)
        fields = {
            "tree_id": ids,
            "status": status,
            "area_m2": np.where(second == ABSENT, was, now).round(4),
            "change_m2": np.where(status == UNSEEN, np.nan, now - was).round(4),
        }
        rows = (np.append(flight.rows, ABSENT)[trees] for flight, trees in ((earlier, first), (later, second)))
        fields |= _inherited(earlier.layer, later.layer, *rows)
        as_points = (later if len(later.crowns) else earlier).layer.are_points
        shapes = np.r_[
            later.layer.shapes[later.rows], ground.back(shapely.centroid(moved) if as_points else moved)
        ]
        if any({"area_m2", "x", "y"} <= {*flight.layer.fields} for flight in (earlier, later)):
            fields |= dict(zip("xy", centres(shapes).T, strict=True))

        changes = Features(shapes, fields)
        mapped = earlier.mapped | later.mapped if earlier.mapped and later.mapped else None
        if job.area:
            area = shapely.union_all(ground.beside(some_polygons(job.area, "parts"), crowns, job.later))
            changes, mapped = changes[shapely.intersects_xy(area, centres(crowns))], mapped and mapped & area
        bounded = bool(job.area) or (earlier.layer.notes.bounded and later.layer.notes.bounded)
        notes = Notes(mapped and ground.back(mapped.buffer(0)), bounded, last_id)
        write_features(staging.paths["output"], changes, ground.crs, "Point" if as_points else "Polygon", notes)
        report(1)
        return Outcome(staging.finals, _totals(changes, shifts if len(old) else np.zeros(1), *layers))


def _check_shift(job: CompareJob, earlier: Flight, later: Flight, paired: int) -> None:
    """Few pairs may mean replanting, or only that the flights lie further apart than was allowed for."""
    most = min(len(earlier.crowns), len(later.crowns))
    if paired >= MOSTLY * most or most < FEWEST or not job.max_shift:
        return
    areas = shapely.area(earlier.crowns), shapely.area(later.crowns)
    (old, _), shifts = matched(earlier.places, later.places, areas, WIDEST_SHIFT_M)
    if len(old) >= MOSTLY * most and MOSTLY * len(old) > paired:
        raise InputError(
            f"The flights seem to lie {np.median(abs(shifts)):.1f} m apart, which is more than --max-shift; "
            "raise that, or give 0 if they do line up."
        )


def _ids(earlier: Flight, trees: np.ndarray) -> tuple[np.ndarray, int]:
    """These earlier trees' ids, or unused ones for those that are absent; and the highest ever given out."""
    own = identities(earlier.layer)
    last = max(int(own.max(initial=0)), earlier.layer.notes.last_id)
    unused = last + np.cumsum(trees == ABSENT)
    return np.where(trees == ABSENT, unused, np.append(own[earlier.rows], 0)[trees]), int(unused.max(initial=last))


def _totals(changes: Features, shifts: np.ndarray, earlier: Polygons, later: Polygons) -> dict[str, float | None]:
    counts = {name: int((changes.fields["status"] == name).sum()) for name in (KEPT, NEW, LOST, UNSEEN)}
    change = None if earlier.are_points or later.are_points else float(np.nansum(changes.fields["change_m2"]))
    return {**counts, "change_m2": change, "shift_m": float(np.median(abs(shifts)))}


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
