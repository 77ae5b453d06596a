"""Learning what this field's crop and weeds look like, from its own plants.

This is self-training. The networks and the rows give each plant a first, noisy label, and a logistic regression on
how the plants look learns from those. It cannot follow the noise, so a weed in a row gets the verdict of its like
between the rows, and a stray crop plant that of the rows.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from .logistic import fit_logistic
from .plants import Plants

MOST_SAMPLES = 6000  # Squares to learn from.
DARKEST = 0.05  # Of a band's mean over the plants. It keeps the logarithms finite.
MAX_DEVIATIONS = 3  # Features are clipped at this many standard deviations from their mean.
RIDGE = 0.01


def measure_looks(plants: Plants, bands: Sequence[np.ndarray]) -> np.ndarray:
    """Features of colour, as (squares, features). Each band has a value for each square of the maps."""
    # In logs, a linear model can form the ratio of two bands.
    values = [band[plants.places] for band in bands]
    return np.column_stack([np.log(np.maximum(band, DARKEST * abs(band.mean()) + 1e-12)) for band in values])


def learn_odds(features: np.ndarray, crop_odds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The log odds that the `features` give to each square, when they learn from its `crop_odds`."""
    standardized = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    standardized = standardized.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
    sample = np.s_[:: 1 + len(features) // MOST_SAMPLES]
    coefficients, intercept = fit_logistic(standardized[sample], expit(crop_odds[sample]), weights[sample], RIDGE)
    return standardized @ coefficients + intercept
