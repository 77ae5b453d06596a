"""Everything that is settled before the first tile runs."""

import logging
from dataclasses import dataclass, replace

from ...jobs import MosaicJob
from ..blocks import Window
from ..model.card import Card
from ..model.catalog import require_bands
from ..mosaic.area import Area
from ..mosaic.grid import Grid, transformed
from ..mosaic.reader import Mosaic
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
    def of(cls, job: MosaicJob, mosaic: Mosaic, card: Card) -> Plan:
        require_bands(card := card.using(mosaic.bands), mosaic.bands)
        mosaic = mosaic.only(card.bands)
        grid = mosaic.grid.working(*((job.resolution, job.resolution) if job.resolution else card.resolution_cm))
        area = Area.read(job.area, grid)
        log.info("Mapping at %.3g cm a pixel.", grid.pixel_cm)
        if not (level := mosaic.level(grid)):
            log.warning("The mosaic has no valid pixels.")
        gain = card.gain(level, mosaic.sources[0].dtype)
        return cls(mosaic, card, grid, gain, area, area)

    def on(self, grid: Grid, margin_m: float) -> Plan:
        """`margin_m` is predicted around the area of interest, so that objects on its edge are whole."""
        area = (
            Area(transformed(self.area.shape, ~grid.transform @ self.grid.transform))
            if grid != self.grid
            else self.area
        )
        return replace(self, grid=grid, area=area, reach=area.grown(margin_m * 100 / grid.pixel_cm))

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.card.tile, self.card.overlap)

    @property
    def window(self) -> Window:
        """The part of the working grid that the class raster covers."""
        return self.tiling.aligned(self.reach.window(self.grid.window), self.grid.window)
