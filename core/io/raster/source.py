"""One raster file: its values and valid pixels, on any grid."""

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np
from affine import Affine
from rasterio.enums import MaskFlags, Resampling
from rasterio.io import DatasetReader

from .collar import collar_context, jpeg_noise, mask_collar
from .files import blame_for_errors, open_raster
from .grid import Grid, is_same_crs
from .registration import Shift
from .resample import resample, weigh_axis
from .window import Window, full_window

NO_SHIFT = (0.0, 0.0)
CHUNK_PIXELS = 2**21  # Source pixels that are decoded at a time.
MAX_SKEW_PIXELS = 0.01  # Two grids are parallel if their axes drift apart by no more than this over the whole.
MIN_SHRINKING = 1.5  # An overview must leave us this much to average, since many are made by nearest neighbour.


@dataclass(frozen=True)
class RasterSource:
    """A file, with all that was found out about it. It holds no handle, so any thread or process can read it."""

    path: str
    grid: Grid
    bands: dict[str, int]  # Band numbers by role.
    dtype: str
    alpha: int | None = None  # A band number.
    nodata: tuple[float, ...] = ()
    collar_levels: tuple[float, ...] = ()  # Values that mean empty ground when all bands have them.
    collar_colour: dict[int, float] = field(default_factory=dict)  # By band number: a collar of any other colour.
    overviews: tuple[int, ...] = ()  # Their factors.
    # By role: how far across and down a band lies from its true place, in the file's pixels. Reading undoes it.
    shifts: dict[str, Shift] = field(default_factory=dict)

    def read(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The values in a window of any grid, as (bands, rows, columns) in float32, and the valid mask.

        Values are 0 where they are not valid, and nothing beyond the file is valid. On a grid that is parallel to
        the file's, a pixel's value does not depend on the window that it is read in.
        """
        with self.open_for(grid) as dataset:
            return self.read_from(dataset, grid, window)

    def open_for(self, grid: Grid) -> AbstractContextManager[DatasetReader]:
        """The file, or the overview of it that suits `grid`."""
        return open_raster(self.path, self.choose_overview(grid))

    def read_from(self, dataset: DatasetReader, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """As `read`, from the dataset that `open_for` gave."""
        indices_by_shift: dict[Shift, list[int]] = {}
        for index, role in enumerate(self.bands):
            indices_by_shift.setdefault(self.shifts.get(role, NO_SHIFT), []).append(index)
        with blame_for_errors(self.path):  # Other files may be open too.
            parts = [self._read_shifted(dataset, grid, window, *group) for group in indices_by_shift.items()]
        if len(parts) == 1:
            return parts[0]

        valid = np.logical_and.reduce([part_valid for _, part_valid in parts])
        values = np.empty((len(self.bands), *window.shape), np.float32)
        for indices, (part_values, _) in zip(indices_by_shift.values(), parts, strict=True):
            values[indices] = part_values * valid
        return values, valid

    def choose_overview(self, grid: Grid) -> int | None:
        """The level of the coarsest overview that is fine enough for `grid`. None is the full resolution."""
        shrinking = min(np.divide(grid.pixel_size, self.grid.pixel_size))
        levels = [level for level, factor in enumerate(self.overviews) if factor * MIN_SHRINKING <= shrinking]
        return max(levels, default=None)

    def decode(
        self, dataset: DatasetReader, window: Window, with_context: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The stored pixels in a window of `dataset`, 0 where they are not valid, and the valid mask.

        Without the context around the window, fewer blocks are decoded, but a collar's edge is less exact.
        """
        noise = jpeg_noise(dataset)
        margin = collar_context(noise) if with_context else 0
        padded = window.grow(margin).clip(full_window(dataset))
        values, valid = self._read_with_mask(dataset, padded)
        if 0 in self.collar_levels and not values.any():  # Most of a sparse mosaic is all black.
            valid[:] = False
        if valid.any():
            valid &= ~self._mask_empty_ground(values, valid, noise)

        rows, columns = window.slices_in(padded)
        valid = valid[rows, columns]
        values = self._apply_scales(dataset, values[:, rows, columns])
        if valid.all():
            return values, valid
        if values.dtype.kind == "f":  # A product would keep NaN.
            return np.where(valid, values, 0), valid
        return values * valid, valid

    def _stored_grid(self, dataset: DatasetReader) -> Grid:
        """The grid of the pixels in `dataset`, which is the file or one of its overviews."""
        scale = Affine.scale(self.grid.width / dataset.width, self.grid.height / dataset.height)
        return replace(
            self.grid,
            transform=self.grid.transform @ scale,
            width=dataset.width,
            height=dataset.height,
            to_metres=self.grid.to_metres @ scale,
        )

    def _read_shifted(
        self, dataset: DatasetReader, grid: Grid, window: Window, shift: Shift, indices: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Some of the bands, which share a shift. All are decoded, since it takes all to tell empty ground."""
        stored = self._stored_grid(dataset)
        across = shift[0] * dataset.width / self.grid.width
        down = shift[1] * dataset.height / self.grid.height
        to_stored = Affine.translation(across, down) @ ~stored.transform @ grid.transform
        skew = max(abs(to_stored.b) * grid.height, abs(to_stored.d) * grid.width)
        is_flipped = min(to_stored.a, to_stored.e) < 0
        if not is_same_crs(self.grid.crs, grid.crs) or skew > MAX_SKEW_PIXELS or is_flipped:
            moved_back = replace(stored, transform=stored.transform @ Affine.translation(-across, -down))
            values, valid = self._read_warped(dataset, moved_back, grid.crop(window))
            return values[indices], valid
        return self._read_resampled(dataset, to_stored, window, indices)

    def _read_resampled(
        self, dataset: DatasetReader, to_stored: Affine, window: Window, indices: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The fast way, for a parallel grid. It goes a few rows at a time, since the file may be far finer."""
        values = np.zeros((len(indices), *window.shape), np.float32)
        valid = np.zeros(window.shape, bool)
        _, width = window.shape
        stored_pixels_per_row = width * to_stored.a * to_stored.e
        chunk_height = math.ceil(CHUNK_PIXELS / stored_pixels_per_row)

        columns = weigh_axis(window.columns, scale=to_stored.a, offset=to_stored.c, source_size=dataset.width)
        for chunk in window.split(chunk_height, width):
            rows = weigh_axis(chunk.rows, scale=to_stored.e, offset=to_stored.f, source_size=dataset.height)
            needed = Window(columns.start, rows.start, columns.stop, rows.stop)
            if needed.is_empty:
                continue
            stored_values, stored_valid = self.decode(dataset, needed)
            if stored_valid.any():
                if len(indices) < len(self.bands):
                    stored_values = stored_values[indices]
                own_rows, _ = chunk.slices_in(window)
                values[:, own_rows], valid[own_rows] = resample(stored_values, stored_valid, rows, columns)
        return values, valid

    def _read_warped(self, dataset: DatasetReader, stored: Grid, target: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The slow way, through GDAL's warper, for a file that is rotated, flipped or in another CRS."""
        needed = stored.window_covering(target)
        if needed.is_empty:
            values = np.zeros((len(self.bands), 0, 0), np.float32)
        else:
            values, valid = self.decode(dataset, needed)
            values = np.where(valid, values, np.nan).astype(np.float32)
        warped = stored.crop(needed).warp(values, target, np.nan, Resampling.bilinear)
        return np.nan_to_num(warped), ~np.isnan(warped[0])

    def _read_with_mask(self, dataset: DatasetReader, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The raw values, and the pixels that the file's alpha band and its mask leave visible."""
        numbers = list(self.bands.values())
        if self.alpha:
            with_alpha = dataset.read([*numbers, self.alpha], window=window.as_rasterio)
            values = with_alpha[:-1]
            valid = with_alpha[-1] > 0
        else:
            values = dataset.read(numbers, window=window.as_rasterio)
            valid = np.ones(window.shape, bool)
        if dataset.mask_flag_enums[numbers[0] - 1] == [MaskFlags.per_dataset]:
            valid &= dataset.read_masks(numbers[0], window=window.as_rasterio) > 0
        return values, valid

    def _mask_empty_ground(self, values: np.ndarray, valid: np.ndarray, noise: int) -> np.ndarray:
        """The pixels that are not finite, that have a NoData value, or that belong to a collar."""
        is_float = values.dtype.kind == "f"
        empty = ~np.isfinite(values).all(axis=0) if is_float else np.zeros(valid.shape, bool)
        for nodata in self.nodata:
            # One band of a real pixel may be saturated or black, but never -10000.
            may_be_real = values.dtype.kind == "u" or nodata == 0
            is_nodata = values == nodata
            empty |= is_nodata.all(axis=0) if may_be_real else is_nodata.any(axis=0)

        colours = [[int(level)] * len(values) for level in self.collar_levels]
        if self.collar_colour:
            colours.append([int(self.collar_colour[band]) for band in self.bands.values()])
        for colour in colours:
            collar = mask_collar(values, valid, colour, noise)
            if collar is not None:
                empty |= collar
        return empty

    def _apply_scales(self, dataset: DatasetReader, values: np.ndarray) -> np.ndarray:
        """From stored numbers to what they stand for, by the scale and the offset that each band may state."""
        indices = [number - 1 for number in self.bands.values()]
        scales = np.array(dataset.scales, np.float32)[indices, None, None]
        offsets = np.array(dataset.offsets, np.float32)[indices, None, None]
        if (scales == 1).all() and not offsets.any():
            return values
        with np.errstate(over="ignore"):  # NoData values lie at the ends of the range.
            return values * scales + offsets
