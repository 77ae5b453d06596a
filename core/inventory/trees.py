"""A layer of trees, as it is after a user's edits or an earlier comparison."""

import logging

import numpy as np

from ...errors import InputError
from ..mosaic.polygons import Polygons

log = logging.getLogger(__name__)
KEPT, NEW, LOST = "kept", "new", "lost"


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
    ids[fresh] = ids.max(initial=0) + 1 + np.arange(fresh.sum())
    if fresh.any() and "tree_id" in trees.fields:
        log.info("%d trees had no id of their own, and get new ones.", fresh.sum())
    return ids
