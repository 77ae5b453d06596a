"""A crop is sown on one day, and is uniform. So a plant unlike most in the rows is a weed, wherever it stands."""

import cv2
import numpy as np

from .plants import Plants, weighted_quantile
from .position import Position

SIZE_SIGMA = 2  # Squares. A plant's size is the logarithm of its cover, after this blur.
USUAL_SIZES = (-0.7, 0.35)  # Against the median in the rows.

# Log odds for each unit beyond the usual.
SMALLNESS_WEIGHT = 4.0
LARGENESS_WEIGHT = 6.0
WEEDINESS_WEIGHT = 0.4  # Of the log odds by which the models find a plant weedier.


def weigh_oddness(plants: Plants, model_odds: np.ndarray, position: Position) -> np.ndarray:
    """Log odds of 0 or less, for being weedier, much smaller or much larger than most plants in the rows."""
    in_row = position.odds > 0
    if not in_row.any():
        return np.zeros_like(model_odds)
    blurred = cv2.GaussianBlur(plants.cover_map, (0, 0), SIZE_SIGMA)
    size = plants.spread(np.log(blurred[plants.places]))
    # By area alone, a few large weeds would outvote many seedlings.
    votes = (plants.cover * np.exp(-size / 2))[in_row]
    size -= weighted_quantile(size[in_row], votes, 0.5)
    usual_odds = weighted_quantile(model_odds[in_row], votes, 0.5)

    smallest, largest = USUAL_SIZES
    smallness = np.maximum(smallest - size, 0)
    largeness = np.maximum(size - largest, 0)
    weediness = np.maximum(min(usual_odds, 0) - model_odds, 0)
    return -SMALLNESS_WEIGHT * smallness - LARGENESS_WEIGHT * largeness - WEEDINESS_WEIGHT * weediness
