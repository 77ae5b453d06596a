"""A flight's files as one set of named bands."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from ....errors import InputError
from .bands import BandFile, assign_roles
from .calibration import Calibration, calibrate_camera
from .collar import find_collar_colour, find_collar_levels
from .files import display_name, nodata_values, open_raster, portable_path
from .grid import Grid
from .patches import Patch, Read, collect_patches
from .radiometry import BANDS, typical_level
from .registration import Shift, measure_shifts
from .roles import ALPHA, Roles, has_spectral_band
from .sampling import is_in_strips
from .source import NO_SHIFT, RasterSource
from .survey import find_usable_overviews, sample_valid_pixels
from .virtual import assemble_tiles
from .window import Window

log = logging.getLogger(__name__)

EMPTY_WARNING = "The mosaic has no valid pixels."


@dataclass(frozen=True)
class Mosaic:
    """An orthomosaic. Its bands may be in several files, each on a grid of its own."""

    sources: tuple[RasterSource, ...]
    grid: Grid  # The first file's.
    in_strips: bool = False  # Whether that file is stored in blocks of its full width.
    calibration: Calibration | None = None  # If set, reading gives calibrated values instead of raw ones.

    @classmethod
    def open(
        cls,
        paths: Sequence[str],
        *,
        band_roles: str | Sequence[str] | None = None,
        sensor: str = "auto",
        crs: str | None = None,
        pixel_cm: float | None = None,
        nodata: float | None = None,
    ) -> Mosaic:
        """The keywords are what the user says of the files, where those do not say it themselves."""
        files = [BandFile.open(path) for path in assemble_tiles(paths)]
        assigned = assign_roles(files, band_roles, sensor)
        sources = tuple(
            _open_source(file.path, roles, crs, pixel_cm, nodata)
            for file, roles in zip(files, assigned, strict=True)
            if has_spectral_band(roles)
        )
        first = sources[0]
        for source in sources:
            if not first.grid.overlaps(source.grid):
                raise InputError(
                    f"{display_name(source.path)} does not overlap {display_name(first.path)}; "
                    "give the bands of one flight."
                )
        with open_raster(first.path) as dataset:
            return cls(sources, first.grid, is_in_strips(dataset))

    @property
    def bands(self) -> list[str]:
        """Their roles, in file order."""
        return [role for source in self.sources for role in source.bands]

    def select_bands(self, wanted: Sequence[str]) -> Mosaic:
        """The same mosaic with just these bands. They must have one data type, so that their values compare."""
        sources = []
        for source in self.sources:
            bands = {role: number for role, number in source.bands.items() if role in wanted}
            if bands:
                sources.append(replace(source, bands=bands))
        file_by_dtype = {source.dtype: display_name(source.path) for source in sources}
        if len(file_by_dtype) > 1:
            listing = " and ".join(f"{file} is {dtype}" for dtype, file in file_by_dtype.items())
            raise InputError(f"The bands are on different scales: {listing}; give files from one export.")
        return replace(self, sources=tuple(sources))

    def read(self, grid: Grid, window: Window) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Values in float32 by role, and the mask of the pixels that are valid in every file."""
        with self._open_reader(grid) as read:
            return read(window)

    def sample_patches(self, grid: Grid) -> list[Patch]:
        """A bounded, repeatable sample of patches from all over the valid ground; none if it is all empty."""
        with self._open_reader(grid) as read:
            return collect_patches(read, grid.window, self.in_strips)

    def register_bands(self, grid: Grid, patches: Sequence[Patch] | None = None) -> Mosaic:
        """The mosaic with its bands in register on any grid. If they already are, it is this very object.

        `patches` is the result of `sample_patches(grid)`, if the caller has it.
        """
        if patches is None:
            patches = self.sample_patches(grid)
        coarsest_cm = max(source.grid.pixel_cm for source in self.sources)
        shifts = measure_shifts(patches, enlargement=coarsest_cm / grid.pixel_cm)
        if not shifts:
            return self
        listing = ", ".join(f"{role} by {math.hypot(*shifts[role]) * grid.pixel_cm:.2g} cm" for role in shifts)
        log.info("The bands are out of register; moving %s.", listing)
        return replace(self, sources=tuple(_add_shifts(source, shifts, grid) for source in self.sources))

    def calibrate_bands(self, grid: Grid, roles: Sequence[str]) -> Mosaic:
        """The mosaic with just these bands, in register and calibrated on its soil."""
        patches = self.sample_patches(grid)
        if not patches:
            log.warning(EMPTY_WARNING)
        registered = self.register_bands(grid, patches)
        if registered is not self:
            patches = registered.sample_patches(grid)
        pixels = [np.stack([bands[role][valid] for role in roles]) for bands, valid in patches]
        return replace(registered.select_bands(roles), calibration=calibrate_camera(pixels, roles))

    def measure_level(self, grid: Grid) -> float:
        """The typical value over all bands and the whole flight; 0 if it is all empty."""
        samples = [band for source in self.sources for band in sample_valid_pixels(source, grid)]
        level = float(np.mean([typical_level(band) if band.size else 0 for band in samples]))
        if not level:
            log.warning(EMPTY_WARNING)
        return level

    @contextmanager
    def _open_reader(self, grid: Grid) -> Iterator[Read]:
        """A function that reads windows of `grid`. The files stay open, since opening can be slow."""
        with ExitStack() as stack:
            datasets = [stack.enter_context(source.open_for(grid)) for source in self.sources]

            def read(window: Window) -> tuple[dict[str, np.ndarray], np.ndarray]:
                bands: dict[str, np.ndarray] = {}
                valid = np.ones(window.shape, bool)
                for source, dataset in zip(self.sources, datasets, strict=True):
                    values, source_valid = source.read_from(dataset, grid, window)
                    bands.update(zip(source.bands, values, strict=True))
                    valid &= source_valid
                return (self.calibration.apply(bands) if self.calibration else bands), valid

            yield read


