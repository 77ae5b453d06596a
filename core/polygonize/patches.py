"""Patches: connected pixels of one class, as polygons that follow the pixels exactly."""

from collections.abc import Iterable, Iterator

import numpy as np
from geopandas import GeoDataFrame

from ..io.raster.grid import Grid
from ..io.raster.window import Window
from ..io.vector.area import Area
from ..io.vector.layer import make_layer, shapes_of
from .class_raster import CONFIDENCE, ClassRaster, mean_confidence
from .join import join_blocks
from .trace import TracedBlock, trace_block


def trace_patches(window: Window, classes: np.ndarray, chosen: np.ndarray, **tallied: np.ndarray) -> TracedBlock:
    """The `chosen` pixels of a block. Whether a patch goes on into the next block is left to the join."""
    # Tracing leaves out 0, which may be a chosen class here. So 0 and the classes above it move up by one.
    wide_type = np.int16 if classes.dtype == np.uint8 else np.int64
    regions = (classes.astype(wide_type) + (classes >= 0)) * chosen
    return trace_block(window, np.pad(regions, 1, "edge"), {"class": classes, **tallied})


def trace_raster(raster: ClassRaster, area: Area, window: Window) -> TracedBlock:
    """One block of a class raster. Patches are cut at the edge of `area`."""
    classes, valid, _ = raster.read(window)
    return trace_patches(window, classes, raster.select(classes, valid) & area.mask(window))


def measure_patches(blocks: Iterable[TracedBlock], grid: Grid, min_area_m2: float) -> Iterator[GeoDataFrame]:
    """Whole patches in the grid's pixels, a batch at a time."""
    for patches, _ in join_blocks(blocks):
        shapes = shapes_of(patches)
        measured = make_layer(shapes)
        measured["area_m2"] = (patches["pixels"] * grid.pixel_areas(shapes)).round(10)
        if CONFIDENCE in patches:
            measured["conf"] = mean_confidence(patches)
        measured["class"] = patches["class"].astype(np.int64)
        yield measured[measured["area_m2"] >= min_area_m2]
