"""A class raster on disk, read in blocks."""

from dataclasses import dataclass

import numpy as np
from rasterio.enums import MaskFlags

from ...errors import InputError
from ..blocks import Window
from ..mosaic.files import opened
from ..mosaic.grid import Grid
from ..prediction.stitch import NO_DATA

BLOCK = 1536


@dataclass(frozen=True)
class ClassRaster:
    path: str
    grid: Grid
    wanted: tuple[int, ...] | None = None  # None is every class but 0.
    maps: tuple[str, ...] = ()  # What the bands after the first hold.
    nodata: tuple[float, ...] = (NO_DATA,)

    def blocks(self) -> list[Window]:
        return self.grid.window.split(BLOCK, BLOCK)

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """Classes, valid pixels and the other maps. The window may reach beyond the raster."""
        inside = window.clipped(self.grid.window)
        with opened(self.path) as dataset:
            values = dataset.read(window=inside.gdal)
            valid = np.logical_and.reduce([np.isfinite(values[0]), *(values[0] != n for n in self.nodata)])
            if MaskFlags.per_dataset in dataset.mask_flag_enums[0]:
                valid &= dataset.read_masks(1, window=inside.gdal) > 0
        classes = np.where(valid, values[0], 0)
        if classes.dtype.kind == "f":
            if (classes % 1).any():
                raise InputError(f"{self.path} holds fractions, not classes; threshold or reclassify it first.")
            classes = classes.astype(np.int64)
        left, top, right, bottom = np.abs(np.subtract(window, inside))
        classes, valid, *maps = (np.pad(a, ((top, bottom), (left, right))) for a in (classes, valid, *values[1:]))
        return classes, valid, dict(zip(self.maps, maps, strict=False))

    def selected(self, classes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        return valid & (classes != 0 if self.wanted is None else np.isin(classes, self.wanted, kind="sort"))
