"""The plants in a window of a prediction, as a graph of small squares.

Squares that touch are linked, and strongly so if they look alike. A plant is then a well-linked part of the graph.
Evidence spreads along the links, so a whole plant gets one verdict, even where it touches another.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import sparse

from ..inference.store import MAX_PROBABILITY

SQUARE_CM = 3.2  # The side of a square, unless pixels are larger.
LEAST_PROBABILITY = 0.004  # About one step of a byte. It keeps the log odds finite.
LEAST_COVER = 0.04  # A square with less plant in it is left out.
NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))  # Rows and columns. The other four are these in reverse.
WALK_STEPS = 1  # And this many more for each square of the plants' radius, squared:
STEPS_PER_SQUARE = 1.5
WIDEST_WALK = 4  # Squares of radius.
RADIUS_QUANTILE = 0.85  # Of the distances from within plants to the soil.
LINKED_ODDS = 2.0  # A link is weaker by e where the network's log odds differ by this much.


def log_odds(crop: np.ndarray, weed: np.ndarray) -> np.ndarray:
    """Of crop against weed, from their probabilities."""
    cover = np.maximum(crop + weed, 1e-9)
    return np.log((crop / cover + LEAST_PROBABILITY) / (weed / cover + LEAST_PROBABILITY))


def choose_square_side(pixel_cm: float) -> int:
    """In pixels."""
    return max(1, round(SQUARE_CM / pixel_cm))


@dataclass(frozen=True)
class Plants:
    """The maps have a value for each square. The other arrays have one for each square that holds plant."""

    square_m: float
    valid_map: np.ndarray  # The share that has data.
    cover_map: np.ndarray  # The share that is plant.
    places: tuple[np.ndarray, np.ndarray]  # Rows and columns in those maps.
    odds: np.ndarray  # The network's log odds of crop against weed.

    @classmethod
    def find(cls, crop: np.ndarray, weed: np.ndarray, valid: np.ndarray, pixel_cm: float) -> Plants:
        """The arrays cover whole squares. `crop` and `weed` are probabilities in bytes."""
        side = choose_square_side(pixel_cm)
        crop, weed, valid = (
            average_squares(plane, side) / np.float32(MAX_PROBABILITY)
            for plane in (crop, weed, valid * np.uint8(MAX_PROBABILITY))
        )
        cover = crop + weed
        rows, columns = np.nonzero(cover >= LEAST_COVER)
        places = rows, columns
        return cls(side * pixel_cm / 100, valid, cover, places, log_odds(crop[places], weed[places]))

    @cached_property
    def cover(self) -> np.ndarray:
        return self.cover_map[self.places]

    @cached_property
    def radius(self) -> float:
        """About that of the larger plants' solid middles, in squares."""
        is_solid = self.cover_map > 0.5
        if is_solid.all() or not is_solid.any():
            return 0.0
        depth = cv2.distanceTransform(is_solid.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
        return float(np.quantile(depth[is_solid], RADIUS_QUANTILE))

    def draw_map(self, values: np.ndarray, elsewhere: float = 0) -> np.ndarray:
        drawn = np.full(self.cover_map.shape, elsewhere, values.dtype)
        drawn[self.places] = values
        return drawn

    def interpolate(self, values: np.ndarray, side: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Bilinear values at some pixels, with `side` of them to a square. Each square counts by its cover."""
        total, cover = (
            cv2.resize(self.draw_map(np.asarray(each, np.float32)), None, fx=side, fy=side)[rows, columns]
            for each in (values * self.cover, self.cover)
        )
        return total / np.maximum(cover, 1e-9)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The mean of `values` over each square's plant, by a random walk along the links."""
        for _ in range(WALK_STEPS + round(min(self.radius, WIDEST_WALK) ** 2 * STEPS_PER_SQUARE)):
            values = self._walk @ values
        return values

    @cached_property
    def _walk(self) -> sparse.csr_array:
        """The chance of a step from each square to each other one, or of staying."""
        first, second = self._pair_neighbours()
        strengths = np.exp(-np.abs(self.odds[first] - self.odds[second]) / LINKED_ODDS)
        count = len(self.odds)
        links = sparse.csr_array((strengths, (first, second)), shape=(count, count))
        # A square that is mostly soil says little, so the walk favours the full ones.
        steps = (links + links.T + sparse.eye_array(count, dtype=np.float32)) * self.cover
        return sparse.csr_array(steps / steps.sum(axis=1)[:, None])

    def _pair_neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the two squares of each pair that touch."""
        own = np.arange(len(self.odds))
        numbers = np.pad(self.draw_map(own, elsewhere=-1), 1, constant_values=-1)
        rows, columns = self.places
        beside = np.stack([numbers[rows + 1 + down, columns + 1 + right] for down, right in NEIGHBOURS])
        touches = beside >= 0
        return np.broadcast_to(own, beside.shape)[touches], beside[touches]


def average_squares(plane: np.ndarray, side: int) -> np.ndarray:
    rows, columns = plane.shape
    return cv2.resize(plane, (columns // side, rows // side), interpolation=cv2.INTER_AREA)


def weighted_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))
