"""Learning what this field's crop and weeds look like, from its own plants.

This is self-training. The networks and the rows give each plant a first, noisy label, and a logistic regression on
how the plants look learns from those. It cannot follow the noise, so a weed in a row gets the verdict of its like
between the rows, and a stray crop plant that of the rows.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from .logistic import fit_logistic
from .plants import Plants

MOST_SAMPLES = 6000  # Squares to learn from.
SIZE_SIGMAS = (1, 3)  # In squares. Blurring dims a small plant more than a large one, and so shows its size.
DARKEST = 0.05  # Of a band's mean over the plants. It keeps the logarithms finite.
MAX_DEVIATIONS = 3  # Features are clipped at this many standard deviations from their mean.
RIDGE = 0.01


def measure_looks(plants: Plants, bands: Sequence[np.ndarray]) -> np.ndarray:
    """Features of size and colour, as (squares, features). Each band has a value for each square of the maps."""
    sizes = [cv2.GaussianBlur(plants.cover_map, (0, 0), sigma)[plants.places] for sigma in SIZE_SIGMAS]
    # In logs, a linear model can form the ratio of two bands.
    values = [band[plants.places] for band in bands]
    colours = [np.log(np.maximum(band, DARKEST * abs(band.mean()) + 1e-12)) for band in values]
    return np.column_stack([plants.cover, *sizes, *colours])


def learn_odds(features: np.ndarray, crop_odds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The log odds that the `features` give to each square, when they learn from its `crop_odds`."""
    standardized = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    standardized = standardized.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
    sample = np.s_[:: 1 + len(features) // MOST_SAMPLES]
    coefficients, intercept = fit_logistic(standardized[sample], expit(crop_odds[sample]), weights[sample], RIDGE)
    return standardized @ coefficients + intercept
