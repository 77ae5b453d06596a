"""Checking heights against what must be so: open ground is at zero, and no tree is taller than the tallest."""

import logging
from collections.abc import Iterator
from itertools import islice

import numpy as np

from ....errors import InputError, Mention
from . import terrain
from .grid import Grid
from .survey import spread_out
from .window import Window

log = logging.getLogger(__name__)
SIDE, SAMPLES, MOST_TRIED = 64, 8, 200  # Cells of the terrain's size; and squares of them.
LEVEL_M = 0.15  # Open ground lies this close to the terrain that is fitted to it.
OPEN_SHARE = 0.15
RELIEF_M = 0.5  # A square with nothing this far above its ground may be all canopy.
AT_ZERO_M = 0.5
DITCHES = 0.25  # The share of squares that may lie below zero.
TALLEST_M = 130


def ground_level(heights: terrain.Surface, grid: Grid, files: str, at_zero: bool = False) -> float:
    """The height that open ground is given, if that is one offset, as between two vertical datums; else 0."""
    scale = max(1.0, 100 * terrain.CELL_M / grid.pixel_cm)
    coarse = grid.scaled(scale, scale)
    squares = list(islice(_squares(heights, coarse), SAMPLES))
    found = (_open_level(heights, coarse, *square) for square in ([] if at_zero else squares))
    levels = np.array([level for level in found if level is not None] or [0.0])

    sunken, raised = (levels < -AT_ZERO_M).mean() > DITCHES, levels.min() > AT_ZERO_M
    level = float(np.median(levels)) if sunken or raised else 0.0
    if level and np.ptp(levels) > AT_ZERO_M:
        raise InputError(
            t"Open ground is at {levels.min():.1f} to {levels.max():.1f} m in {files}, not at 0; give models of "
            t"one survey, or the surface model alone as {Mention('dsm')}."
        )
    tallest = max((np.percentile(values[known], 99) - level for _, values, known in squares), default=0)
    if tallest > TALLEST_M:
        raise InputError(
            f"Trees would be {tallest:,.0f} m tall in {files}; if they are not in metres, set the band's unit."
        )
    if level:
        log.warning("Open ground is at %.2f m in %s, so heights are taken from there.", level, files)
    return level


def _squares(heights: terrain.Surface, grid: Grid) -> Iterator[tuple[Window, np.ndarray, np.ndarray]]:
    windows = grid.window.split(SIDE, SIDE)
    for window in (windows[number] for number in spread_out(len(windows))[:MOST_TRIED]):
        values, known = heights(grid, window)
        if known.mean() > 0.5:
            yield window, values, known


def _open_level(
    heights: terrain.Surface, grid: Grid, window: Window, values: np.ndarray, known: np.ndarray
) -> float | None:
    """None unless the square has both open ground and something that stands on it."""
    if (abs(values[known]) < LEVEL_M).mean() >= OPEN_SHARE:  # As nearly always, and this is much quicker.
        return 0.0
    above = (values - terrain.under(heights, grid, window)[0])[known]
    is_open = abs(above) < LEVEL_M
    if is_open.mean() < OPEN_SHARE or np.percentile(above, 99) < RELIEF_M:
        return None
    return float(np.median(values[known][is_open]))
