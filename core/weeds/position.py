"""What a plant's place says: one that is in line with others is likely to be crop, and any other to be a weed."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage
from scipy.special import expit

from .crop_rows import find_crop_rows
from .plants import Plants, weighted_quantile

SMALLEST_GROUND_M2 = 0.6  # Less ground shows no rows.
AMPLE_GROUND_M2 = 8  # The rows on less ground than this count for less.
CLOSED_COVER = 0.7  # A crop that covers more than this share of the ground hides its rows.

# The map in which rows are looked for.
WEED_WEIGHT = 0.2  # What is taken for weed counts this much of what is taken for crop.
PATCH_M = 0.8  # The side of the square over which cover is evened out.
NEUTRAL_COVER = 0.1  # Denser patches are dimmed, and sparser ones brightened.
COVER_OFFSET = 0.03  # Added to a patch's cover, which bounds the brightening.
EVENING_POWER = 0.6  # At 1, all patches would come out about equally dense.

ROW_QUANTILE = 0.75  # This quantile of the plants' nearness stands for the rows' own.
NEUTRAL_NEARNESS = 0.45  # At this share of the rows' own nearness, position speaks for neither kind.
AMPLE_LENGTH_QUANTILE = 0.7  # Of the lengths of ground along the rows. Position counts less on shorter ones.
ODDS_PER_NEARNESS = 5.5
MAX_ODDS_IN_ROW = 3.0  # The limit is lower here, since weeds grow in the rows too.
MAX_ODDS_OFF_ROW = 5.0
ODDS_WITHOUT_ROWS = -2.0  # Plants on margins and headlands lean to weed.


class Position(NamedTuple):
    """A value for each square of the plants."""

    odds: np.ndarray  # Log odds of crop against weed.
    clarity: np.ndarray  # Of the rows around it: from 0 for none, to 1.


def weigh_position(plants: Plants, crop_odds: np.ndarray) -> Position:
    """`crop_odds` are what is believed so far. Each separate piece of ground has rows of its own."""
    odds, clarity, weight = np.zeros((3, *plants.cover_map.shape), np.float32)
    sown = plants.draw_map(plants.cover * (WEED_WEIGHT + (1 - WEED_WEIGHT) * expit(crop_odds)))
    pieces, _ = ndimage.label(plants.valid_map > 0.5)
    for number, box in enumerate(ndimage.find_objects(pieces), start=1):
        piece = pieces[box] == number
        ground_m2 = piece.sum() * plants.square_m**2
        cover = plants.cover_map[box] * piece
        is_open = 0 < cover.sum() < CLOSED_COVER * piece.sum()
        if not is_open or ground_m2 < SMALLEST_GROUND_M2:
            continue
        evened = _even_out(sown[box] * piece, plants.square_m)
        rows = find_crop_rows(evened, piece.astype(np.float32), plants.square_m, plants.radius * plants.square_m)
        in_rows = weighted_quantile(rows.nearness[cover > 0], cover[cover > 0], ROW_QUANTILE)
        nearness = rows.nearness[piece] - NEUTRAL_NEARNESS * max(in_rows, 0)
        # In a corner, a row is too short to be seen.
        length = rows.length[piece] / np.quantile(rows.length[piece], AMPLE_LENGTH_QUANTILE)
        odds[box][piece] = ODDS_PER_NEARNESS * nearness * length.clip(0, 1)
        clarity[box][piece] = rows.clarity
        weight[box][piece] = min(ground_m2 / AMPLE_GROUND_M2, 1) ** 0.5

    # Leaves reach beyond the row, and go with their plant.
    with_rows = plants.spread(odds[plants.places]).clip(-MAX_ODDS_OFF_ROW, MAX_ODDS_IN_ROW)
    clarity, weight = clarity[plants.places], weight[plants.places]
    return Position(weight * (clarity * with_rows + (1 - clarity) * weight * ODDS_WITHOUT_ROWS), clarity)


def _even_out(cover: np.ndarray, pixel_m: float) -> np.ndarray:
    """Local contrast normalization. Without it, dense patches of weed would drown the rows."""
    side = round(PATCH_M / pixel_m) | 1  # Odd, so that the square has a middle.
    patch_cover = cv2.blur(cover, (side, side))
    gain = (NEUTRAL_COVER / (patch_cover + COVER_OFFSET)) ** EVENING_POWER
    return cover * gain