def _add_shifts(source: RasterSource, shifts: dict[str, Shift], grid: Grid) -> RasterSource:
    """The source with the shifts of its own bands, which are given in pixels of `grid`."""
    # Interpolation blurs a band, which changes a weed map more than being half a pixel off does. So a file that
    # needs no resampling is moved by whole pixels.
    decimals = 0 if np.allclose(source.grid.pixel_size, grid.pixel_size) else 1
    totals = dict(source.shifts)
    for role in source.bands:
        if role in shifts:
            exact = grid.convert_step(shifts[role], source.grid) + totals.get(role, NO_SHIFT)
            across, down = exact.round(decimals).tolist()
            totals[role] = across, down
    return replace(source, shifts=totals)


def _open_source(
    path: str, roles: Roles, crs: str | None, pixel_cm: float | None, nodata: float | None
) -> RasterSource:
    bands = {role: number for number, role in enumerate(roles, 1) if role in BANDS}
    numbers = list(bands.values())
    with open_raster(path) as dataset:
        grid = Grid.from_dataset(dataset, crs, pixel_cm)
        collar_levels = find_collar_levels(dataset, numbers)
        source = RasterSource(
            portable_path(path),
            grid,
            bands,
            dtype=dataset.dtypes[0],
            alpha=roles.index(ALPHA) + 1 if ALPHA in roles else None,
            nodata=nodata_values(dataset, nodata),
            collar_levels=collar_levels,
            collar_colour=find_collar_colour(dataset, numbers, collar_levels),
            overviews=find_usable_overviews(dataset),
        )

    listing = [f"{number} {role}" for role, number in bands.items()]
    if source.alpha:
        listing.append(f"{source.alpha} {ALPHA}")
    size = f"{grid.width} x {grid.height} pixels of {grid.pixel_cm:.3g} cm"
    log.info("%s: %s; bands %s.", display_name(path), size, ", ".join(listing))
    return source
