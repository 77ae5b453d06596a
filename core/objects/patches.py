"""Patches: connected pixels of one class, as polygons that follow the pixels exactly."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..blocks import Window
from ..mosaic.area import Area
from ..mosaic.grid import Grid
from ..outputs.layers import Features
from .classes import CONFIDENCE, ClassRaster
from .join import joined
from .trace import Traced, trace


def traced(window: Window, classes: np.ndarray, chosen: np.ndarray, **tallied: np.ndarray) -> Traced:
    """Whether a patch goes on into the next block is left to the join, which compares classes."""
    # Tracing leaves out 0, which may be a chosen class here.
    regions = (classes.astype(np.int16 if classes.dtype == np.uint8 else np.int64) + (classes >= 0)) * chosen
    return trace(window, np.pad(regions, 1, "edge"), {"class": classes, **tallied})


def raster_block(raster: ClassRaster, area: Area, window: Window) -> Traced:
    """Patches are cut at the edge of `area`."""
    classes, valid, _ = raster.read(window)
    return traced(window, classes, raster.selected(classes, valid) & area.mask(window))


def patches(blocks: Iterable[Traced], grid: Grid, min_area: float) -> Iterator[Features]:
    for found, _ in joined(blocks):
        tallies = found.tallies
        fields = {"area_m2": (tallies["pixels"] * grid.pixel_areas(found.shapes)).round(10)}
        if CONFIDENCE in tallies:
            fields["conf"] = (tallies[CONFIDENCE] / tallies["pixels"] / 255).round(3)
        fields["class"] = tallies["class"].astype(np.int64)
        yield Features(found.shapes, fields)[fields["area_m2"] >= min_area]
