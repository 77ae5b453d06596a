"""A layer of trees, as it is after a user's edits or an earlier comparison."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from ....errors import InputError
from ...io.vector.frame import LocalFrame
from ...io.vector.layer import holds_points, is_number, is_text, notes_of, shapes_of, source_of, to_floats
from ...io.vector.shapes import centroids
from ..measures import size_fields
from .places import find_nearest, places_of

log = logging.getLogger(__name__)
KEPT, NEW, LOST, UNSEEN = "kept", "new", "lost", "unseen"
DISC = 0.3  # The radius that stands in for a point's crown, as a share of the usual distance between trees.
# A crown was edited if it changed by more than rounding or another CRS can explain.
SAME_AREA_SHARE, SAME_AREA_M2, SAME_PLACE_M = 0.01, 0.005, 0.1
FROM_IMAGERY = ("conf", "ndvi", "ndre", "height_m", "volume_m3", "change_m2")
STRAYS = 0.1  # If more of the trees lie off the mapped ground, the layer was merged or drawn on.


@dataclass(frozen=True)
class Stand:
    """A layer of trees, ready to be measured in metres."""

    layer: GeoDataFrame  # In its own CRS, with its sizes made true again.
    standing: np.ndarray  # For each of its rows, whether the tree is there.
    crowns: np.ndarray  # Of the standing trees, in metres.
    mapped: shapely.Geometry | None  # Where they were looked for, in metres. None if that is not known.

    @classmethod
    def place(cls, layer: GeoDataFrame, frame: LocalFrame) -> Stand:
        shapes = frame.to_metres(layer)
        crowns = draw_discs(shapes) if holds_points(layer) else shapes
        standing = is_standing(layer)
        mapped = _find_mapped_ground(layer, frame, crowns[standing])
        return cls(_refresh_sizes(layer, crowns), standing, crowns[standing], mapped)

    @property
    def seen(self) -> np.ndarray:
        """Shapes that cover all that is known to have been looked at."""
        return np.r_[self.crowns, [self.mapped] if self.mapped else []]


def is_standing(trees: GeoDataFrame) -> np.ndarray:
    """A comparison leaves lost trees in its layer, but they are not there."""
    if "status" not in trees:
        return np.ones(len(trees), bool)
    return ~trees["status"].isin([LOST]).to_numpy()


def identify_trees(trees: GeoDataFrame) -> np.ndarray:
    """Each tree's own id. A drawn tree has none and a split one's halves share theirs, so those get new ones."""
    given = _read_ids(trees)
    needs_id = (given.isna() | given.duplicated()).to_numpy()
    ids = given.to_numpy(np.int64, na_value=0, copy=True)
    last_id = max(ids.max(initial=0), notes_of(trees).last_id)
    ids[needs_id] = last_id + 1 + np.arange(needs_id.sum())
    if needs_id.any() and "tree_id" in trees:
        log.info("%d trees had no id of their own, and get new ones.", needs_id.sum())
    return ids


def _read_ids(trees: GeoDataFrame) -> pd.Series:
    if "tree_id" not in trees:
        return pd.Series(pd.NA, trees.index, "Int64")
    given = trees["tree_id"]
    if is_text(given):
        given = given.astype(str).replace("", None)
        if not given.dropna().str.isdecimal().all():
            raise InputError(f"The tree_id of {source_of(trees)} is not a number; rename that field.")
    elif given.dtype.kind == "f":
        given = np.trunc(given)
    return given.astype("Int64")


def draw_discs(points: np.ndarray) -> np.ndarray:
    """Crowns that stand in for trees of which only the places are known."""
    places = np.unique(places_of(points))
    distances, _ = find_nearest(places, places, 2)
    usual_distance = np.median(distances[:, -1])
    radius = DISC * usual_distance or 1.0
    return shapely.buffer(shapely.centroid(points), radius, quad_segs=4)


def _find_mapped_ground(trees: GeoDataFrame, frame: LocalFrame, crowns: np.ndarray) -> shapely.Geometry | None:
    mapped = frame.mapped_ground(trees)
    if not mapped:
        return None
    shapely.prepare(mapped)
    strays = np.count_nonzero(~shapely.intersects(mapped, crowns))
    if strays > STRAYS * len(crowns):
        text = "%s: %d trees lie off the ground that it was mapped on, so that is not used."
        log.info(text, source_of(trees), strays)
        return None
    return mapped


def find_edited(trees: GeoDataFrame, areas_m2: np.ndarray) -> np.ndarray:
    """Which crowns were reshaped or moved since they were measured, given their areas now."""
    if not (_has_numbers(trees, "area_m2") and areas_m2.any()):
        return np.zeros(len(trees), bool)
    recorded_m2 = to_floats(trees["area_m2"])
    edited = ~np.isclose(recorded_m2, areas_m2, rtol=SAME_AREA_SHARE, atol=SAME_AREA_M2)
    if _has_numbers(trees, "x") and _has_numbers(trees, "y"):
        shapes = shapes_of(trees)
        x, y = centroids(shapes).T
        units_per_metre = np.sqrt(shapely.area(shapes).sum() / areas_m2.sum())
        distances = np.hypot(to_floats(trees["x"]) - x, to_floats(trees["y"]) - y)
        moved = distances > SAME_PLACE_M * units_per_metre
        if moved.sum() <= len(moved) / 2:  # If most have, the layer has another CRS now.
            edited |= moved
    return edited & ~np.isnan(recorded_m2)


def clear_stale[Table: pd.DataFrame](trees: Table, edited: np.ndarray) -> Table:
    """What was read from the imagery under a crown no longer holds once the crown has changed."""
    return trees.assign(**{name: trees[name].mask(edited) for name in FROM_IMAGERY if name in trees})


def _refresh_sizes(trees: GeoDataFrame, crowns: np.ndarray) -> GeoDataFrame:
    """With the measures that the layer has made true again, or empty where that would need the mosaic."""
    if not _has_numbers(trees, "area_m2") or holds_points(trees) or trees.empty:
        return trees
    sizes = size_fields(shapely.area(crowns), shapely.length(crowns), *centroids(shapes_of(trees)).T)
    edited = find_edited(trees, sizes["area_m2"].to_numpy())
    if edited.any():
        log.info("%s: %d crowns were edited, so their sizes are measured again.", source_of(trees), edited.sum())
    return clear_stale(trees, edited).assign(**{name: sizes[name] for name in sizes if _has_numbers(trees, name)})


def _has_numbers(trees: GeoDataFrame, name: str) -> bool:
    return name in trees and is_number(trees[name])
