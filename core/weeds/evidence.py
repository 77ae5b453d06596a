"""How far the crop rows should shift a network's odds between crop and weed.

Evidence is in log odds, so it adds up: above 0 it speaks for crop, and below 0 for weed. It is of two kinds.

1. Position. A plant in line with others is likely to be crop, and any other to be a weed.
2. Appearance. The plants off the rows show what this field's weeds look like, and such plants in the rows are
   weeds too. This is self-training: a logistic regression learns from the labels that position gives.

Weeds grow in the rows too, so both count only as far as the network is in doubt.
"""

from collections.abc import Callable

import cv2
import numpy as np
from scipy.special import expit

from .crop_rows import CropRows, find_crop_rows

LEAST_PROBABILITY = 0.004  # About one step of a byte. It keeps the log odds finite.

# A network's doubt, as `measure_doubt` gives it.
FAMILIAR_DOUBT = 0.25  # On fields like those it knows. Up to here, the rows do not count.
STRANGE_DOUBT = 0.55  # On strange fields. From here on, they count in full.

PLANT_COVER = 0.25  # A pixel with more cover than this is part of a plant.
SMALLEST_GROUND_M2 = 4  # Less ground shows no rows.
CLOSED_COVER = 0.7  # Nor does a crop that covers more than this share of the ground.

# The map in which rows are looked for.
WEED_WEIGHT = 0.5  # What the network takes for weed counts this much of what it takes for crop.
PATCH_M = 0.8  # The side of the square over which cover is evened out.
NEUTRAL_COVER = 0.1  # Denser patches are dimmed, and sparser ones brightened.
COVER_OFFSET = 0.03  # Added to a patch's cover, which bounds the brightening.
EVENING_POWER = 0.6  # At 1, all patches would come out about equally dense.

# Evidence from position.
ROW_PERCENTILE = 75  # This percentile of the plants' nearness stands for the rows' own.
NEUTRAL_NEARNESS = 0.3  # At this share of the rows' own nearness, position speaks for neither kind.
LEAF_M = 0.05  # The sigma over which nearness is averaged. Leaves reach beyond the row, and go with their plant.
ODDS_PER_NEARNESS = 5.5
MAX_ODDS_IN_ROW = 2.3  # There is a limit, since weeds grow in the rows too.
ODDS_WITHOUT_ROWS = -2.5  # Plants on margins and headlands lean to weed.

# Evidence from appearance.
FEWEST_PLANT_PIXELS = 200  # It takes more than this many to learn from.
SIZE_SIGMAS = (1, 3)  # In pixels. Blurring dims a small plant more than a large one, and so shows its size.
MAX_DEVIATIONS = 3  # Features are clipped at this many standard deviations from their mean.
RIDGE = 5  # The weight of the L2 penalty.
NEWTON_STEPS = 6


def log_odds(crop: np.ndarray, weed: np.ndarray) -> np.ndarray:
    """Of crop against weed, from their probabilities."""
    return np.log((crop + LEAST_PROBABILITY) / (weed + LEAST_PROBABILITY))


def measure_doubt(crop: np.ndarray, weed: np.ndarray) -> float:
    """From 0 if every plant pixel is surely of one kind, to 1 if all have even odds. Probabilities are in bytes.

    It is the mean of 4p(1 - p), weighted by plant cover, where p is the crop's share of that cover.
    """
    crop, weed = crop.astype(np.float32), weed.astype(np.float32)
    cover = crop + weed
    weighted_doubt = 4 * crop * weed / np.maximum(cover, 1)
    return float(weighted_doubt.sum() / max(cover.sum(), 1))


