"""Everything that is settled before the first tile runs."""

import logging
from dataclasses import dataclass, replace

from ...options import File
from ..io.raster.grid import Grid, apply_affine
from ..io.raster.mosaic import Mosaic
from ..io.raster.window import Window
from ..io.vector.area import Area
from ..models.card import Card
from ..models.catalog import require_bands
from .tiling import Tiling

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    mosaic: Mosaic
    card: Card
    grid: Grid  # The working grid, over the whole mosaic.
    gain: float
    area: Area  # What the user asked for.
    reach: Area  # What is predicted.

    @classmethod
    def make(
        cls, mosaic: Mosaic, card: Card, resolution_cm: float | None = None, area_file: File | None = None
    ) -> Plan:
        require_bands(card := card.using(mosaic.bands), mosaic.bands)
        mosaic = mosaic.only(card.bands)
        grid = mosaic.grid.working(*((resolution_cm, resolution_cm) if resolution_cm else card.resolution_cm))
        area = Area.read(area_file, grid)
        log.info("Mapping at %.3g cm a pixel.", grid.pixel_cm)
        if not (level := mosaic.typical_level(grid)):
            log.warning("The mosaic has no valid pixels.")
        gain = card.gain(level, mosaic.sources[0].dtype)
        return cls(mosaic, card, grid, gain, area, area)

    def on(self, grid: Grid, margin_m: float) -> Plan:
        """`margin_m` is predicted around the area of interest, so that objects on its edge are whole."""
        area = (
            Area(apply_affine(self.area.shape, ~grid.transform @ self.grid.transform))
            if grid != self.grid
            else self.area
        )
        return replace(self, grid=grid, area=area, reach=area.grow(margin_m * 100 / grid.pixel_cm))

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.card.tile, self.card.overlap)

    @property
    def window(self) -> Window:
        """The part of the working grid that the class raster covers."""
        return self.tiling.aligned(self.reach.window(self.grid.window), self.grid.window)
