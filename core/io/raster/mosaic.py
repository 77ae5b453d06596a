"""A flight's files as one set of named bands."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....errors import InputError
from . import roles, survey
from .bands import BandFile, assign_roles
from .files import display_name, nodata_values, open_raster, portable_path
from .grid import Grid
from .radiometry import BANDS, typical_level
from .source import RasterSource
from .virtual import assemble
from .window import Window

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mosaic:
    sources: tuple[RasterSource, ...]
    grid: Grid  # The first file's.
    in_strips: bool = False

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
        files = [BandFile.open(path) for path in assemble(list(paths))]
        sources = []
        for file, own in zip(files, assign_roles(files, band_roles, sensor), strict=True):
            if bands := {role: band for band, role in enumerate(own, 1) if role in BANDS}:
                alpha = own.index(roles.ALPHA) + 1 if roles.ALPHA in own else None
                sources.append(_source(file.path, bands, alpha, crs, pixel_cm, nodata))
        if apart := [display_name(source.path) for source in sources if not sources[0].grid.overlaps(source.grid)]:
            raise InputError(
                f"{apart[0]} does not overlap {display_name(sources[0].path)}; give the bands of one flight."
            )
        with open_raster(sources[0].path) as dataset:
            return cls(tuple(sources), sources[0].grid, survey.in_strips(dataset))

    @property
    def bands(self) -> list[str]:
        return [role for source in self.sources for role in source.bands]

    def only(self, wanted: Sequence[str]) -> Mosaic:
        """The same mosaic with just these bands, which must be comparable with each other."""
        narrowed = [replace(s, bands={r: b for r, b in s.bands.items() if r in wanted}) for s in self.sources]
        sources = tuple(source for source in narrowed if source.bands)
        types = {source.dtype: display_name(source.path) for source in sources}
        if len(types) > 1:
            listed = " and ".join(f"{path} is {dtype}" for dtype, path in types.items())
            raise InputError(f"The bands are on different scales: {listed}; give files from one export.")
        return replace(self, sources=sources)

    def read(self, grid: Grid, window: Window) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Raw values by role, and the pixels that are valid in every file."""
        bands: dict[str, np.ndarray] = {}
        valid = np.ones(window.shape, bool)
        for source in self.sources:
            values, known = source.read(grid, window)
            bands.update(zip(source.bands, values, strict=True))
            valid &= known
        return bands, valid

    def typical_level(self, grid: Grid) -> float:
        """The typical value over all bands and the whole flight; 0 if it is all empty."""
        samples = [band for source in self.sources for band in survey.valid_sample(source, grid)]
        return float(np.mean([typical_level(band) if band.size else 0 for band in samples]))


def _source(
    path: str,
    bands: dict[str, int],
    alpha: int | None,
    crs: str | None,
    pixel_cm: float | None,
    nodata: float | None,
) -> RasterSource:
    with open_raster(path) as dataset:
        grid = Grid.of(dataset, crs, pixel_cm)
        empty = nodata_values(dataset, nodata), survey.collars(dataset, list(bands.values()))
        source = RasterSource(
            portable_path(path), grid, bands, dataset.dtypes[0], alpha, *empty, survey.overviews(dataset)
        )
        source = replace(source, fill=survey.fill_colour(dataset, list(bands.values()), source.collars))
    taken = ", ".join(f"{band} {role}" for role, band in [*bands.items(), (roles.ALPHA, alpha)] if band)
    log.info(
        "%s: %d x %d pixels of %.3g cm; bands %s.",
        display_name(path),
        grid.width,
        grid.height,
        grid.pixel_cm,
        taken,
    )
    return source
