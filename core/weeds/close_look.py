"""Showing a bounded sample of a cell's plants to the describer."""

import math
from typing import NamedTuple

import numpy as np

from ..inference.workers import CORES, stop_if_cancelled
from ..io.raster.sampling import order_evenly
from ..io.raster.window import Window
from ..models import describer
from ..models.runtimes.describing import describe_patches
from .plants import Plants

MOST_SQUARES = 2500  # In one cell. This bounds the time.
COARSEST_PIXEL_CM = 0.75  # Coarser imagery shows the describer too little.


class Descriptions(NamedTuple):
    """What the describer says of some of the plants' squares."""

    numbers: np.ndarray  # Of those squares, among all that hold plant.
    odds: np.ndarray  # Log odds of crop against weed.
    traits: np.ndarray  # (squares, traits)


NO_DESCRIPTIONS = Descriptions(
    np.zeros(0, int), np.zeros(0, np.float32), np.zeros((0, describer.TRAITS), np.float32)
)


def describe_plants(plants: Plants, cell: Window, picture: np.ndarray) -> Descriptions:
    """Describe windows from all over `cell`, until MOST_SQUARES are done.

    `cell` is counted in the squares of the plants' maps, and `picture` shows just that.
    """
    number_map = plants.draw_map(np.arange(len(plants.odds)), elsewhere=-1)[
        cell.top : cell.bottom, cell.left : cell.right
    ]
    side = len(picture) // len(number_map)
    windows = _split_evenly(cell.relative_to(cell))
    parts = [NO_DESCRIPTIONS]
    for index in order_evenly(len(windows)):
        left, top, right, bottom = windows[index]
        numbers = number_map[top:bottom, left:right]
        chosen = numbers >= 0
        if not chosen.any():
            continue
        stop_if_cancelled()
        patches, places = describer.cut_patches(
            picture[top * side : bottom * side, left * side : right * side], chosen
        )
        outputs = describe_patches(patches, places, threads=CORES)
        parts.append(Descriptions(numbers[chosen], outputs[:, 0], outputs[:, 1:]))
        if sum(len(part.numbers) for part in parts) >= MOST_SQUARES:
            break
    return Descriptions(*map(np.concatenate, zip(*parts, strict=True)))


def _split_evenly(cell: Window) -> list[Window]:
    """Windows of about one size, and no larger than the describer takes."""
    height, width = (math.ceil(side / math.ceil(side / describer.WINDOW)) for side in cell.shape)
    return cell.split(height, width)
