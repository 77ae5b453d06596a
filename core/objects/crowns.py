"""Crowns: canopy split into trees, smoothed and measured."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import shapely

from ..blocks import Window
from ..model.card import CORE
from ..mosaic.area import Area
from ..outputs.layers import Features
from ..workers import Progress, each
from .classes import CONFIDENCE, ClassRaster
from .join import joined
from .measures import Layers, beside_empty, measures
from .smooth import smoothed
from .split import FAINTEST_CORE, USUAL_PIXEL, split
from .trace import Traced, trace

CONTEXT_M = 15  # Around a block or an area of interest: room for the largest crown.
MAX_CONTEXT = 768  # Pixels, which bounds memory on very fine rasters.


@dataclass(frozen=True)
class Crowns:
    raster: ClassRaster
    layers: Layers
    spacing_m: float | None = None

    @property
    def context(self) -> int:
        return min(round(CONTEXT_M / min(self.raster.grid.pixel_size)) + 1, MAX_CONTEXT)

    def block(self, window: Window) -> Traced:
        grid = self.raster.grid
        around = window.grown(self.context).clipped(grid.window.grown(1))
        classes, valid, maps = self.raster.read(around)
        pixel_size, spacing = USUAL_PIXEL if CORE in maps else grid.pixel_size, self.spacing_m or 0
        numbers = split(
            self.raster.selected(classes, valid), maps.get(CORE), pixel_size, spacing * 100 / grid.pixel_cm
        )
        own = window.within(around)
        tallied = {"edge": beside_empty(valid)[own], **self.layers.read(window)}
        tallied |= {name: values[own] for name, values in maps.items() if name in (CONFIDENCE, CORE)}
        return trace(window, numbers[window.grown(1).within(around)], tallied)

    def everywhere(self, area: Area, min_area: float, progress: Progress | None = None) -> Iterator[Features]:
        """From a raster that is already whole."""
        return self.features(each(self.block, self.raster.blocks(), progress), area, min_area)

    def features(self, blocks: Iterable[Traced], area: Area, min_area: float) -> Iterator[Features]:
        """The crowns whose centres lie in `area`, whole."""
        for found in smoothed(joined(blocks), self.raster.blocks()[-1].bottom):
            fields = measures(found.shapes, found.tallies, self.raster.grid)
            kept = (fields["area_m2"] >= min_area) & area.holds(shapely.centroid(found.shapes))
            if CORE in found.tallies:
                kept &= found.tallies[CORE] >= FAINTEST_CORE
            yield Features(found.shapes, fields)[kept]
