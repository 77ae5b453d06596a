"""Heights above the ground: from a canopy height model, or a surface model with or without a terrain model."""

import logging
import re
from dataclasses import dataclass, replace

import numpy as np

from ....errors import InputError, Mention
from ....options import File
from . import survey, terrain
from .datum import ground_level
from .files import nodata_values, open_raster, portable_path
from .georeferencing import crs_of
from .grid import Grid, parse_crs
from .source import RasterSource
from .virtual import assemble
from .window import Window

log = logging.getLogger(__name__)
UNITS = {
    r"m|met(er|re)s?": 1.0,
    r"dm|decimet(er|re)s?": 0.1,
    r"cm|centimet(er|re)s?": 0.01,
    r"mm|millimet(er|re)s?": 0.001,
    r"(international )?(ft|foot|feet)": 0.3048,
    r"(us\W?(survey)?\W?(ft|foot|feet))|(ft|foot|feet)\W?us": 1200 / 3937,
    r"in|inch(es)?": 0.0254,
}


@dataclass(frozen=True)
class HeightModel:
    """One height model."""

    source: RasterSource
    unit: float  # In metres.

    @classmethod
    def open(cls, path: File, pixel_size: float | None, mosaic: Grid) -> HeightModel:
        first, *others = assemble([str(path)])
        with open_raster(first) as dataset:
            if others:
                raise InputError(f"{path} holds more than the tiles of one height model; give that alone.")
            if dataset.count > 2:
                raise InputError(f"{path} has {dataset.count} bands; a height model has one.")
            grid = Grid.of(dataset, None if crs_of(dataset) else mosaic.crs, None if mosaic.crs else pixel_size)
            unstated = tuple(value for value in survey.collars(dataset, [1]) if value < 0)
            details = (
                2 if dataset.count == 2 else None,
                nodata_values(dataset) + unstated,
                (),
                survey.overviews(dataset),
            )
            source, unit = (
                RasterSource(portable_path(first), grid, {"height": 1}, dataset.dtypes[0], *details),
                dataset.units[0],
            )
        if not mosaic.overlaps(grid):
            raise InputError(f"{path} does not overlap the mosaic; give a height model of the same ground.")
        # A project in feet has its heights in feet too, unless the file says otherwise.
        system = parse_crs(grid.crs)
        flat = not system or (system.is_geographic and len(system.axis_info) < 3)
        implied = system.axis_info[-1].unit_conversion_factor if system and not flat else 1.0
        spelled = (unit or "").strip().lower().replace("_", " ")
        metres = next((size for pattern, size in UNITS.items() if re.fullmatch(pattern, spelled)), implied)
        if metres != 1:
            log.info("%s: heights are in units of %.4g m.", path, metres)
        return cls(source, metres)

    def read(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        (values,), known = self.source.read(grid, window)
        return values * np.float32(self.unit), known


@dataclass(frozen=True)
class Heights:
    chm: HeightModel | None
    dsm: HeightModel | None
    dtm: HeightModel | None
    ground_m: float = 0.0  # What they give for open ground.

    @classmethod
    def open(
        cls,
        grid: Grid,
        chm: File | None = None,
        dsm: File | None = None,
        dtm: File | None = None,
        pixel_cm: float | None = None,
    ) -> Heights | None:
        """None if no model is given. `grid` is the mosaic's."""
        if (dtm and not dsm) or (chm and dsm):
            raise InputError(
                t"Heights need either {Mention('chm')}, or {Mention('dsm')} with or without {Mention('dtm')}."
            )
        if not (chm or dsm):
            return None
        models = [HeightModel.open(path, pixel_cm, grid) if path else None for path in (chm, dsm, dtm)]
        heights = cls(models[0], models[1], models[2])
        files = " less ".join(str(path) for path in (chm, dsm, dtm) if path)
        estimated = dsm and not dtm  # Then the ground is at zero by the way it is found.
        return replace(
            heights, ground_m=ground_level(heights._above_terrain, grid, files, at_zero=bool(estimated))
        )

    def read(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Metres above the ground, and where they are known."""
        height, known = self._above_terrain(grid, window)
        return np.maximum(height - np.float32(self.ground_m), 0) * known, known

    def _above_terrain(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        surface = self.chm or self.dsm
        assert surface
        height, known = surface.read(grid, window)
        if self.dsm:
            ground, found = self.dtm.read(grid, window) if self.dtm else terrain.under(surface.read, grid, window)
            height, known = height - ground, known & found
        return height, known
