"""Finding the size of the crowns, and so the resolution at which a network sees them best."""

import logging
from dataclasses import replace
from itertools import islice

import numpy as np

from ..inference.plan import Plan
from ..inference.workers import each
from ..io.raster.grid import Grid
from ..io.raster.window import Window
from ..models.runtimes.runtime import Runtime
from .split import split_canopy

log = logging.getLogger(__name__)
WELL_SEEN = (0.6, 1.45)  # Crown widths that need no other resolution, as shares of the usual one.
LIMITS_CM = (3.0, 36.0)
UPSAMPLING = 1.6  # At most; beyond that there is only blur.
TILES, TRIES, ENOUGH_CROWNS, FEWEST_CROWNS = 8, 200, 60, 3
SURE = 0.8


def fit_grid_to_crowns(plan: Plan, runtime: Runtime) -> Grid:
    """The working grid for this mosaic's crowns. Like the gain, it does not depend on the area of interest."""
    own, grid = plan.mosaic.grid, plan.grid
    if not (usual := plan.card.crown_pixels):
        return grid
    # Crowns that are far too large are seen in parts, so the first guess falls short.
    for _ in range(2):
        width = _crown_width(replace(plan, grid=grid), runtime)
        if width is None or WELL_SEEN[0] <= width / usual <= WELL_SEEN[1]:
            break
        finest = min(max(LIMITS_CM[0], own.pixel_cm / UPSAMPLING), plan.grid.pixel_cm)
        size = float(np.clip(round(grid.pixel_cm * width / usual), finest, max(LIMITS_CM[1], plan.grid.pixel_cm)))
        if abs(size / grid.pixel_cm - 1) < 0.1:
            break
        log.info(
            "Crowns are about %.1f m wide, so the network runs at %.3g cm.", width * grid.pixel_cm / 100, size
        )
        grid = own.working(size, size)
    return grid


def _crown_width(plan: Plan, runtime: Runtime) -> float | None:
    """In pixels, of the crown that the middle of the canopy belongs to, on a sample of tiles."""
    side, grid = plan.card.tile, plan.grid
    # A sequence that fills the plane evenly, from the middle.
    places = (0.5 + np.outer(np.arange(TRIES), (0.7548776662, 0.5698402910))) % 1
    cells = (places * np.ceil([grid.width / side, grid.height / side])).astype(int)
    corners = np.minimum(cells * side, np.maximum([grid.width - side, grid.height - side], 0)).tolist()
    tiles = [Window(x, y, x + side, y + side) for x, y in dict.fromkeys(map(tuple, corners))]

    def crown_areas(tile: Window) -> np.ndarray | None:
        bands, valid = plan.mosaic.read(grid, tile)
        if valid.sum() < 0.3 * min(side, grid.width) * min(side, grid.height):
            return None
        *_, canopy, core = runtime(plan.card.inputs(bands, valid, plan.gain)[None])[0]
        crowns = split_canopy((canopy > 0.5) & valid, (core * 255).astype(np.uint8)).ravel()
        areas, sums = np.bincount(crowns)[1:], np.bincount(crowns, canopy.ravel())[1:]
        return areas[sums > SURE * areas]

    areas = np.zeros(0, int)
    for found in islice((a for a in each(crown_areas, tiles) if a is not None), TILES):
        if len(areas := np.sort(np.r_[areas, found])) >= ENOUGH_CROWNS:
            break
    if len(areas) < FEWEST_CROWNS:
        return None
    return 2 * float(np.sqrt(areas[np.searchsorted(areas.cumsum(), areas.sum() / 2)] / np.pi))
