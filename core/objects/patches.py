"""Patches: connected pixels of one class, as polygons that follow the pixels exactly."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..blocks import Progress, Window, each
from ..mosaic.area import Area
from ..outputs.layers import Features
from ..prediction.save import CONFIDENCE
from .classes import ClassRaster
from .join import joined
from .trace import Traced, trace


def patches(raster: ClassRaster, area: Area, min_area: float, progress: Progress) -> Iterator[Features]:
    """Patches are cut at the edge of `area`. A model's patches have `conf`; any others have `class`."""
    for found, _ in joined(each(partial(_block, raster, area), raster.blocks(), progress)):
        tallies = found.tallies
        fields = {"area_m2": (tallies["pixels"] * raster.grid.pixel_areas(found.shapes)).round(10)}
        if CONFIDENCE in tallies:
            fields["conf"] = (tallies[CONFIDENCE] / tallies["pixels"] / 255).round(3)
        else:
            fields["class"] = tallies["class"].astype(np.int64)
        kept = fields["area_m2"] >= min_area
        yield Features(found.shapes[kept], {name: values[kept] for name, values in fields.items()})


def _block(raster: ClassRaster, area: Area, window: Window) -> Traced:
    around = window.grown(1)
    inside = area.mask(around)
    classes, valid, maps = raster.read(around)
    name, layer = (CONFIDENCE, maps[CONFIDENCE]) if CONFIDENCE in maps else ("class", classes)
    # Tracing leaves out 0, which may be a wanted class here.
    regions = (classes.astype(np.int64) + (classes >= 0)) * (raster.selected(classes, valid) & inside)
    return trace(window, regions, {name: layer[1:-1, 1:-1]})
