"""What became of each tree between two flights: a full outer join of their layers on the matched trees."""

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from ....errors import InputError, Mention
from ...io.vector.frame import LocalFrame
from ...io.vector.layer import fields_of, holds_points, make_layer, notes_of, shapes_of
from ...io.vector.shapes import centroids
from .matching import match_trees
from .places import as_xy, places_of
from .tree_layer import KEPT, LOST, NEW, UNSEEN, Stand, identify_trees

OWN_FIELDS = ("tree_id", "status", "area_m2", "change_m2")
# These describe a crown on one day, so a kept tree does not take them from the earlier flight.
DATED_FIELDS = ("diam_m", "perim_m", "x", "y", "conf", "on_edge", "ndvi", "ndre", "height_m", "volume_m3")
MOST_TREES = 0.7  # A share.
FEWEST_TREES = 10  # Fewer may pair by chance.
WIDEST_SHIFT_M = 10


class Changes:
    """The trees of both flights as one table: first each later tree, then each earlier one with no partner."""

    def __init__(self, earlier: Stand, later: Stand, max_shift_m: float) -> None:
        self.earlier, self.later = earlier, later
        (old, new), self.shifts = _match(earlier, later, max_shift_m)
        _check_shift(earlier, later, len(old), max_shift_m)
        self.paired = len(old) > 0

        # The key of the join is the row in the table. A paired earlier tree takes that of its partner.
        self.unpaired = np.setdiff1d(np.arange(len(earlier.crowns)), old)
        self.keys = np.empty(len(earlier.crowns), int)
        self.keys[old] = new
        self.keys[self.unpaired] = len(later.crowns) + np.arange(len(self.unpaired))
        self.rows = pd.RangeIndex(len(later.crowns) + len(self.unpaired))
        self.in_earlier = self.rows.isin(self.keys)
        self.in_later = self.rows.to_numpy() < len(later.crowns)

        # An earlier crown is drawn where it would lie in the later flight.
        self.moved = _translate(earlier.crowns[self.unpaired], self.shifts[self.unpaired])
        self.crowns = np.r_[later.crowns, self.moved]

    @property
    def shift_m(self) -> float:
        """The usual distance between a tree's places in the two flights."""
        return float(np.median(abs(self.shifts))) if self.paired else 0.0

    @property
    def are_points(self) -> bool:
        return holds_points((self.later if len(self.later.crowns) else self.earlier).layer)

    def to_layer(self, frame: LocalFrame) -> tuple[GeoDataFrame, int]:
        """The table as a layer in the frame's CRS, and the highest id that was ever given out."""
        ids, last_id = self._assign_ids()
        status = self._find_status()
        was_m2 = pd.Series(_crown_areas(self.earlier), self.keys).reindex(self.rows, fill_value=0)
        now_m2 = pd.Series(_crown_areas(self.later)).reindex(self.rows, fill_value=0)
        own = pd.DataFrame(
            {
                "tree_id": ids,
                "status": status,
                "area_m2": now_m2.where(self.in_later, was_m2).round(4),
                "change_m2": (now_m2 - was_m2).mask(status == UNSEEN).round(4),
            }
        )
        fields = own.join(self._inherit_fields())

        gone = shapely.centroid(self.moved) if self.are_points else self.moved
        shapes = np.r_[shapes_of(self.later.layer)[self.later.standing], frame.to_crs(gone)]
        if any({"area_m2", "x", "y"} <= set(stand.layer) for stand in (self.earlier, self.later)):
            fields["x"], fields["y"] = centroids(shapes).T
        return make_layer(shapes, fields, frame.crs), last_id

    def _find_status(self) -> np.ndarray:
        """A tree is new or lost only if the other flight looked at its place."""
        mean_shift = self.shifts.mean() if self.paired else 0
        seen_earlier = _was_seen(self.earlier, places_of(self.later.crowns) - mean_shift)
        seen_later = _was_seen(self.later, places_of(self.moved))
        seen_by_other = np.r_[seen_earlier, seen_later]
        cases = {KEPT: self.in_earlier & self.in_later, UNSEEN: ~seen_by_other, NEW: self.in_later}
        return np.select(list(cases.values()), list(cases), LOST).astype(object)

    def _assign_ids(self) -> tuple[np.ndarray, int]:
        """Trees keep their earlier ids. New trees get ids that were never used, not even for a lost tree."""
        earlier_ids = identify_trees(self.earlier.layer)
        last_id = max(int(earlier_ids.max(initial=0)), notes_of(self.earlier.layer).last_id)
        new_count = np.count_nonzero(~self.in_earlier)
        ids = np.empty(len(self.rows), np.int64)
        ids[self.keys] = earlier_ids[self.earlier.standing]
        ids[~self.in_earlier] = last_id + 1 + np.arange(new_count)
        return ids, last_id + int(new_count)

    def _inherit_fields(self) -> pd.DataFrame:
        """The later flight's fields, and those that only the earlier has, such as a variety."""
        before = fields_of(self.earlier.layer, without=OWN_FIELDS)[self.earlier.standing].set_index(self.keys)
        after = fields_of(self.later.layer, without=OWN_FIELDS)[self.later.standing].reset_index(drop=True)
        fields = after.reindex(self.rows)
        for name, column in before.items():
            if name in after and after[name].dtype.kind == column.dtype.kind:
                fields[name] = pd.concat([after[name], column.iloc[self.unpaired]])
            elif name not in DATED_FIELDS and name.lower() not in map(str.lower, fields):
                fields[name] = column.reindex(self.rows)
        return fields


def _match(earlier: Stand, later: Stand, max_shift_m: float) -> tuple[np.ndarray, np.ndarray]:
    areas = shapely.area(earlier.crowns), shapely.area(later.crowns)
    return match_trees(places_of(earlier.crowns), places_of(later.crowns), areas, max_shift_m)


def _check_shift(earlier: Stand, later: Stand, paired: int, max_shift_m: float) -> None:
    """Few pairs may mean replanting, or only that the flights lie further apart than was allowed for."""
    possible = min(len(earlier.crowns), len(later.crowns))
    if paired >= MOST_TREES * possible or possible < FEWEST_TREES or not max_shift_m:
        return
    (old, _), shifts = _match(earlier, later, WIDEST_SHIFT_M)
    if len(old) >= MOST_TREES * possible and paired < MOST_TREES * len(old):
        raise InputError(
            t"The flights seem to lie {np.median(abs(shifts)):.1f} m apart, which is more than "
            t"{Mention('max_shift')}; raise that, or give 0 if they do line up."
        )


def _translate(shapes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Each shape moved by its own shift, a complex number."""
    vertices, owners = shapely.get_coordinates(shapes, return_index=True)
    return shapely.set_coordinates(shapes.copy(), vertices + as_xy(shifts)[owners])


def _crown_areas(stand: Stand) -> np.ndarray:
    """NaN for trees that are only points."""
    return shapely.area(stand.crowns) * (np.nan if holds_points(stand.layer) else 1)


def _was_seen(stand: Stand, places: np.ndarray) -> np.ndarray:
    if not stand.mapped:
        return np.ones(len(places), bool)
    return shapely.intersects_xy(stand.mapped, as_xy(places))
