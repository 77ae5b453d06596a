"""Running the network over one block of a mosaic."""

from itertools import batched

import numpy as np

from ..io.raster.window import Window
from ..models.runtimes.runtime import Runtime
from .plan import Plan
from .stitch import CERTAIN, BlockScores
from .workers import stop_if_cancelled


def predict_block(plan: Plan, runtime: Runtime, window: Window, batch: int = 1) -> BlockScores:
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
        for some in batched(tiles, batch, strict=False):
            stop_if_cancelled()
            for tile, outputs in zip(some, runtime(np.stack([channels(tile) for tile in some])), strict=True):
                rows, columns = tile.within(footprint)
                scores[:, rows, columns] += (outputs * (tiling.weights(tile) * CERTAIN)).astype(np.uint16)
    return BlockScores(window, scores, wanted[window.within(footprint)])
