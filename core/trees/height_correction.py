"""Letting a height model correct a network's canopy and cores.

What counts is relief: how far a pixel stands above its surroundings, by a difference of Gaussians. Photogrammetry
fills the dips between touching crowns, so plain height would join them.
"""

import cv2
import numpy as np

from ..inference.plan import Plan
from ..inference.stitch import MAX_SCORE, BlockScores
from ..io.raster.heights import Heights
from ..models.card import CORE

# The sigmas of the two Gaussians, in pixels.
DETAIL_SIGMA = 1.5
SURROUNDINGS_SIGMA = 10
MARGIN = 4 * SURROUNDINGS_SIGMA + 1  # Pixels around a block: as far as the wider Gaussian reaches.
DAMPING_M = 0.3  # Added to the height that relief is a share of, so that bumps on open ground count for little.
# Ground is wholly flat up to the first height, and not at all from the second. Saplings barely show, so flat
# ground counts only a little against a tree: it takes 1 off the log of the canopy's score.
FLAT_M = (0.05, 0.3)
# What a relief of 1 adds to the log of each score.
CANOPY_GAIN = 1.2
CORE_GAIN = 0.6


def correct_by_heights(plan: Plan, heights: Heights | None, canopy: int, block: BlockScores) -> BlockScores:
    """The block with new scores, which favour canopy where it stands out. `canopy` is that class's number."""
    if not heights:
        return block
    around = block.window.grow(MARGIN)
    own = block.window.slices_in(around)
    height, known = heights.read(plan.grid, around)
    relief = _measure_relief(height, known)[own] * known[own]
    highest_neighbour = cv2.dilate(height, np.ones((3, 3)))[own]
    flatness = np.interp(highest_neighbour, FLAT_M, (1, 0)) * known[own]

    scores = block.scores.astype(np.float32)
    class_count = len(plan.card.classes)
    class_scores, extras = scores[:class_count], scores[class_count:]
    class_scores[canopy] *= np.exp(CANOPY_GAIN * relief - flatness)
    class_scores *= MAX_SCORE / np.maximum(class_scores.sum(axis=0), 1)
    if CORE in plan.card.extras:
        extras[plan.card.extras.index(CORE)] *= np.exp(CORE_GAIN * relief)
    return BlockScores(block.window, scores.clip(0, MAX_SCORE).astype(np.uint16), block.valid)


def _measure_relief(height: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The height above the surroundings as a share of theirs, from -1 to 1. `height` is in metres."""
    detail = _blur_known(height, known, DETAIL_SIGMA)
    surroundings = _blur_known(height, known, SURROUNDINGS_SIGMA)
    relief = (detail - surroundings) / (surroundings + DAMPING_M)
    return relief.clip(-1, 1)


def _blur_known(height: np.ndarray, known: np.ndarray, sigma: float) -> np.ndarray:
    """Normalized convolution: a Gaussian mean of just the known heights. The others must be 0."""
    total = cv2.GaussianBlur(height, (0, 0), sigma)
    weight = cv2.GaussianBlur(known.astype(np.float32), (0, 0), sigma)
    return total / (weight + 1e-6)
