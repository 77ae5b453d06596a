"""Heights above the ground: from a canopy height model, or a surface model with or without a terrain model."""

import logging
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...jobs import MeasureJob, TreesJob
from ...options import File
from ..blocks import Window
from . import survey, terrain
from .files import anywhere, no_data, opened
from .grid import Grid, parsed
from .source import Source

log = logging.getLogger(__name__)
UNITS = {"m": 1.0, "me": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "fo": 0.3048, "fe": 0.3048, "us": 0.3048006}


@dataclass(frozen=True)
class Relief:
    """One height model."""

    source: Source
    unit: float  # In metres.

    @classmethod
    def open(cls, path: File, pixel_size: float | None, mosaic: Grid) -> Relief:
        with opened(str(path)) as dataset:
            if dataset.count > 2:
                raise InputError(f"{path} has {dataset.count} bands; a height model has one.")
            grid = Grid.of(dataset, None if dataset.crs else mosaic.crs, None if mosaic.crs else pixel_size)
            unstated = tuple(value for value in survey.collars(dataset, [1]) if value < 0)
            details = 2 if dataset.count == 2 else None, no_data(dataset) + unstated, (), survey.overviews(dataset)
            source, unit = (
                Source(anywhere(path), grid, {"height": 1}, dataset.dtypes[0], *details),
                dataset.units[0],
            )
        if not mosaic.overlaps(grid):
            raise InputError(f"{path} does not overlap the mosaic; give a height model of the same ground.")
        # A project in feet has its heights in feet too, unless the file says otherwise.
        system = parsed(grid.crs)
        flat = not system or (system.is_geographic and len(system.axis_info) < 3)
        implied = system.axis_info[-1].unit_conversion_factor if system and not flat else 1.0
        if (metres := UNITS.get((unit or "").lower()[:2], implied)) != 1:
            log.info("%s: heights are in units of %.4g m.", path, metres)
        return cls(source, metres)

    def read(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        (values,), known = self.source.read(grid, window)
        return values * np.float32(self.unit), known


@dataclass(frozen=True)
class Heights:
    chm: Relief | None
    dsm: Relief | None
    dtm: Relief | None

    @classmethod
    def open(cls, job: TreesJob | MeasureJob, grid: Grid) -> Heights | None:
        if (job.dtm and not job.dsm) or (job.chm and job.dsm):
            raise InputError("Heights need either --chm, or --dsm with or without --dtm.")
        models = [
            Relief.open(path, job.pixel_size, grid) if path else None for path in (job.chm, job.dsm, job.dtm)
        ]
        return cls(*models) if any(models) else None

    def read(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Metres above the ground, and where they are known."""
        surface = self.chm or self.dsm
        assert surface
        height, known = surface.read(grid, window)
        if self.dsm:
            ground, found = self.dtm.read(grid, window) if self.dtm else terrain.under(surface.read, grid, window)
            height, known = height - ground, known & found
        return np.maximum(height, 0) * known, known
