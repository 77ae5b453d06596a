"""Checking a height model's zero and its unit, by two facts: open ground is at 0, and no tree is above 130 m.

The checks look at a few squares from all over the mosaic, in the cells that the terrain is estimated on.
"""

import logging
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ....errors import InputError, Mention
from .grid import Grid
from .sampling import order_evenly
from .terrain import HeightReader, estimate_terrain, pixels_per_cell
from .window import Window

log = logging.getLogger(__name__)

SQUARE_CELLS = 64  # The side of a square.
SQUARES_WANTED = 8
MAX_SQUARES_TRIED = 200
MIN_KNOWN_SHARE = 0.5  # A square is used if more than this share of it has heights.

OPEN_GROUND_M = 0.15  # Open ground lies this close to the terrain that is fitted to it.
MIN_OPEN_SHARE = 0.15  # A square with less open ground than this tells nothing of its level.
MIN_RELIEF_M = 0.5  # A square with nothing this far above its ground may be all canopy.
TOP_PERCENTILE = 99  # Of a square's heights. It stands for the highest, which may be a spike.

LEVEL_TOLERANCE_M = 0.5  # Levels this close to zero, or to each other, count as the same.
MAX_SUNKEN_SHARE = 0.25  # The share of squares whose ground may lie below zero, as in ditches.
TALLEST_TREE_M = 130


class _Square(NamedTuple):
    window: Window
    heights: np.ndarray  # In metres.
    known: np.ndarray


def find_ground_level(read_heights: HeightReader, grid: Grid, description: str, is_zero: bool = False) -> float:
    """The height in metres that the models give to open ground. It is 0 unless they have an offset.

    One offset all over, as between two vertical datums, is accepted. Ground that is off by varying amounts is
    refused, and so are trees of impossible height. With `is_zero`, only the trees are checked. `description` names
    the files in messages.
    """
    scale = pixels_per_cell(grid)
    cells = grid.scale_pixels(scale, scale)
    squares = list(islice(_sample_squares(read_heights, cells), SQUARES_WANTED))

    ground_m = 0.0
    if not is_zero:
        levels = [_measure_open_ground(read_heights, cells, square) for square in squares]
        ground_m = _find_offset(np.array([level for level in levels if level is not None]), description)

    tops = [np.percentile(square.heights[square.known], TOP_PERCENTILE) - ground_m for square in squares]
    tallest_m = max(tops, default=0)
    if tallest_m > TALLEST_TREE_M:
        raise InputError(
            f"Trees would be {tallest_m:,.0f} m tall in {description}; "
            "if they are not in metres, set the band's unit."
        )
    if ground_m:
        log.warning("Open ground is at %.2f m in %s, so heights are taken from there.", ground_m, description)
    return ground_m


def _sample_squares(read_heights: HeightReader, cells: Grid) -> Iterator[_Square]:
    windows = cells.window.split(SQUARE_CELLS, SQUARE_CELLS)
    for number in order_evenly(len(windows))[:MAX_SQUARES_TRIED]:
        heights, known = read_heights(cells, windows[number])
        if known.mean() > MIN_KNOWN_SHARE:
            yield _Square(windows[number], heights, known)


def _measure_open_ground(read_heights: HeightReader, cells: Grid, square: _Square) -> float | None:
    """The median height of a square's open ground. None unless it has both that and something standing on it."""
    heights = square.heights[square.known]
    share_at_zero = (abs(heights) < OPEN_GROUND_M).mean()
    if share_at_zero >= MIN_OPEN_SHARE:  # This is nearly always so, and it spares estimating the terrain.
        return 0.0

    terrain, _ = estimate_terrain(read_heights, cells, square.window)
    above_terrain = heights - terrain[square.known]
    is_open = abs(above_terrain) < OPEN_GROUND_M
    if is_open.mean() < MIN_OPEN_SHARE or np.percentile(above_terrain, TOP_PERCENTILE) < MIN_RELIEF_M:
        return None
    return float(np.median(heights[is_open]))


def _find_offset(levels: np.ndarray, description: str) -> float:
    """The one offset that the squares' ground `levels` show, or 0 if they are at zero."""
    if not levels.size:
        return 0.0
    is_sunken = (levels < -LEVEL_TOLERANCE_M).mean() > MAX_SUNKEN_SHARE
    is_raised = levels.min() > LEVEL_TOLERANCE_M
    offset = float(np.median(levels)) if is_sunken or is_raised else 0.0
    if offset and np.ptp(levels) > LEVEL_TOLERANCE_M:
        raise InputError(
            t"Open ground is at {levels.min():.1f} to {levels.max():.1f} m in {description}, not at 0; "
            t"give models of one survey, or the surface model alone as {Mention('dsm')}."
        )
    return offset
