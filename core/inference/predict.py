"""Running the network over one block of a mosaic."""

from itertools import batched

import numpy as np

from ..io.raster.window import Window
from ..models.runtimes.runtime import Runtime
from .plan import Plan
from .stitch import MAX_SCORE, BlockScores
from .workers import stop_if_cancelled


def predict_block(plan: Plan, runtime: Runtime, block: Window, batch_size: int = 1) -> BlockScores:
    """The weighted sum of the scores of the tiles that start in `block`. Tiles of empty ground are skipped.

    The scores cover the block's footprint. They lack the share of the neighbouring blocks, which `stitch` adds.
    """
    tiling, card = plan.tiling, plan.card
    footprint = tiling.footprint(block)
    scores = np.zeros((card.outputs, *footprint.shape), np.uint16)
    wanted = plan.predicted_area.mask(footprint)
    if not wanted.any():
        return BlockScores(block, scores, wanted[block.slices_in(footprint)])

    context = footprint.grow(*card.margins)
    bands, valid = plan.mosaic.read(plan.grid, context)
    wanted &= valid[footprint.slices_in(context)]

    def make_input(tile: Window) -> np.ndarray:
        pixels = tile.grow(*card.margins).slices_in(context)
        tile_bands = {role: band[pixels] for role, band in bands.items()}
        return card.make_input(tile_bands, valid[pixels], plan.gain)

    tiles = [tile for tile in tiling.tiles(block) if wanted[tile.slices_in(footprint)].any()]
    for batch in batched(tiles, batch_size, strict=False):
        stop_if_cancelled()
        batch_outputs = runtime(np.stack([make_input(tile) for tile in batch]))
        for tile, outputs in zip(batch, batch_outputs, strict=True):
            rows, columns = tile.slices_in(footprint)
            scale = tiling.weights(tile) * MAX_SCORE
            scores[:, rows, columns] += (outputs * scale).astype(np.uint16)
    return BlockScores(block, scores, wanted[block.slices_in(footprint)])
