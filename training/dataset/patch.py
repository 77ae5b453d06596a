"""A rectangle of imagery with its labels. It holds arrays, and knows nothing of maps."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Patch:
    """The labelled pixels have a margin of unlabelled context. Arrays are (rows, columns) unless noted."""

    mosaic_index: int
    corner: tuple[int, int]  # The column and row of its top left, on the mosaic's working grid.
    pixel_area: float  # In square metres.
    image: np.ndarray  # (rows, columns, bands): the card's bands, scaled as they are for mapping.
    valid: np.ndarray  # Where the mosaic has data.
    classes: np.ndarray
    weights: np.ndarray  # In the loss: 1 where the class is known, 0 where it is not, and between in doubt.
    crowns: np.ndarray | None = None  # For a tree model: a number for each tree, and 0 elsewhere.

    @property
    def labelled(self) -> np.ndarray:
        return self.weights > 0

    def count_pixels(self, class_count: int) -> np.ndarray:
        """The labelled pixels of each class."""
        return np.bincount(self.classes[self.labelled], minlength=class_count)
