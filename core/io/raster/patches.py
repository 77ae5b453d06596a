"""Patches of imagery from all over a mosaic's valid ground. The choice is bounded and repeatable."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .sampling import order_evenly
from .window import Window

CELL_SIDE = 256  # Pixels. Each patch lies in one cell, and most files' blocks are whole cells.
CELL_MARGIN = 16  # Pixels. Reading looks a little beyond a window, which would decode the blocks next to it too.
PATCH_COUNT = 32

# Strips are decoded over their full width, so their patches are smaller, and are cut from a few rows.
STRIP_PATCH_SIDE = 128
STRIP_PATCH_COUNT = 64
STRIP_ROWS = 8

# In a mostly empty mosaic, the search ends after MAX_PIXELS, or as soon after as it has found MIN_PATCH_COUNT.
MAX_PIXELS = 2**24
MIN_PATCH_COUNT = 4


class Patch(NamedTuple):
    """At most `CELL_SIDE` pixels on a side, and square unless the mosaic ends there."""

    bands: dict[str, np.ndarray]  # Raw values in float32, by role.
    valid: np.ndarray


type Read = Callable[[Window], tuple[dict[str, np.ndarray], np.ndarray]]


def collect_patches(read: Read, whole: Window, in_strips: bool) -> list[Patch]:
    """Patches that have valid pixels, with up to about 2 million pixels in all. A small mosaic comes whole."""
    cells = whole.split(CELL_SIDE, CELL_SIDE)
    if len(cells) <= PATCH_COUNT:
        return _cut_patches(read, whole, CELL_SIDE)

    if in_strips:
        side = STRIP_PATCH_SIDE
        windows = whole.split(side, whole.right)
        wanted = STRIP_PATCH_COUNT
        per_window = math.ceil(wanted / min(STRIP_ROWS, len(windows)))
    else:
        side = CELL_SIDE
        windows = [_trim(cell) for cell in cells]
        wanted = PATCH_COUNT
        per_window = 1

    patches: list[Patch] = []
    pixels_read = 0
    for turn, number in enumerate(order_evenly(len(windows))):
        found = _cut_patches(read, windows[number], side)
        # Each row starts at another place in the order, so that the patches do not line up in columns.
        order = np.roll(order_evenly(len(found)), -turn * per_window)
        patches += [found[index] for index in order[:per_window]]
        pixels_read += math.prod(windows[number].shape)
        has_searched_long = pixels_read >= MAX_PIXELS and turn + 1 >= STRIP_ROWS
        if len(patches) >= (MIN_PATCH_COUNT if has_searched_long else wanted):
            break
    return patches


def _cut_patches(read: Read, window: Window, side: int) -> list[Patch]:
    """The patches in a window that have valid pixels. As copies, they do not keep the rest in memory."""
    bands, valid = read(window)
    parts = [cell.slices_in(window) for cell in window.split(side, side)]
    return [
        Patch({role: band[part].copy() for role, band in bands.items()}, valid[part].copy())
        for part in parts
        if valid[part].any()
    ]


def _trim(cell: Window) -> Window:
    """The cell without its margin, unless it is too narrow to spare that."""
    return cell.grow(-CELL_MARGIN) if min(cell.shape) > CELL_SIDE // 2 else cell
