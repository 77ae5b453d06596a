"""Run-length encoding: a raster as runs of one value along its rows. There are far fewer runs than pixels."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Runs:
    """Every pixel is in a run, and every row begins a new one.

    raster   0 0 7 7 7      starts   0 2 5 6 9
             0 7 7 7 0      values   0 7 0 7 0
    """

    starts: np.ndarray  # Flat indices into the raster.
    values: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def encode(cls, raster: np.ndarray) -> Runs:
        height, width = raster.shape
        is_start = np.ones(raster.shape, bool)
        np.not_equal(raster[:, 1:], raster[:, :-1], out=is_start[:, 1:])
        starts = np.flatnonzero(is_start)
        rows, columns = np.divmod(starts, width)
        return cls(starts, raster[rows, columns], (height, width))

    @property
    def lengths(self) -> np.ndarray:
        height, width = self.shape
        return np.diff(self.starts, append=height * width)

    def decode(self, values: np.ndarray) -> np.ndarray:
        """A raster in which each run has its entry of `values`."""
        return np.repeat(values, self.lengths).reshape(self.shape)

    def find_touching(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of runs of one value that lie one above the other, and for how many pixels they do.

        The pairs have the shape (2, pairs), with the index of the upper run first.
        """
        height, width = self.shape
        last_row = width * (height - 1)
        # Each row is cut wherever a run starts in it, or in the row below. A stretch between two cuts then lies
        # in one run, and above one other.
        own_starts = self.starts[self.starts < last_row]
        starts_below = self.starts[self.starts >= width] - width
        cuts = np.sort(np.concatenate([own_starts, starts_below]), kind="stable")
        stretch_lengths = np.diff(cuts, append=last_row)

        pairs = np.searchsorted(self.starts, [cuts, cuts + width], side="right") - 1
        upper_values, lower_values = self.values[pairs]
        touch = (upper_values == lower_values) & (stretch_lengths > 0)
        return pairs[:, touch], stretch_lengths[touch]
