"""A class raster on disk, read in blocks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from rasterio.enums import MaskFlags

from ...errors import InputError
from ..inference.stitch import NO_DATA
from ..inference.store import FULL, Store
from ..io.raster.files import open_raster
from ..io.raster.grid import Grid
from ..io.raster.window import Window

BLOCK = 1536
CONFIDENCE = "confidence"


@dataclass(frozen=True)
class ClassRaster:
    path: str
    grid: Grid
    wanted: tuple[int, ...] | None = None  # None is every class but 0.
    nodata: tuple[float, ...] = (NO_DATA,)

    def blocks(self) -> list[Window]:
        return self.grid.window.split(BLOCK, BLOCK)

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """Classes, valid pixels and any other maps. The window may reach beyond the raster."""
        inside = window.clipped(self.grid.window)
        with open_raster(self.path) as dataset:
            values = dataset.read(1, window=inside.gdal)
            valid = np.logical_and.reduce([np.isfinite(values), *(values != n for n in self.nodata)])
            if MaskFlags.per_dataset in dataset.mask_flag_enums[0]:
                valid &= dataset.read_masks(1, window=inside.gdal) > 0
        classes = np.where(valid, values, 0)
        if classes.dtype.kind == "f":
            if (classes % 1).any():
                raise InputError(f"{self.path} holds fractions, not classes; threshold or reclassify it first.")
            classes = classes.astype(np.int64)
        left, top, right, bottom = np.abs(np.subtract(window, inside))
        classes, valid = (np.pad(plane, ((top, bottom), (left, right))) for plane in (classes, valid))
        return classes, valid, {}

    def select(self, classes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        return valid & (classes != 0 if self.wanted is None else np.isin(classes, self.wanted, kind="sort"))


@dataclass(frozen=True, kw_only=True)
class StoredClass(ClassRaster):
    """One class of a prediction, with its probability and the card's extra maps."""

    store: Store

    @classmethod
    def from_store(cls, store: Store, number: int) -> StoredClass:
        return cls(str(store.folder), store.plan.grid, (number,), store=store)

    def blocks(self) -> list[Window]:
        return self.store.plan.window.split(BLOCK, BLOCK)

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        planes, card, (number,) = self.store.read(window), self.store.plan.card, self.wanted or ()
        confidence = planes[number] if number else self.store.probabilities(planes)[0]
        extras = dict(zip(card.extras, planes[len(card.classes) :], strict=True))
        return planes[0], planes[0] != NO_DATA, {CONFIDENCE: confidence, **extras}


def mean_confidence(tallies: pd.DataFrame) -> np.ndarray:
    """Each object's mean probability, from 0 to 1."""
    return (tallies[CONFIDENCE] / tallies["pixels"] / FULL).to_numpy().round(3)
