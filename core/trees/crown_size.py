"""Finding the size of the crowns, and so the resolution at which a network sees them best.

A network learnt crowns of about one width in pixels, which its card states. It is run on a sample of tiles, and if
the crowns there have a very different width, the working grid is scaled to make up for that.
"""

import logging
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from ..inference.plan import Plan
from ..inference.workers import map_in_threads
from ..io.raster.grid import Grid
from ..io.raster.window import Window
from ..io.vector.shapes import equivalent_diameter
from ..models.runtimes.runtime import Runtime
from .split import split_canopy

log = logging.getLogger(__name__)

WELL_SEEN_WIDTHS = (0.6, 1.45)  # Crown widths that need no other resolution, as shares of the usual one.
PIXEL_LIMITS_CM = (3.0, 36.0)  # The finest and the coarsest pixels that crowns can call for.
MAX_UPSAMPLING = 1.6  # Times finer than the mosaic. Beyond that there is only blur.
SMALLEST_CHANGE = 0.1  # The grid stays as it is unless its pixels would change by this share.
ROUNDS = 2  # Crowns that are far too large are seen in parts, so the first guess falls short.

SAMPLE_POINTS = 200  # The places at which a tile is looked for.
R2_STEP = (0.7548776662, 0.5698402910)  # 1/p and 1/p^2, where p is the plastic number.
MIN_VALID_SHARE = 0.3  # A tile with less valid ground is passed over.
MAX_TILES = 8  # The sample ends with this many tiles,
ENOUGH_CROWNS = 60  # or with this many crowns.
FEWEST_CROWNS = 3  # With fewer, the size is unknown.
MIN_CONFIDENCE = 0.8  # A crown counts if its mean probability of being canopy is above this.


def fit_grid_to_crowns(plan: Plan, runtime: Runtime) -> Grid:
    """The working grid for this mosaic's crowns. Like the gain, it does not depend on the area of interest."""
    usual_width = plan.card.crown_pixels
    if not usual_width:
        return plan.grid
    # The plan's own resolution is always within the limits.
    finest_cm = max(PIXEL_LIMITS_CM[0], plan.mosaic.grid.pixel_cm / MAX_UPSAMPLING)
    finest_cm = min(finest_cm, plan.grid.pixel_cm)
    coarsest_cm = max(PIXEL_LIMITS_CM[1], plan.grid.pixel_cm)

    grid = plan.grid
    for _ in range(ROUNDS):
        width = _estimate_crown_width(replace(plan, grid=grid), runtime)
        if width is None or WELL_SEEN_WIDTHS[0] <= width / usual_width <= WELL_SEEN_WIDTHS[1]:
            break
        width_cm = width * grid.pixel_cm
        pixel_cm = float(np.clip(round(width_cm / usual_width), finest_cm, coarsest_cm))
        if abs(pixel_cm / grid.pixel_cm - 1) < SMALLEST_CHANGE:
            break
        log.info("Crowns are about %.1f m wide, so the network runs at %.3g cm.", width_cm / 100, pixel_cm)
        grid = plan.mosaic.grid.fit_resolution(pixel_cm, pixel_cm)
    return grid


def _estimate_crown_width(plan: Plan, runtime: Runtime) -> float | None:
    """The diameter in pixels of the median crown by area: half of the canopy is in larger ones."""
    areas = np.sort(_sample_crown_areas(plan, runtime))
    if len(areas) < FEWEST_CROWNS:
        return None
    median_area = areas[np.searchsorted(areas.cumsum(), areas.sum() / 2)]
    return float(equivalent_diameter(median_area))


def _sample_crown_areas(plan: Plan, runtime: Runtime) -> np.ndarray:
    """In pixels, from as few tiles as give enough crowns."""
    by_tile = map_in_threads(
        partial(_measure_crown_areas, plan, runtime), _spread_tiles(plan.grid, plan.card.tile)
    )
    usable = (found for found in by_tile if found is not None)
    areas = np.zeros(0, int)
    for found in islice(usable, MAX_TILES):
        areas = np.concatenate([areas, found])
        if len(areas) >= ENOUGH_CROWNS:
            break
    return areas


def _spread_tiles(grid: Grid, side: int) -> list[Window]:
    """Different tiles, from the middle on, in such an order that the first few already cover the grid evenly.

    The order is that of the R2 low-discrepancy sequence.
    """
    size = np.array([grid.width, grid.height])
    points = (0.5 + np.outer(np.arange(SAMPLE_POINTS), R2_STEP)) % 1  # In the unit square.
    tile_indices = (points * np.ceil(size / side)).astype(int)
    last_corner = np.maximum(size - side, 0)
    corners = np.minimum(tile_indices * side, last_corner)
    tiles = [Window(left, top, left + side, top + side) for left, top in corners.tolist()]
    return list(dict.fromkeys(tiles))


def _measure_crown_areas(plan: Plan, runtime: Runtime, tile: Window) -> np.ndarray | None:
    """In pixels, of the crowns that the network is sure of. None if too little of the tile is valid."""
    grid, side = plan.grid, plan.card.tile
    bands, valid = plan.mosaic.read(grid, tile)
    if valid.sum() < MIN_VALID_SHARE * min(side, grid.width) * min(side, grid.height):
        return None
    inputs = plan.card.make_input(bands, valid, plan.gain)
    (outputs,) = runtime(inputs[None])
    canopy, core = outputs[-2:]  # Both from 0 to 1.
    labels = split_canopy((canopy > 0.5) & valid, (core * 255).astype(np.uint8)).ravel()
    areas = np.bincount(labels)[1:]
    probability_sums = np.bincount(labels, weights=canopy.ravel())[1:]
    return areas[probability_sums > MIN_CONFIDENCE * areas]
