"""Going over the scored ground once, and counting."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ...core.inference.workers import Progress, each
from ...core.io.legend import UNLABELLED
from ...core.io.raster.files import nodata_values, open_raster
from ...core.io.raster.source import RasterSource
from ...core.io.raster.window import Window
from ...core.polygonize.class_raster import BLOCK
from ...errors import InputError, Mention
from ...options import File
from ..labels.raster import placed
from ..labels.shapes import PlacedShapes
from .detection import Detection, detection_totals
from .metrics import Confusion, Roc
from .pairing import Pairing

SKETCH_PIXELS = 900
OUTSIDE, BACKGROUND, RIGHT, MISSED, FALSE, CONFUSED = range(6)


@dataclass(frozen=True)
class Comparison:
    pairing: Pairing
    confusion: Confusion
    rocs: dict[str, Roc]  # By class.
    sketch: np.ndarray  # The verdict on a sample of the pixels.
    detection: Detection | None

    @classmethod
    def of(cls, pairing: Pairing, probabilities: File | None, progress: Progress) -> Comparison:
        whole, classes = pairing.window, pairing.classes
        source = _probabilities(str(probabilities), pairing) if probabilities else None
        stride = -(-max(whole.shape) // SKETCH_PIXELS)
        side = -(-BLOCK // stride) * stride

        def count(window: Window) -> tuple[Confusion, dict[str, Roc], np.ndarray]:
            labelled, mapped = pairing.read(window)
            scored, rocs = labelled != UNLABELLED, {}
            if source:
                scores, valid = source.read(pairing.grid, window)
                for name, plane in zip(source.bands, scores, strict=True):
                    rocs[name] = Roc.of(plane[scored & valid], labelled[scored & valid] == classes.index(name))
            sample = verdicts(labelled[::stride, ::stride], mapped[::stride, ::stride])
            return Confusion.of(labelled[scored], mapped[scored], len(classes)), rocs, sample

        windows, sketch = whole.split(side, side), np.zeros([-(-n // stride) for n in whole.shape], np.uint8)
        tables = []
        rocs: dict[str, Roc] = {}
        for window, (table, own, sample) in zip(windows, each(count, windows, progress), strict=True):
            left, top = (edge // stride for edge in window.relative(whole)[:2])
            sketch[top : top + sample.shape[0], left : left + sample.shape[1]] = sample
            tables.append(table)
            rocs = {name: rocs[name] + roc if name in rocs else roc for name, roc in own.items()}
        confusion = reduce(add, tables)
        shared = confusion.table[1:] if isinstance(pairing.labelled, PlacedShapes) else confusion.table
        if not shared[:, :-1].any():
            raise InputError(
                t"The labels and the map share no ground; check their places, their CRSs and {Mention('area')}."
            )
        return cls(
            pairing, confusion, {name: roc for name, roc in rocs.items() if roc}, sketch, _detection(pairing)
        )

    def totals(self) -> dict[str, float]:
        classes = self.pairing.classes
        totals: dict[str, float] = {}
        if not self.pairing.boxed:
            totals |= self.confusion.totals()
            f1, table = self.confusion.by_class()["f1"], self.confusion.table
            totals |= {f"{name}_f1": float(f1[n]) for n, name in enumerate(classes) if name in ("crop", "weed")}
            if len(classes) == 2 and table[1].any():
                totals["area_bias"] = float(table[:, 1].sum() / table[1].sum() - 1)
            if self.rocs:
                totals["auc"] = float(np.mean([roc.auc() for roc in self.rocs.values()]))
        if self.detection:
            totals |= detection_totals(self.detection.counts)
            conf = self.pairing.confidence
            if conf is not None and (roc := Roc.of(conf[~np.isnan(conf)], self.detection.true[~np.isnan(conf)])):
                totals["conf_auc"] = roc.auc()
        return totals


def verdicts(labelled: np.ndarray, mapped: np.ndarray) -> np.ndarray:
    nothing = (mapped == 0) | (mapped == UNLABELLED)
    cases = [labelled == UNLABELLED, (labelled == 0) & nothing, labelled == mapped, nothing, labelled == 0]
    return np.select(cases, [OUTSIDE, BACKGROUND, RIGHT, MISSED, FALSE], CONFUSED).astype(np.uint8)


def _detection(pairing: Pairing) -> Detection | None:
    mapped, labelled = pairing.mapped, pairing.labelled
    if pairing.of_trees and isinstance(mapped, PlacedShapes) and isinstance(labelled, PlacedShapes):
        if pairing.dotted:
            return Detection.by_centres(mapped.shapes, labelled.shapes, labelled.dotted)
        return Detection.of(mapped.shapes, labelled.shapes, labelled.boxes)
    return None


def _probabilities(path: str, pairing: Pairing) -> RasterSource:
    """Bands go to classes by name, or else in order. One band is the second of two classes."""
    classes = pairing.classes
    with open_raster(path) as dataset:
        bands = {name: band for band, name in enumerate(dataset.descriptions, 1) if name in classes}
        if not bands and dataset.count not in ((1, 2) if len(classes) == 2 else (len(classes),)):
            raise InputError(f"{path} has {dataset.count} bands; give one for each of {', '.join(classes)}.")
        bands = bands or dict(zip(classes[-dataset.count :], dataset.indexes, strict=True))
        return RasterSource(
            path, placed(dataset, pairing.grid), bands, dataset.dtypes[0], nodata=nodata_values(dataset)
        )
