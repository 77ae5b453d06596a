"""Everything that is settled before the first tile runs."""

import logging
from dataclasses import dataclass, replace

from ...options import File
from ..io.raster.grid import Grid, apply_affine
from ..io.raster.mosaic import Mosaic
from ..io.raster.sharpness import measure_enlargement
from ..io.raster.window import Window
from ..io.vector.area import Area
from ..models.card import Card
from ..models.catalog import require_bands
from ..models.channels import RGB
from .tiling import Tiling

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """What is predicted, and where. With the network and a window, it is all that a worker needs."""

    mosaic: Mosaic  # With only the bands that the model uses.
    card: Card
    grid: Grid  # The working grid, over the whole mosaic.
    gain: float  # Scales the mosaic's values to the brightness that the model expects.
    area: Area  # The area of interest, which the user asked for.
    predicted_area: Area  # What is predicted: that area, and any margin around it.

    @classmethod
    def make(
        cls, mosaic: Mosaic, card: Card, resolution_cm: float | None = None, area_file: File | None = None
    ) -> Plan:
        """`resolution_cm` overrides the range of pixel sizes that the card names."""
        card = card.adapt_to_bands(mosaic.bands)
        require_bands(card, mosaic.bands)

        finest_cm, coarsest_cm = (resolution_cm, resolution_cm) if resolution_cm else card.resolution_cm
        grid = mosaic.grid.fit_resolution(finest_cm, coarsest_cm)
        if card.calibrated and card.bands == RGB and grid.pixel_cm < coarsest_cm:
            # Such a model judges plants by their size and texture in sharp pixels.
            sharp_cm = grid.pixel_cm * measure_enlargement(mosaic.select_bands(RGB).sample_patches(grid))
            grid = mosaic.grid.fit_resolution(min(sharp_cm, coarsest_cm), coarsest_cm)
        area = Area.read(area_file, grid)
        log.info("Mapping at %.3g cm a pixel.", grid.pixel_cm)
        mosaic, gain = prepare_bands(mosaic, card, grid)
        return cls(mosaic, card, grid, gain, area=area, predicted_area=area)

    def with_grid(self, grid: Grid, margin_m: float) -> Plan:
        """The same plan on another working grid.

        `margin_m` is predicted around the area of interest, so that objects on its edge are whole.
        """
        area = self.area
        if grid != self.grid:
            to_new_pixels = ~grid.transform @ self.grid.transform
            area = Area(apply_affine(area.shape, to_new_pixels))
        margin_pixels = margin_m * 100 / grid.pixel_cm
        return replace(self, grid=grid, area=area, predicted_area=area.grow(margin_pixels))

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.card.tile, self.card.overlap)

    @property
    def window(self) -> Window:
        """The part of the working grid that the class raster covers."""
        whole = self.grid.window
        return self.tiling.align(self.predicted_area.window(whole)).clip(whole)


def prepare_bands(mosaic: Mosaic, card: Card, grid: Grid) -> tuple[Mosaic, float]:
    """The mosaic with the card's bands, and the gain that brings their values to those that its network knows."""
    if card.calibrated:
        return mosaic.calibrate_bands(grid, card.bands), 1.0
    selected = mosaic.select_bands(card.bands)
    level = selected.measure_level(grid)
    return selected, card.choose_gain(level, selected.sources[0].dtype)
