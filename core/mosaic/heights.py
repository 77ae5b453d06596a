"""Heights above the ground, from a canopy height model or from surface and terrain models."""

from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.warp import transform_geom

from ...errors import InputError
from ...jobs import TreesJob
from ...options import File
from ..blocks import Window
from .files import no_data, opened
from .grid import Grid, transformed
from .source import Source


@dataclass(frozen=True)
class Heights:
    surface: Source
    terrain: Source | None = None

    @classmethod
    def open(cls, job: TreesJob, grid: Grid) -> "Heights | None":
        if bool(job.dsm) != bool(job.dtm) or (job.chm and job.dsm):
            raise InputError("Heights need either --chm, or both --dsm and --dtm.")
        sources = [_source(path, job, grid) for path in (job.chm, job.dsm, job.dtm) if path]
        return cls(*sources) if sources else None

    def read(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Metres above the ground, and where they are known."""
        (height,), known = self.surface.read(grid, window)
        if self.terrain:
            (ground,), ground_known = self.terrain.read(grid, window)
            height, known = height - ground, known & ground_known
        return np.maximum(height, 0) * known, known


def _source(path: File, job: TreesJob, mosaic: Grid) -> Source:
    with opened(str(path)) as dataset:
        if dataset.count > 2:
            raise InputError(f"{path} has {dataset.count} bands; a height model has one, in metres.")
        grid = Grid.of(dataset, None if dataset.crs else mosaic.crs, None if mosaic.crs else job.pixel_size)
        alpha = 2 if dataset.count == 2 else None
        source = Source(str(path), grid, {"height": 1}, dataset.dtypes[0], alpha, no_data(dataset))
    own, flight = (transformed(shapely.box(*g.window), g.transform) for g in (grid, mosaic))
    if grid.crs and mosaic.crs:
        own = shapely.geometry.shape(transform_geom(grid.crs, mosaic.crs, own))
    if not own.intersects(flight):
        raise InputError(f"{path} does not overlap the mosaic; give a height model of the same ground.")
    return source