def weigh_row_evidence(
    crop: np.ndarray,
    weed: np.ndarray,
    valid: np.ndarray,
    doubt: float,
    pixel_m: float,
    read_bands: Callable[[], list[np.ndarray]],
) -> np.ndarray:
    """The log odds to add to the network's, for each pixel.

    `crop`, `weed` and `valid` are the shares of each pixel that are so, in float32 of shape (rows, columns).
    `read_bands` gives the mosaic on the same grid, and is called only if there is something to learn from it.
    """
    cover = crop + weed
    is_plant = cover > PLANT_COVER
    weight = np.clip((doubt - FAMILIAR_DOUBT) / (STRANGE_DOUBT - FAMILIAR_DOUBT), 0, 1)
    is_too_small = valid.sum() * pixel_m**2 < SMALLEST_GROUND_M2
    is_closed = cover.sum() > CLOSED_COVER * valid.sum()
    if weight == 0 or not is_plant.any() or is_too_small or is_closed:
        return np.zeros_like(cover)

    rows = find_crop_rows(_even_out(crop + WEED_WEIGHT * weed, pixel_m), valid, pixel_m)
    evidence = _weigh_position(rows, cover, is_plant, pixel_m)

    if rows.clarity > 0 and is_plant.sum() > FEWEST_PLANT_PIXELS:
        network_odds = log_odds(crop, weed)[is_plant]
        features = np.column_stack([network_odds, *_describe_plants(cover, read_bands(), is_plant)])
        crop_probability = expit(network_odds + evidence[is_plant])
        learnt_odds = _fit_log_odds(features, crop_probability)
        evidence[is_plant] += rows.clarity * (learnt_odds - network_odds)
    return (evidence * weight).astype(np.float32)


def _even_out(cover: np.ndarray, pixel_m: float) -> np.ndarray:
    """Local contrast normalization. Without it, dense patches of weed would drown the rows."""
    side = round(PATCH_M / pixel_m) | 1  # Odd, so that the square has a middle.
    patch_cover = cv2.blur(cover, (side, side))
    gain = (NEUTRAL_COVER / (patch_cover + COVER_OFFSET)) ** EVENING_POWER
    return cover * gain


def _weigh_position(rows: CropRows, cover: np.ndarray, is_plant: np.ndarray, pixel_m: float) -> np.ndarray:
    """Log odds for each pixel, from how well it lines up with other plants."""
    row_nearness = max(float(np.percentile(rows.nearness[is_plant], ROW_PERCENTILE)), 0)
    nearness = rows.nearness - NEUTRAL_NEARNESS * row_nearness

    # The mean nearness of the plant cover around each pixel.
    sigma = LEAF_M / pixel_m
    total = cv2.GaussianBlur(cover * nearness, (0, 0), sigma)
    weight = cv2.GaussianBlur(cover, (0, 0), sigma)
    odds_with_rows = np.minimum(ODDS_PER_NEARNESS * total / (weight + 1e-3), MAX_ODDS_IN_ROW)
    return rows.clarity * odds_with_rows + (1 - rows.clarity) * ODDS_WITHOUT_ROWS


def _describe_plants(cover: np.ndarray, bands: list[np.ndarray], is_plant: np.ndarray) -> list[np.ndarray]:
    """Features of size and colour, each with a value for every plant pixel."""
    sizes = [cv2.GaussianBlur(cover, (0, 0), sigma)[is_plant] for sigma in SIZE_SIGMAS]
    # In logs, a linear model can form the ratio of two bands.
    colours = [np.log(np.maximum(band[is_plant], 1e-12)) for band in bands]
    return [cover[is_plant], *sizes, *colours]


def _fit_log_odds(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Ridge logistic regression by Newton's method. Returns the log odds that it gives to its own samples.

    `features` has the shape (samples, features), and `targets` holds a probability for each sample.
    """
    standardized = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    intercept = np.ones(len(features))
    inputs = np.column_stack([standardized.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS), intercept])
    coefficients = np.zeros(inputs.shape[1])
    for _ in range(NEWTON_STEPS):
        predicted = expit(inputs @ coefficients)
        variances = predicted * (1 - predicted)
        gradient = inputs.T @ (targets - predicted) - RIDGE * coefficients
        hessian = (inputs.T * variances) @ inputs + RIDGE * np.eye(len(coefficients))
        coefficients += np.linalg.solve(hessian, gradient)
    return inputs @ coefficients
