"""How far the rows should shift a network's odds between crop and weed."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.special import expit

from .crop_rows import CropRows

SURE, UNSURE = 0.25, 0.55  # A network's mean doubt on fields like those it knows, and on strange ones.
STRENGTH = 5.5
IN_ROW = 2.3  # At most, since weeds grow in the rows too.
LEAF_M, PATCH_M = 0.05, 0.8
ROWLESS = 2.5  # Towards weed, on margins and headlands.
SMALLEST_M2 = 4  # Less ground shows no rows.
CLOSED = 0.7  # Nor does a crop with more cover than this.


def log_odds(crop: np.ndarray, weed: np.ndarray) -> np.ndarray:
    return np.log((crop + 0.004) / (weed + 0.004))


def shift(
    crop: np.ndarray,
    weed: np.ndarray,
    valid: np.ndarray,
    doubt: float,
    pixel_m: float,
    bands: Callable[[], list[np.ndarray]],
) -> np.ndarray:
    """Log odds to add for crop, from the shares of each pixel that are crop, weed and valid.

    Weeds grow in the rows too, so the rows count only as far as the network is in doubt, from 0 to 1.
    """
    cover, need = crop + weed, np.clip((doubt - SURE) / (UNSURE - SURE), 0, 1)
    plants = cover > 0.25
    if (
        not need
        or not plants.any()
        or valid.sum() * pixel_m**2 < SMALLEST_M2
        or cover.sum() > CLOSED * valid.sum()
    ):
        return np.zeros_like(cover)
    sown = crop + 0.5 * weed
    # Dense patches of weed would drown the rows.
    sown *= (0.1 / (cv2.blur(sown, (round(PATCH_M / pixel_m) | 1,) * 2) + 0.03)) ** 0.6
    rows = CropRows.of(sown, valid, pixel_m)
    place = rows.nearness - 0.3 * max(float(np.percentile(rows.nearness[plants], 75)), 0)
    # Leaves reach beyond the row, and go with their plant.
    total, weight = (cv2.GaussianBlur(plane, (0, 0), LEAF_M / pixel_m) for plane in (cover * place, cover))
    found = rows.clarity * np.minimum(STRENGTH * total / (weight + 1e-3), IN_ROW) - ROWLESS * (1 - rows.clarity)
    if rows.clarity and plants.sum() > 200:
        odds = log_odds(crop, weed)[plants]
        sizes = [cv2.GaussianBlur(cover, (0, 0), sigma) for sigma in (1, 3)]
        looks = [
            plane[plants] for plane in (cover, *sizes, *(np.log(np.maximum(band, 1e-12)) for band in bands()))
        ]
        # Plants off the rows show what this field's weeds look like, and such plants in the rows are weeds too.
        found[plants] += rows.clarity * (
            _regressed(np.column_stack([odds, *looks]), expit(odds + found[plants])) - odds
        )
    return (found * need).astype(np.float32)


def _regressed(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The log odds that a logistic regression on these features gives."""
    scaled = ((features - features.mean(0)) / (features.std(0) + 1e-6)).clip(-3, 3)
    inputs, ridge = np.column_stack([scaled, np.ones(len(scaled))]), 5
    weights = np.zeros(inputs.shape[1])
    for _ in range(6):
        chances = expit(inputs @ weights)
        curvature = (inputs.T * (chances * (1 - chances))) @ inputs + ridge * np.eye(len(weights))
        weights += np.linalg.solve(curvature, inputs.T @ (targets - chances) - ridge * weights)
    return inputs @ weights
