"""Adding up the evidence on whether each plant is crop or weed.

Evidence is in log odds, so it adds up: above 0 it speaks for crop, and below 0 for weed. The models speak first,
from what they know of other fields. This field's own evidence is a plant's place among the rows, and its likeness
to the other plants. Weeds grow in the rows too, so that counts only as far as the network is in doubt.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .appearance import learn_odds
from .close_look import Descriptions
from .oddness import weigh_oddness
from .plants import Plants, weighted_quantile
from .position import Position, weigh_position

COARSEST_SQUARE_M = 0.05  # Coarser squares show neither single plants nor rows.

# The network's doubt, as `measure_doubt` gives it.
FAMILIAR_DOUBT = 0.2  # On fields like those it knows. Up to here, no other evidence counts.
STRANGE_DOUBT = 0.35  # On strange fields. From here on, all of it counts in full.
CROWDING_DOUBT = 0.4  # This much, in a closed stand, comes from leaves that overlap and not from strange plants.
LEAST_CROP_ODDS = 0.3  # For the usual plant in clear rows.

FAMILIAR_BIAS = -0.5  # The network alone gives weeds that touch the crop to the crop.

# The verdict on a strange field.
MODEL_WEIGHT = 0.25
APPEARANCE_WEIGHT = 0.4
POSITION_WEIGHT = 0.8
FEWEST_SQUARES = 50  # It takes this many to learn from.


class Verdict(NamedTuple):
    """A value for each square of the plants."""

    odds: np.ndarray  # Log odds of crop against weed.
    row_clarity: np.ndarray  # From 0 where no rows were found, to 1.


def weigh_evidence(plants: Plants, looks: np.ndarray, described: Descriptions, use_rows: bool) -> Verdict:
    """`looks` are features of colour, as (squares, features)."""
    if plants.square_m > COARSEST_SQUARE_M:
        return Verdict(plants.odds, np.zeros_like(plants.odds))
    models = plants.odds.copy()
    models[described.numbers] += described.odds
    models = plants.spread(models)
    if not use_rows or len(models) < FEWEST_SQUARES:
        return Verdict(models, np.zeros_like(models))

    position = weigh_position(plants, models)
    for_unknown_crop = _weigh_unknown_crop(plants, models, position)
    models += for_unknown_crop
    doubt = measure_doubt(plants.odds + for_unknown_crop, plants.cover)
    doubt -= CROWDING_DOUBT * plants.cover.sum() / plants.valid_map.sum()
    strangeness = float(np.interp(doubt, (FAMILIAR_DOUBT, STRANGE_DOUBT), (0, 1)))
    on_familiar_field = plants.spread(plants.odds) + FAMILIAR_BIAS
    if not strangeness:
        return Verdict(on_familiar_field, position.clarity)

    appearance = _weigh_appearance(plants, looks, described, labels=models + position.odds)
    on_strange_field = MODEL_WEIGHT * models + APPEARANCE_WEIGHT * appearance + POSITION_WEIGHT * position.odds
    on_strange_field += weigh_oddness(plants, models, position)
    odds = (1 - strangeness) * on_familiar_field + strangeness * plants.spread(on_strange_field)
    return Verdict(odds, position.clarity)


def measure_doubt(odds: np.ndarray, weights: np.ndarray) -> float:
    """The weighted mean of 4p(1 - p): from 0 if all these log odds are sure, to 1 if all are even."""
    probability = expit(odds)
    return float(np.average(4 * probability * (1 - probability), weights=weights))


def _weigh_unknown_crop(plants: Plants, model_odds: np.ndarray, position: Position) -> np.ndarray:
    """Most of what stands in rows was sown. If the models call it weed, they do not know this crop.

    These log odds then raise all of theirs together, which keeps their order and leaves the models in doubt.
    """
    in_row = position.odds > 0
    if not in_row.any():
        return np.zeros_like(model_odds)
    usual = weighted_quantile(model_odds[in_row], plants.cover[in_row], 0.5)
    return max(LEAST_CROP_ODDS - usual, 0) * position.clarity


def _weigh_appearance(
    plants: Plants, looks: np.ndarray, described: Descriptions, labels: np.ndarray
) -> np.ndarray:
    """The described squares learn from their traits too. Their labels also teach the other squares."""
    features = np.column_stack([plants.odds, looks])
    odds = learn_odds(features, labels, plants.cover)
    seen = described.numbers
    if len(seen) >= FEWEST_SQUARES:
        with_traits = np.column_stack([features[seen], described.odds, described.traits])
        odds[seen] = learn_odds(with_traits, labels[seen], plants.cover[seen])
    return odds
