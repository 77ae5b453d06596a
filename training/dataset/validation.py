"""Scoring a network on the held-out patches, with the engine's own steps and the measures of the assess job.

Unlike in mapping, outlines are not smoothed, and parts of a crown that touch only at a corner stay one tree.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np
import shapely
from torch import nn

from ...core.inference.stitch import pick_likeliest
from ...core.inference.store import MAX_PROBABILITY
from ...core.io.raster.window import Window
from ...core.io.vector.layer import shapes_of
from ...core.models.card import Card
from ...core.polygonize.trace import trace_block
from ...core.trees.split import FAINTEST_CORE, split_canopy
from ..evaluation.matching import match_by_overlap
from ..evaluation.metrics import ConfusionMatrix, TreeCounts
from .patch import Patch
from .prediction import predict_patch

MAX_PIXELS = 1_500_000  # No further patch is taken after this many labelled ones: validation is repeated often.


class Validator:
    def __init__(
        self, patches: Sequence[Patch], card: Card, labelled_classes: Sequence[int], min_tree_m2: float
    ) -> None:
        """Classes other than the `labelled_classes` count as background."""
        self.patches = _take_first(patches)
        self.card = card
        self.min_tree_m2 = min_tree_m2
        numbers = range(len(card.classes))
        self.scored_as = np.array([number if number in labelled_classes else 0 for number in numbers], np.uint8)

    def measure(self, network: nn.Module) -> dict[str, float]:
        """The mean IoU, the F1, and the `score` by which the best weights are chosen.

        The score is the mean IoU. For trees it is the mean of that and the F1, which then counts matched trees.
        """
        class_count = len(self.card.classes)
        confusions = []
        trees = TreeCounts()
        for patch in self.patches:
            outputs = predict_patch(network, self.card, patch)
            classes = pick_likeliest(outputs[:class_count])
            labelled = self.scored_as[patch.classes[patch.labelled]]
            mapped = self.scored_as[classes[patch.labelled]]
            confusions.append(ConfusionMatrix.count(labelled, mapped, class_count))
            if patch.crowns is not None:
                mapped_trees = trace_crowns(find_crowns(classes == 1, outputs[-1]), patch, self.min_tree_m2)
                labelled_trees = trace_crowns(patch.crowns, patch, self.min_tree_m2)
                trees += match_by_overlap(mapped_trees, labelled_trees).counts

        pixel_scores = reduce(add, confusions).score()
        miou = pixel_scores["miou"]
        if not self.card.extras:
            return {"score": miou, "miou": miou, "f1": pixel_scores["f1"]}
        tree_f1 = trees.score()["f1"]
        return {"score": (miou + tree_f1) / 2, "miou": miou, "f1": tree_f1}


def find_crowns(canopy: np.ndarray, core: np.ndarray) -> np.ndarray:
    """A number for each tree, and 0 elsewhere, from a network's mask of canopy and its cores from 0 to 1."""
    core_bytes = (core * MAX_PROBABILITY).astype(np.uint8)
    crowns = split_canopy(canopy, core_bytes)
    has_core = np.isin(crowns, crowns[core_bytes >= FAINTEST_CORE])
    return crowns * has_core


def trace_crowns(crowns: np.ndarray, patch: Patch, min_tree_m2: float) -> np.ndarray:
    """A multipolygon of each numbered crown's labelled part, if the crown is large enough and mostly labelled."""
    pixels = np.bincount(crowns.ravel())
    labelled_pixels = np.bincount(crowns[patch.labelled], minlength=len(pixels))
    is_counted = (labelled_pixels >= pixels / 2) & (pixels * patch.pixel_area >= min_tree_m2)
    counted = np.where(is_counted[crowns] & patch.labelled, crowns, 0)
    if not counted.any():
        return np.empty(0, object)

    height, width = counted.shape
    pieces = trace_block(Window(0, 0, width, height), np.pad(counted, 1), {"class": counted}).pieces
    pieces = pieces.sort_values("class")
    _, crown_index = np.unique(pieces["class"], return_inverse=True)
    return shapely.multipolygons(shapes_of(pieces), indices=crown_index)


def _take_first(patches: Sequence[Patch]) -> list[Patch]:
    """Patches come in random order, so the first are a fair sample."""
    taken = []
    pixels = 0
    for patch in patches:
        if pixels >= MAX_PIXELS:
            break
        taken.append(patch)
        pixels += int(np.count_nonzero(patch.labelled))
    return taken
