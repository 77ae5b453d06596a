"""A layer of trees, as it is after a user's edits or an earlier comparison."""

import logging
from dataclasses import replace

import numpy as np
import shapely

from ...errors import InputError
from ..mosaic.ground import Ground
from ..mosaic.polygons import Polygons, centres
from .lattice import nearest

log = logging.getLogger(__name__)
KEPT, NEW, LOST, UNSEEN = "kept", "new", "lost", "unseen"
DISC = 0.3  # The radius that stands in for a point's crown, as a share of the usual distance between trees.
SAME_AREA, SAME_PLACE_M = 0.01, 0.1  # A share, and metres: more than rounding or another CRS changes.
FROM_IMAGERY = ("conf", "ndvi", "ndre", "height_m", "volume_m3", "change_m2")
STRAYS = 0.1  # If more of the trees lie off the mapped ground, the layer was merged or drawn on.


def standing(trees: Polygons) -> np.ndarray:
    """A comparison leaves lost trees in its layer, but they are not there."""
    return trees.fields.get("status", np.zeros(len(trees.shapes))).astype(object) != LOST


def identities(trees: Polygons) -> np.ndarray:
    """Each tree's own id. A drawn tree has none and a split one's halves share theirs, so those get new ones."""
    given = trees.fields.get("tree_id", np.zeros(len(trees.shapes), int))
    if given.dtype == object:
        if not all(str(value or 0).isdecimal() for value in given):
            raise InputError(f"The tree_id of {trees.path} is not a number; rename that field.")
        given = np.ma.masked_less(np.array([int(value or -1) for value in given], np.int64), 0)
    ids = np.nan_to_num(np.ma.filled(given, 0)).astype(np.int64)
    fresh = np.ones(len(ids), bool)
    fresh[np.unique(ids, return_index=True)[1]] = False
    fresh |= np.ma.getmaskarray(given) | np.isnan(np.ma.getdata(given)) | ("tree_id" not in trees.fields)
    ids[fresh] = max(ids.max(initial=0), trees.notes.last_id) + 1 + np.arange(fresh.sum())
    if fresh.any() and "tree_id" in trees.fields:
        log.info("%d trees had no id of their own, and get new ones.", fresh.sum())
    return ids


def crowns_of(trees: Polygons, ground: Ground) -> np.ndarray:
    """In metres."""
    return discs(ground.metres(trees)) if trees.are_points else ground.metres(trees)


def discs(points: np.ndarray) -> np.ndarray:
    """Crowns that stand in for trees of which only the places are known."""
    places = np.unique(centres(points) @ [1, 1j])
    apart = np.median(nearest(places, places, 2)[0][:, -1]) or 1 / DISC
    return shapely.buffer(shapely.centroid(points), DISC * apart, quad_segs=4)


def mapped_ground(trees: Polygons, ground: Ground, crowns: np.ndarray) -> shapely.Geometry | None:
    """Where the trees were looked for, in metres. None if that is not known."""
    if not (mapped := ground.mapped(trees)):
        return None
    shapely.prepare(mapped)
    if (strays := int((~shapely.intersects(mapped, crowns)).sum())) > STRAYS * len(crowns):
        log.info("%s: %d trees lie off the ground that it was mapped on, so that is not used.", trees.path, strays)
        return None
    return mapped


def outline_measures(shapes: np.ndarray, crowns: np.ndarray) -> dict[str, np.ndarray]:
    """`shapes` are in the layer's CRS, and `crowns` are the same in metres."""
    area, (x, y) = shapely.area(crowns), centres(shapes).T
    diameter, perimeter = 2 * np.sqrt(area / np.pi), shapely.length(crowns)
    return {"area_m2": area.round(4), "diam_m": diameter.round(3), "perim_m": perimeter.round(3), "x": x, "y": y}


def edited(trees: Polygons, areas_m2: np.ndarray) -> np.ndarray:
    """The crowns that were reshaped or moved since they were measured, given their areas now."""
    if not (_is_numeric(trees, "area_m2") and areas_m2.any()):
        return np.zeros(len(trees.shapes), bool)
    changed = ~np.isclose(_floats(trees, "area_m2"), areas_m2, SAME_AREA, 0.005)
    if _is_numeric(trees, "x") and _is_numeric(trees, "y"):
        x, y = centres(trees.shapes).T
        metre = np.sqrt(shapely.area(trees.shapes).sum() / areas_m2.sum())  # In the layer's units.
        moved = np.hypot(_floats(trees, "x") - x, _floats(trees, "y") - y) > SAME_PLACE_M * metre
        changed |= moved & (moved.sum() <= len(moved) / 2)  # If most have, the layer has another CRS now.
    return changed & ~np.isnan(_floats(trees, "area_m2"))


def without_stale(fields: dict[str, np.ndarray], changed: np.ndarray) -> dict[str, np.ndarray]:
    """What was read from the imagery under a crown no longer holds once the crown has changed."""
    stale = [name for name in FROM_IMAGERY if name in fields]
    return fields | {name: np.ma.masked_where(changed, fields[name]) for name in stale}


def refresh(trees: Polygons, crowns: np.ndarray) -> Polygons:
    """With the measures that the layer has made true again, or empty where that needs the mosaic."""
    if not _is_numeric(trees, "area_m2") or trees.are_points or not len(crowns):
        return trees
    fresh = outline_measures(trees.shapes, crowns)
    changed = edited(trees, fresh["area_m2"])
    if changed.any():
        log.info("%s: %d crowns were edited, so their sizes are measured again.", trees.path, changed.sum())
    renewed = {name: values for name, values in fresh.items() if _is_numeric(trees, name)}
    return replace(trees, fields=without_stale(trees.fields, changed) | renewed)


def _is_numeric(trees: Polygons, name: str) -> bool:
    return name in trees.fields and trees.fields[name].dtype.kind in "iuf"


def _floats(trees: Polygons, name: str) -> np.ndarray:
    return np.ma.filled(trees.fields[name].astype(float), np.nan)
