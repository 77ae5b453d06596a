"""Where the tiles lie, how they are grouped into blocks, and how they fade into each other.

Tile (i, j) starts at (i, j) times the step from the mosaic's corner, whatever the area of interest
or the block size. Where two tiles overlap, one fades out as the other fades in.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..io.raster.window import Window
from .workers import CORES

# The size of a block is counted in scores: tiles x pixels x outputs. Larger blocks decode fewer of a file's own
# tiles twice, and take more memory. Each core works on a block, so from 2 to 8 cores share one allowance.
BLOCK_VALUES = 24_000_000 // min(max(CORES, 2), 8)
STRIP_VALUES = 50_000_000  # In one row of a block's tiles, on a file that is stored in strips.
BLOCKS_PER_CORE = 4  # A small mosaic is cut into about this many, to keep all cores busy.


@dataclass(frozen=True)
class Tiling:
    tile: int  # The side, in pixels.
    overlap: int  # The pixels that neighbouring tiles share.

    @property
    def step(self) -> int:
        """The stride from one tile to the next, in pixels."""
        return self.tile - self.overlap

    def align(self, window: Window) -> Window:
        """Widen a window to whole steps, so that every tile that reaches into it also starts in it."""
        step = self.step
        return Window(
            left=(window.left - self.overlap) // step * step,
            top=(window.top - self.overlap) // step * step,
            right=math.ceil(window.right / step) * step,
            bottom=math.ceil(window.bottom / step) * step,
        )

    def blocks(self, window: Window, in_strips: bool, outputs: int = 3) -> list[Window]:
        """An aligned window in blocks, row by row. The network gives `outputs` scores for each pixel.

        Blocks are about square. But strips are decoded whole, so on them a block takes the full width if it can.
        """

        def count_tiles(values: int) -> int:
            return math.ceil(values / self.tile**2 / outputs)

        height, width = window.shape
        tile_rows = math.ceil(height / self.step)
        tile_columns = math.ceil(width / self.step)
        even_share = math.ceil(tile_rows * tile_columns / (BLOCKS_PER_CORE * CORES))
        tiles_per_block = min(count_tiles(BLOCK_VALUES), even_share)

        max_across = count_tiles(STRIP_VALUES) if in_strips else math.isqrt(tiles_per_block)
        across = min(tile_columns, max_across)
        down = max(1, tiles_per_block // across)
        return window.split(down * self.step, across * self.step)

    def tiles(self, block: Window) -> list[Window]:
        """The tiles that start in a block, row by row."""
        return [
            Window(left, top, left + self.tile, top + self.tile)
            for top in range(block.top, block.bottom, self.step)
            for left in range(block.left, block.right, self.step)
        ]

    def footprint(self, block: Window) -> Window:
        """All that a block's tiles cover. It reaches beyond the block on the right and at the bottom."""
        last_tile = self.tiles(block)[-1]
        return Window(block.left, block.top, last_tile.right, last_tile.bottom)

    def weights(self, tile: Window) -> np.ndarray:
        """The blending weight of each pixel of a tile. At every pixel of the mosaic, these add up to one."""
        return _make_weights(self, in_first_row=tile.top == 0, in_first_column=tile.left == 0)


@cache
def _make_weights(tiling: Tiling, in_first_row: bool, in_first_column: bool) -> np.ndarray:
    down = _make_taper(tiling, is_first=in_first_row)
    across = _make_taper(tiling, is_first=in_first_column)
    return np.outer(down, across).astype(np.float32)


def _make_taper(tiling: Tiling, is_first: bool) -> np.ndarray:
    """A Tukey window along one side of a tile: flat in the middle, with a raised cosine over each overlap.

    It gives almost no weight to the outermost pixels, which see the least context. The first tile of a row or a
    column has no neighbour before it, and so does not fade in.
    """
    position = (np.arange(tiling.overlap) + 0.5) / tiling.overlap
    rise = np.sin(position * np.pi / 2) ** 2
    fade_in = np.ones(tiling.overlap) if is_first else rise
    middle = np.ones(tiling.tile - 2 * tiling.overlap)
    fade_out = 1 - rise
    return np.concatenate([fade_in, middle, fade_out])
