"""A class raster on disk, read in blocks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from rasterio.enums import MaskFlags

from ...errors import InputError
from ..inference.stitch import NO_DATA
from ..inference.store import MAX_PROBABILITY, Store
from ..io.raster.files import open_raster
from ..io.raster.grid import Grid
from ..io.raster.window import Window

BLOCK_SIDE = 1536  # The side of a block, in pixels.
CONFIDENCE = "confidence"  # The name of the map, and of the tally, of a class's probability in bytes.


@dataclass(frozen=True)
class ClassRaster:
    """A file whose first band holds a class for each pixel."""

    path: str
    grid: Grid
    wanted: tuple[int, ...] | None = None  # None is every class but 0.
    nodata: tuple[float, ...] = (NO_DATA,)

    def blocks(self) -> list[Window]:
        return self.grid.window.split(BLOCK_SIDE, BLOCK_SIDE)

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """The classes, a mask of the valid pixels, and any other maps by name, all in the window's shape.

        The window may reach beyond the raster. There, as wherever pixels are not valid, the class is 0.
        """
        inside = window.clip(self.grid.window)
        values, valid = self._read_band(inside)
        classes = np.where(valid, values, 0)
        if classes.dtype.kind == "f":
            if (classes % 1).any():
                raise InputError(f"{self.path} holds fractions, not classes; threshold or reclassify it first.")
            classes = classes.astype(np.int64)
        if inside == window:
            return classes, valid, {}
        left, top, right, bottom = np.abs(np.subtract(window, inside))
        overhang = (top, bottom), (left, right)
        return np.pad(classes, overhang), np.pad(valid, overhang), {}

    def select(self, classes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """A mask of the valid pixels of the wanted classes."""
        if self.wanted is None:
            return valid & (classes != 0)
        return valid & np.isin(classes, self.wanted, kind="sort")

    def _read_band(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The values, and which of them are valid: finite, not NoData, and not hidden by the file's own mask."""
        with open_raster(self.path) as dataset:
            values = dataset.read(1, window=window.as_rasterio)
            valid = np.isfinite(values)
            for nodata in self.nodata:
                # Comparing with a float would first turn every pixel into one.
                is_whole = values.dtype.kind != "f" and float(nodata).is_integer()
                valid &= values != (int(nodata) if is_whole else nodata)
            if MaskFlags.per_dataset in dataset.mask_flag_enums[0]:
                valid &= dataset.read_masks(1, window=window.as_rasterio) > 0
        return values, valid


@dataclass(frozen=True, kw_only=True)
class StoredClass(ClassRaster):
    """One class of a prediction, with its probability and the card's extra maps."""

    store: Store

    @classmethod
    def from_store(cls, store: Store, number: int) -> StoredClass:
        return cls(str(store.folder), store.plan.grid, (number,), store=store)

    def blocks(self) -> list[Window]:
        return self.store.plan.window.split(BLOCK_SIDE, BLOCK_SIDE)

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """Pixels that are not valid have the class NO_DATA."""
        card = self.store.plan.card
        (number,) = self.wanted or ()
        planes = self.store.read(window)
        classes = planes[0]
        # The classes take the place of the first class's probability, so that one has to be worked out.
        confidence = self.store.probabilities(planes)[0] if number == 0 else planes[number]
        extras = dict(zip(card.extras, planes[len(card.classes) :], strict=True))
        return classes, classes != NO_DATA, {CONFIDENCE: confidence, **extras}


def mean_confidence(tallies: pd.DataFrame) -> np.ndarray:
    """Each object's mean probability, from 0 to 1."""
    return (tallies[CONFIDENCE] / tallies["pixels"] / MAX_PROBABILITY).to_numpy().round(3)
