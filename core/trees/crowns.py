"""Crowns: canopy split into trees, smoothed and measured."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import shapely
from geopandas import GeoDataFrame

from ..inference.workers import Progress, map_in_threads
from ..io.raster.window import Window
from ..io.vector.area import Area
from ..io.vector.layer import make_layer, shapes_of
from ..models.card import CORE
from ..polygonize.class_raster import CONFIDENCE, ClassRaster
from ..polygonize.join import join_blocks
from ..polygonize.smooth import smooth_batches
from ..polygonize.trace import TracedBlock, trace_block
from .measures import Imagery, mark_edge, measure_crowns
from .split import FAINTEST_CORE, USUAL_PIXEL_M, split_canopy

CONTEXT_M = 15  # Around a block or an area of interest: room for the largest crown.
MAX_CONTEXT = 768  # Pixels, which bounds memory on very fine rasters.


@dataclass(frozen=True)
class CrownFinder:
    """Finds the crowns in a raster of canopy: `trace` works on one block, and `collect` joins the blocks."""

    raster: ClassRaster
    imagery: Imagery
    spacing_m: float | None = None

    @property
    def context(self) -> int:
        """The pixels around a block that are read with it."""
        return min(round(CONTEXT_M / min(self.raster.grid.pixel_size)) + 1, MAX_CONTEXT)

    def trace(self, window: Window) -> TracedBlock:
        grid = self.raster.grid
        around = window.grow(self.context).clip(grid.window.grow(1))
        classes, valid, maps = self.raster.read(around)
        # A network that maps cores runs at the resolution at which crowns have their usual size in pixels.
        pixel_size = USUAL_PIXEL_M if CORE in maps else grid.pixel_size
        spacing_pixels = (self.spacing_m or 0) * 100 / grid.pixel_cm
        crowns = split_canopy(self.raster.select(classes, valid), maps.get(CORE), pixel_size, spacing_pixels)

        own = window.slices_in(around)
        tallied = {"edge": mark_edge(valid)[own], **self.imagery.read(window)}
        tallied |= {name: values[own] for name, values in maps.items() if name in (CONFIDENCE, CORE)}
        return trace_block(window, crowns[window.grow(1).slices_in(around)], tallied)

    def collect(self, blocks: Iterable[TracedBlock], area: Area, min_area_m2: float) -> Iterator[GeoDataFrame]:
        """The crowns whose centres lie in `area`, whole and in pixels, a batch at a time."""
        height = self.raster.blocks()[-1].bottom
        for crowns in smooth_batches(join_blocks(blocks), height):
            shapes = shapes_of(crowns)
            measured = make_layer(shapes, measure_crowns(shapes, crowns, self.raster.grid))
            kept = (measured["area_m2"] >= min_area_m2) & area.holds(shapely.centroid(shapes))
            if CORE in crowns:
                kept &= crowns[CORE] >= FAINTEST_CORE
            yield measured[kept]

    def find_all(self, area: Area, min_area_m2: float, progress: Progress | None = None) -> Iterator[GeoDataFrame]:
        """Both steps, on a raster that is already whole."""
        return self.collect(map_in_threads(self.trace, self.raster.blocks(), progress), area, min_area_m2)
