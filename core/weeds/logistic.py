"""Logistic regression with soft labels, small enough to fit in a few milliseconds."""

import numpy as np
from scipy.special import expit

NEWTON_STEPS = 6


def fit_logistic(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, ridge: float
) -> tuple[np.ndarray, float]:
    """The coefficients and the intercept, by Newton's method.

    `features` are (samples, features). Each sample has a probability as its target, and a weight in the mean loss.
    `ridge` is the weight of the L2 penalty against that mean. The intercept has a tenth of it.
    """
    inputs = np.column_stack([features, np.ones(len(features))])
    shares = weights / weights.sum()
    penalty = np.append(np.full(features.shape[1], ridge), ridge / 10)
    coefficients = np.zeros(inputs.shape[1])
    for _ in range(NEWTON_STEPS):
        predicted = expit(inputs @ coefficients)
        gradient = inputs.T @ (shares * (targets - predicted)) - penalty * coefficients
        hessian = (inputs.T * (shares * predicted * (1 - predicted))) @ inputs + np.diag(penalty)
        coefficients += np.linalg.solve(hessian, gradient)
    return coefficients[:-1].astype(np.float32), float(coefficients[-1])
