"""Where the tiles lie, and how they fade into each other.

Tile (i, j) starts at (i, j) times the step from the mosaic's corner, whatever the area of interest
or the block size. Where two tiles overlap, one fades out as the other fades in.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..io.raster.window import Window
from .workers import CORES

# Scores in a block. Larger blocks decode fewer of a file's own tiles twice, and take more memory.
BLOCK_VALUES, STRIP_VALUES = 24_000_000 // min(max(CORES, 2), 8), 50_000_000


@dataclass(frozen=True)
class Tiling:
    tile: int
    overlap: int

    @property
    def step(self) -> int:
        return self.tile - self.overlap

    def aligned(self, wanted: Window, whole: Window) -> Window:
        """The whole steps of the mosaic whose tiles reach into `wanted`."""
        left, top = ((edge - self.overlap) // self.step * self.step for edge in wanted[:2])
        right, bottom = (math.ceil(edge / self.step) * self.step for edge in wanted[2:])
        return Window(left, top, right, bottom).clipped(whole)

    def blocks(self, window: Window, in_strips: bool, outputs: int = 3) -> list[Window]:
        """Units of work. Strips are decoded whole, so on them a block takes the full width."""
        rows, columns = (math.ceil(side / self.step) for side in window.shape)
        most, in_a_strip = (math.ceil(values / self.tile**2 / outputs) for values in (BLOCK_VALUES, STRIP_VALUES))
        tiles = min(most, math.ceil(rows * columns / (4 * CORES)))
        across = min(columns, in_a_strip if in_strips else math.isqrt(tiles))
        return window.split(max(1, tiles // across) * self.step, across * self.step)

    def tiles(self, block: Window) -> list[Window]:
        """The tiles that start in a block, row by row."""
        return [Window(x, y, x + self.tile, y + self.tile) for x, y, _, _ in block.split(self.step, self.step)]

    def footprint(self, block: Window) -> Window:
        return Window(block.left, block.top, *self.tiles(block)[-1][2:])

    def weights(self, tile: Window) -> np.ndarray:
        """At every pixel of the mosaic, the weights of the tiles over it add up to one."""
        return _weights(self, tile.top == 0, tile.left == 0)


@cache
def _weights(tiling: Tiling, first_row: bool, first_column: bool) -> np.ndarray:
    def fade(first: bool) -> np.ndarray:
        # A sine gives the outermost pixels, which see the least context, next to no say.
        rise = np.sin((np.arange(tiling.overlap) + 0.5) / tiling.overlap * np.pi / 2) ** 2
        return np.r_[np.ones_like(rise) if first else rise, np.ones(tiling.step - tiling.overlap), 1 - rise]

    return np.outer(fade(first_row), fade(first_column)).astype(np.float32)
