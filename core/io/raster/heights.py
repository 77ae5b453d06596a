"""Heights above the ground.

They come from a canopy height model (CHM), or from a surface model (DSM) less a terrain model (DTM). With no
terrain model, the terrain is estimated from the surface.
"""

import logging
import re
from dataclasses import dataclass, replace

import numpy as np

from ....errors import InputError, Mention
from ....options import File
from .collar import find_collar_levels
from .datum import find_ground_level
from .files import nodata_values, open_raster, portable_path
from .georeferencing import read_crs
from .grid import Grid, parse_crs
from .source import RasterSource
from .survey import find_usable_overviews
from .terrain import estimate_terrain
from .virtual import assemble_tiles
from .window import Window

log = logging.getLogger(__name__)
# The size of each unit in metres, by a pattern for the ways to spell it.
UNITS_M = {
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
    """One raster of heights: a CHM, a DSM or a DTM."""

    source: RasterSource
    unit_m: float

    @classmethod
    def open(cls, path: File, mosaic_grid: Grid, pixel_cm: float | None) -> HeightModel:
        """A file that lacks georeferencing takes the mosaic's CRS, or else the mosaic's `pixel_cm`."""
        raster, *other_rasters = assemble_tiles([str(path)])
        with open_raster(raster) as dataset:
            if other_rasters:
                raise InputError(f"{path} holds more than the tiles of one height model; give that alone.")
            if dataset.count > 2:  # A second band is transparency.
                raise InputError(f"{path} has {dataset.count} bands; a height model has one.")
            grid = Grid.from_dataset(
                dataset,
                crs=None if read_crs(dataset) else mosaic_grid.crs,
                pixel_cm=None if mosaic_grid.crs else pixel_cm,
            )
            # Black and white are real heights, so only a negative collar is empty ground.
            unstated_nodata = tuple(level for level in find_collar_levels(dataset, [1]) if level < 0)
            source = RasterSource(
                portable_path(raster),
                grid,
                bands={"height": 1},
                dtype=dataset.dtypes[0],
                alpha=2 if dataset.count == 2 else None,
                nodata=nodata_values(dataset) + unstated_nodata,
                overviews=find_usable_overviews(dataset),
            )
            unit_name = dataset.units[0]
        if not mosaic_grid.overlaps(grid):
            raise InputError(f"{path} does not overlap the mosaic; give a height model of the same ground.")

        unit_m = _parse_unit(unit_name) or _unit_of_crs(grid.crs)
        if unit_m != 1:
            log.info("%s: heights are in units of %.4g m.", path, unit_m)
        return cls(source, unit_m)

    def read(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Heights in metres, and the mask of where they are known."""
        (values,), known = self.source.read(grid, window)
        return values * np.float32(self.unit_m), known


def _parse_unit(name: str | None) -> float | None:
    """The size in metres of the unit that a band states."""
    spelling = (name or "").strip().lower().replace("_", " ")
    return next((size for pattern, size in UNITS_M.items() if re.fullmatch(pattern, spelling)), None)


def _unit_of_crs(crs: str | None) -> float:
    """The size in metres of the unit that a CRS implies: a project in feet has its heights in feet too."""
    system = parse_crs(crs)
    if not system:
        return 1.0
    has_only_degrees = system.is_geographic and len(system.axis_info) < 3
    return 1.0 if has_only_degrees else system.axis_info[-1].unit_conversion_factor


@dataclass(frozen=True)
class Heights:
    """A job's height models, read as one. There is either a `chm`, or a `dsm` with or without a `dtm`."""

    chm: HeightModel | None
    dsm: HeightModel | None
    dtm: HeightModel | None
    ground_m: float = 0.0  # The height that they give to open ground.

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

        def open_model(path: File | None) -> HeightModel | None:
            return HeightModel.open(path, grid, pixel_cm) if path else None

        heights = cls(open_model(chm), open_model(dsm), open_model(dtm))
        description = " less ".join(str(path) for path in (chm, dsm, dtm) if path)
        # An estimated terrain is fitted to the open ground, and so leaves no offset.
        has_estimated_terrain = bool(dsm and not dtm)
        ground_m = find_ground_level(heights._read_above_terrain, grid, description, has_estimated_terrain)
        return replace(heights, ground_m=ground_m)

    def read(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Metres above the ground, and the mask of where they are known. They are 0 elsewhere, and never less."""
        heights, known = self._read_above_terrain(grid, window)
        return np.maximum(heights - np.float32(self.ground_m), 0) * known, known

    def _read_above_terrain(self, grid: Grid, window: Window) -> tuple[np.ndarray, np.ndarray]:
        if self.chm:
            return self.chm.read(grid, window)
        assert self.dsm
        surface, surface_known = self.dsm.read(grid, window)
        if self.dtm:
            terrain, terrain_known = self.dtm.read(grid, window)
        else:
            terrain, terrain_known = estimate_terrain(self.dsm.read, grid, window)
        return surface - terrain, surface_known & terrain_known
