"""Crowns: canopy split into trees, smoothed and measured."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
import shapely

from ..blocks import Progress, Window, each
from ..model.card import CORE
from ..mosaic.area import Area
from ..mosaic.grid import Grid, transformed
from ..outputs.layers import Features
from ..prediction.save import CONFIDENCE
from .classes import ClassRaster
from .join import joined
from .smooth import smoothed
from .split import USUAL_PIXEL, split
from .trace import Objects, Traced, trace

CONTEXT_M = 15  # Around a block or an area of interest: room for the largest crown.
FAINTEST_CORE = 68  # Of 255. Leaves with no middle to them are rough grass or scrub.
MAX_CONTEXT = 768  # Pixels, which bounds memory on very fine rasters.

# More layers to tally under each crown, for a window.
Layers = Callable[[Window], dict[str, np.ndarray]]


def crowns(
    raster: ClassRaster,
    area: Area,
    min_area: float,
    progress: Progress,
    layers: Layers = lambda _: {},
    spacing_m: float | None = None,
) -> Iterator[Features]:
    """The crowns whose centres lie in `area`, whole."""
    grid = raster.grid
    for found in smoothed(
        joined(
            each(
                partial(_block, raster, layers, (spacing_m or 0) * 100 / grid.pixel_cm), raster.blocks(), progress
            )
        ),
        grid.height,
    ):
        centres = shapely.centroid(found.shapes)
        fields = _measures(found, centres, grid)
        kept = (fields["area_m2"] >= min_area) & area.holds(centres)
        if CORE in found.tallies:
            kept &= found.tallies[CORE] >= FAINTEST_CORE
        yield Features(found.shapes[kept], {name: values[kept] for name, values in fields.items()})


def _block(raster: ClassRaster, layers: Layers, spacing: float, window: Window) -> Traced:
    context = min(round(CONTEXT_M / min(raster.grid.pixel_size)) + 1, MAX_CONTEXT)
    around = window.grown(context).clipped(raster.grid.window.grown(1))
    classes, valid, maps = raster.read(around)
    pixel_size = USUAL_PIXEL if CORE in maps else raster.grid.pixel_size
    numbers = split(raster.selected(classes, valid), maps.get(CORE), pixel_size, spacing)
    own = window.within(around)
    tallied = {"edge": cv2.dilate((~valid).view(np.uint8), np.ones((3, 3)))[own], **layers(window)}
    tallied |= {name: values[own] for name, values in maps.items() if name in (CONFIDENCE, CORE)}
    return trace(window, numbers[window.grown(1).within(around)], tallied)


def _measures(found: Objects, centres: np.ndarray, grid: Grid) -> dict[str, np.ndarray]:
    tallies, pixel_areas = found.tallies, grid.pixel_areas(found.shapes)
    area = shapely.area(found.shapes) * pixel_areas
    perimeter = shapely.length(transformed(found.shapes, grid.metres)) * np.sqrt(pixel_areas / grid.pixel_area)
    x, y = grid.transform @ tuple(shapely.get_coordinates(centres).T)
    fields = {
        "area_m2": area.round(4),
        "diam_m": (2 * np.sqrt(area / np.pi)).round(3),
        "perim_m": perimeter.round(3),
        "x": x,
        "y": y,
    }
    if CONFIDENCE in tallies:
        fields["conf"] = (tallies[CONFIDENCE] / tallies["pixels"] / 255).round(3)
    fields["on_edge"] = (tallies["edge"] > 0).astype(np.int32)

    def mean(name: str) -> np.ndarray:
        known = tallies[f"{name} known"]
        return tallies[name] / np.where(known > 0, known, np.nan)

    fields |= {name: mean(name).round(4) for name in ("ndvi", "ndre") if name in tallies}
    if "height" in tallies:
        fields["height_m"] = np.where(tallies["depth known"] > 0, tallies["height"], np.nan).round(2)
        fields["volume_m3"] = (mean("depth") * area).round(2)
    return fields
