"""One raster file: its values and valid pixels, on any grid."""

import math
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_

import cv2
import numpy as np
from affine import Affine
from rasterio.enums import MaskFlags, Resampling
from rasterio.io import DatasetReader

from .files import open_raster
from .grid import Grid, same_crs
from .resample import Axis, resampled
from .window import Window

CHUNK_PIXELS = 2**21  # Source pixels decoded at a time.
COLLAR = np.ones((5, 5), np.uint8)  # Plain black or white is imagery unless a patch is at least this large.
FRINGE = 5  # Pixels beside a collar that lossy compression stains.


def jpeg_noise(dataset: DatasetReader) -> int:
    """How far lossy compression moves a plain colour."""
    lossy = str(dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")) + dataset.driver
    return 6 if dataset.dtypes[0] == "uint8" and ("JPEG" in lossy or "WEBP" in lossy) else 0


@dataclass(frozen=True)
class RasterSource:
    path: str
    grid: Grid
    bands: dict[str, int]  # Band numbers by role.
    dtype: str
    alpha: int | None = None
    nodata: tuple[float, ...] = ()
    collars: tuple[float, ...] = ()  # Plain colours that stand for empty ground.
    overviews: tuple[int, ...] = ()  # Their factors.
    fill: dict[int, float] = field(default_factory=dict)  # By band number: a collar of any other colour.

    def read(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The bands in float32, 0 where not valid, and the valid mask. Nothing beyond the file is valid.

        A pixel's value does not depend on the window that it is read in.
        """
        with open_raster(self.path, self.overview(grid)) as dataset:
            shrink = Affine.scale(self.grid.width / dataset.width, self.grid.height / dataset.height)
            own = self.grid.transform @ shrink
            to_own = ~own @ grid.transform
            skew = max(abs(to_own.b) * grid.height, abs(to_own.d) * grid.width)
            if not same_crs(self.grid.crs, grid.crs) or skew > 0.01 or min(to_own.a, to_own.e) < 0:
                return self._warped(dataset, own, grid.cropped(window))

            values, valid = (
                np.zeros((len(self.bands), *window.shape), np.float32),
                np.zeros(window.shape, bool),
            )
            columns = Axis.of(window.left, window.right, to_own.a, to_own.c, dataset.width)
            step = math.ceil(CHUNK_PIXELS / (window.shape[1] * to_own.a * to_own.e))
            for part in window.split(step, window.shape[1]):
                rows = Axis.of(part.top, part.bottom, to_own.e, to_own.f, dataset.height)
                needed = Window(columns.start, rows.start, columns.stop, rows.stop)
                if all(needed.shape) and (pixels := self.decode(dataset, needed))[1].any():
                    at = part.within(window)[0]
                    values[:, at], valid[at] = resampled(*pixels, rows, columns)
            return values, valid

    def overview(self, grid: Grid) -> int | None:
        """The coarsest overview that leaves some averaging to us: many are made by nearest neighbour."""
        ratio = min(np.divide(grid.pixel_size, self.grid.pixel_size))
        return max((level for level, factor in enumerate(self.overviews) if factor * 1.5 <= ratio), default=None)

    def decode(self, dataset: DatasetReader, window: Window, alone: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The file's own pixels in a window of it, 0 where not valid, and the valid mask.

        A collar is judged with the pixels around the window, unless it is to be read `alone`.
        """
        noise = jpeg_noise(dataset)
        margin = 0 if alone else len(COLLAR) - 1 + FRINGE * bool(noise)
        wider = window.grown(margin).clipped(Window(0, 0, dataset.width, dataset.height))
        numbers = list(self.bands.values())
        values = dataset.read([*numbers, self.alpha] if self.alpha else numbers, window=wider.gdal)
        values, valid = values[: len(numbers)], values[-1] > 0 if self.alpha else np.ones(wider.shape, bool)
        if dataset.mask_flag_enums[numbers[0] - 1] == [MaskFlags.per_dataset]:
            valid &= dataset.read_masks(numbers[0], window=wider.gdal) > 0
        if 0 in self.collars and not values.any():  # As most of a sparse mosaic is.
            valid[:] = False
        if valid.any():
            valid &= ~self._empty(values, valid, noise)

        rows, columns = window.within(wider)
        values, valid = values[:, rows, columns], valid[rows, columns]
        scales, offsets = (
            np.array(v, np.float32)[np.subtract(numbers, 1), None, None] for v in (dataset.scales, dataset.offsets)
        )
        with np.errstate(over="ignore"):  # No-data values lie at the ends of the range.
            if (scales != 1).any() or offsets.any():
                values = values * scales + offsets
        if valid.all():
            return values, valid
        return np.where(valid, values, 0) if values.dtype.kind == "f" else values * valid, valid

    def _empty(self, values: np.ndarray, valid: np.ndarray, noise: int) -> np.ndarray:
        empty = ~np.isfinite(values).all(0) if values.dtype.kind == "f" else np.zeros(valid.shape, bool)
        for nodata in self.nodata:
            # One band of a real pixel may be saturated or black, but never -10000.
            marked = values == nodata
            empty |= marked.all(0) if values.dtype.kind == "u" or nodata == 0 else marked.any(0)
        colours = [[int(colour)] * len(values) for colour in self.collars]
        colours += [[int(self.fill[band]) for band in self.bands.values()]] if self.fill else []
        for colour in colours:

            def near(band: int, colour: list[int] = colour) -> np.ndarray:
                plane, level = values[band], colour[band]
                return (plane >= level - noise) & (plane <= level + noise) if noise else plane == level

            # One band rules out most imagery.
            if (plain := near(0) & valid).any() and (
                plain := reduce(and_, map(near, range(1, len(values))), plain)
            ).any():
                patches = cv2.morphologyEx(plain.view(np.uint8), cv2.MORPH_OPEN, COLLAR)
                fringe = np.ones((2 * FRINGE + 1,) * 2, np.uint8)
                empty |= (cv2.dilate(patches, fringe) if noise else patches).view(bool)
        return empty

    def _warped(self, dataset: DatasetReader, own: Affine, target: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The slow way, for a file that is turned or in another CRS."""
        stored = replace(self.grid, transform=own, width=dataset.width, height=dataset.height)
        needed, values = stored.under(target), np.zeros((len(self.bands), 0, 0), np.float32)
        if all(needed.shape):
            values, valid = self.decode(dataset, needed)
            values = np.where(valid, values, np.nan).astype(np.float32)
        warped = stored.cropped(needed).warped(values, target, np.nan, Resampling.bilinear)
        return np.nan_to_num(warped), ~np.isnan(warped[0])
