"""Running the network over a mosaic, block by block."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..blocks import Progress, Window, each
from ..model.runtime import Runtime
from .plan import Plan
from .stitch import CERTAIN, Block, stitched

BATCH = 8


def predict(plan: Plan, runtime: Runtime, progress: Progress) -> Iterator[Block]:
    """Finished blocks of `plan.window`, in row order."""
    windows = plan.tiling.blocks(plan.window, plan.mosaic.in_strips)
    return stitched(each(partial(predict_block, plan, runtime), windows, progress), plan.tiling.overlap)


def predict_block(plan: Plan, runtime: Runtime, window: Window) -> Block:
    """The weighted scores of the tiles that start in `window`. Tiles of empty ground are skipped."""
    tiling, footprint = plan.tiling, plan.tiling.footprint(window)
    scores = np.zeros((plan.card.outputs, *footprint.shape), np.uint16)
    wanted = plan.reach.mask(footprint)
    if wanted.any():
        seen = footprint.grown(*plan.card.margins)
        bands, valid = plan.mosaic.read(plan.grid, seen)
        wanted &= valid[footprint.within(seen)]

        def channels(tile: Window) -> np.ndarray:
            at = tile.grown(*plan.card.margins).within(seen)
            return plan.card.inputs({n: b[at] for n, b in bands.items()}, valid[at], plan.gain)

        tiles = [tile for tile in tiling.tiles(window) if wanted[tile.within(footprint)].any()]
        for batch in (tiles[first : first + BATCH] for first in range(0, len(tiles), BATCH)):
            for tile, outputs in zip(batch, runtime(np.stack([channels(tile) for tile in batch])), strict=True):
                rows, columns = tile.within(footprint)
                scores[:, rows, columns] += (outputs * (tiling.weights(tile) * CERTAIN)).astype(np.uint16)
    return Block(window, scores, wanted[window.within(footprint)])
