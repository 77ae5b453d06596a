"""Letting a height model correct a network's canopy and cores."""

import cv2
import numpy as np

from ..inference.plan import Plan
from ..inference.stitch import CERTAIN, BlockScores
from ..io.raster.heights import Heights
from ..models.card import CORE

# In pixels. Photogrammetry fills the dips between touching crowns, so plain height would join them.
SHARP, SURROUNDINGS = 1.5, 10
FLAT_M = (0.05, 0.3)  # Saplings barely show, so low ground counts only a little against a tree.


def correct_by_heights(plan: Plan, heights: Heights | None, canopy: int, block: BlockScores) -> BlockScores:
    if not heights:
        return block
    count, around = len(plan.card.classes), block.window.grown(4 * SURROUNDINGS + 1)
    height, known = heights.read(plan.grid, around)
    own = block.window.within(around)
    near, far = (
        (cv2.GaussianBlur(height, (0, 0), s) / (cv2.GaussianBlur(known.astype("f4"), (0, 0), s) + 1e-6))[own]
        for s in (SHARP, SURROUNDINGS)
    )
    relief = ((near - far) / (far + 0.3)).clip(-1, 1) * known[own]
    flat = np.interp(cv2.dilate(height, np.ones((3, 3)))[own], FLAT_M, (1, 0)) * known[own]

    scores = block.scores.astype(np.float32)
    scores[canopy] *= np.exp(1.2 * relief - flat)
    scores[:count] *= CERTAIN / np.maximum(scores[:count].sum(0), 1)
    if CORE in plan.card.extras:
        scores[count + plan.card.extras.index(CORE)] *= np.exp(0.6 * relief)
    return BlockScores(block.window, scores.clip(0, CERTAIN).astype(np.uint16), block.valid)
