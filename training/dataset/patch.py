"""A piece of labelled ground, with some context around it. This holds arrays, and knows nothing of maps."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Piece:
    site: int
    corner: tuple[int, int]  # Column and row on the site's working grid.
    pixel_area: float
    image: np.ndarray  # The card's bands, last, scaled as they are for mapping.
    valid: np.ndarray
    classes: np.ndarray
    certainty: np.ndarray  # 1 where the class is known, 0 where it is not.
    crowns: np.ndarray | None = None  # A number for each tree.

    @property
    def known(self) -> np.ndarray:
        return self.certainty > 0

    def counts(self, classes: int) -> np.ndarray:
        return np.bincount(self.classes[self.known], minlength=classes)
