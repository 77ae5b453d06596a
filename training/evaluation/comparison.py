"""Counting where a map agrees with its labels, in one pass over the blocks of the scored area."""

import math
import os
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.inference.workers import Progress, map_in_threads
from ...core.io import legend
from ...core.io.raster.files import nodata_values, open_raster
from ...core.io.raster.source import RasterSource
from ...core.io.raster.window import Window
from ...core.polygonize.class_raster import BLOCK_SIDE
from ...errors import InputError, Mention
from ...options import File
from ..labels.raster import locate_raster
from ..labels.vector import PlacedShapes
from .alignment import TARGET, Alignment
from .matching import TreeMatches, match_by_overlap, match_by_points
from .metrics import ConfusionMatrix, RocHistogram
from .verdicts import judge_pixels

OVERVIEW_PIXELS = 900  # At most, along the longer side of the report's map.


@dataclass(frozen=True)
class Comparison:
    alignment: Alignment
    confusion: ConfusionMatrix
    rocs: dict[str, RocHistogram]  # By class name, each against the rest. Empty without probabilities.
    overview: np.ndarray  # The verdicts on a regular sample of the pixels.
    trees: TreeMatches | None

    def score(self) -> dict[str, float]:
        """The job's totals. Where trees are matched, F1, precision and recall count trees instead of pixels."""
        totals = self._score_pixels() if self.alignment.scores_pixels else {}
        if self.trees:
            totals |= self.trees.counts.score()
            totals |= self._score_confidence(self.trees)
        return totals

    def _score_pixels(self) -> dict[str, float]:
        confusion, classes = self.confusion, self.alignment.classes
        totals = confusion.score()
        for name, f1 in zip(classes, confusion.score_classes()["f1"], strict=True):
            if name in (legend.CROP, legend.WEED):
                totals[f"{name}_f1"] = float(f1)
        if len(classes) == 2 and confusion.labelled[TARGET]:
            totals["area_bias"] = float(confusion.mapped[TARGET] / confusion.labelled[TARGET] - 1)
        if self.rocs:
            totals["auc"] = float(np.mean([roc.auc for roc in self.rocs.values()]))
        return totals

    def _score_confidence(self, trees: TreeMatches) -> dict[str, float]:
        """How well the confidence of mapped trees tells the true from the false."""
        confidence = self.alignment.confidence
        if confidence is None:
            return {}
        is_known = ~np.isnan(confidence)
        roc = RocHistogram.count(confidence[is_known], trees.is_matched[is_known])
        return {"conf_auc": roc.auc} if roc.has_curve else {}


class _BlockCounts(NamedTuple):
    confusion: ConfusionMatrix
    rocs: dict[str, RocHistogram]
    overview: np.ndarray


def compare_sides(alignment: Alignment, probabilities: File | None, progress: Progress | None) -> Comparison:
    """`probabilities` is a raster with a band for each class, from which ROC curves are made."""
    whole = alignment.window
    scores = _open_probabilities(probabilities, alignment) if probabilities else None
    stride = math.ceil(max(whole.shape) / OVERVIEW_PIXELS)
    side = math.ceil(BLOCK_SIDE / stride) * stride  # Whole strides, so that the blocks' samples join up.
    blocks = whole.split(side, side)

    class_count = len(alignment.classes)
    confusion = ConfusionMatrix(np.zeros((class_count, class_count + 1), int))
    rocs: dict[str, RocHistogram] = {}
    overview = np.zeros([math.ceil(length / stride) for length in whole.shape], np.uint8)
    counted = map_in_threads(partial(_count_block, alignment, scores, stride), blocks, progress)
    for block, counts in zip(blocks, counted, strict=True):
        confusion += counts.confusion
        rocs = {name: rocs[name] + roc if name in rocs else roc for name, roc in counts.rocs.items()}
        top = (block.top - whole.top) // stride
        left = (block.left - whole.left) // stride
        height, width = counts.overview.shape
        overview[top : top + height, left : left + width] = counts.overview

    _require_shared_pixels(alignment, confusion)
    rocs = {name: roc for name, roc in rocs.items() if roc.has_curve}
    return Comparison(alignment, confusion, rocs, overview, _match_trees(alignment))


def _count_block(alignment: Alignment, scores: RasterSource | None, stride: int, block: Window) -> _BlockCounts:
    labelled, mapped = alignment.read(block)
    is_scored = labelled != legend.UNLABELLED
    confusion = ConfusionMatrix.count(labelled[is_scored], mapped[is_scored], len(alignment.classes))
    rocs = {}
    if scores:
        planes, valid = scores.read(alignment.grid, block)
        usable = is_scored & valid
        for name, plane in zip(scores.bands, planes, strict=True):
            rocs[name] = RocHistogram.count(plane[usable], labelled[usable] == alignment.classes.index(name))
    overview = judge_pixels(labelled[::stride, ::stride], mapped[::stride, ::stride])
    return _BlockCounts(confusion, rocs, overview)


def _require_shared_pixels(alignment: Alignment, confusion: ConfusionMatrix) -> None:
    shared = confusion.labelled - confusion.unmapped
    if isinstance(alignment.labelled, PlacedShapes):
        shared = shared[1:]  # Polygons make everything else background, however far from them it is.
    if not shared.any():
        raise InputError(
            t"The labels and the map share no ground; check their places, their CRSs and {Mention('area')}."
        )


def _match_trees(alignment: Alignment) -> TreeMatches | None:
    mapped, labelled = alignment.mapped, alignment.labelled
    if not (alignment.scores_trees and isinstance(mapped, PlacedShapes) and isinstance(labelled, PlacedShapes)):
        return None
    if alignment.has_points:
        return match_by_points(mapped.shapes, labelled.shapes, labelled.from_points)
    return match_by_overlap(mapped.shapes, labelled.shapes, labelled.is_box)


def _open_probabilities(file: File, alignment: Alignment) -> RasterSource:
    """Bands go to classes by name, or else in order. A single band is the second of two classes."""
    path, classes = os.fspath(file), alignment.classes
    with open_raster(path) as dataset:
        bands = {name: band for band, name in enumerate(dataset.descriptions, 1) if name in classes}
        if not bands:
            is_second_of_two = dataset.count == 1 and len(classes) == 2
            if dataset.count != len(classes) and not is_second_of_two:
                raise InputError(f"{file} has {dataset.count} bands; give one for each of {', '.join(classes)}.")
            bands = dict(zip(classes[-dataset.count :], dataset.indexes, strict=True))
        grid = locate_raster(dataset, alignment.grid)
        return RasterSource(path, grid, bands, dataset.dtypes[0], nodata=nodata_values(dataset))
