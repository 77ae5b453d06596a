"""A raster as runs of one value along its rows. There are far fewer runs than pixels."""

from dataclasses import dataclass

import numpy as np

from .overlay import label_components


@dataclass(frozen=True)
class Runs:
    starts: np.ndarray  # Counting pixels through all rows in turn.
    values: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def encode(cls, raster: np.ndarray) -> Runs:
        changes = np.ones(raster.shape, bool)
        np.not_equal(raster[:, 1:], raster[:, :-1], out=changes[:, 1:])
        starts = np.flatnonzero(changes)
        return cls(starts, raster[np.divmod(starts, raster.shape[1])], (raster.shape[0], raster.shape[1]))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=self.shape[0] * self.shape[1])

    def decode(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, self.lengths).reshape(self.shape)

    def touching(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of runs of one value that lie one above the other, and for how many pixels."""
        width, end = self.shape[1], self.shape[1] * (self.shape[0] - 1)
        cuts = np.sort(
            np.r_[self.starts[self.starts < end], self.starts[self.starts >= width] - width], kind="stable"
        )
        pairs, shared = np.searchsorted(self.starts, [cuts, cuts + width], "right") - 1, np.diff(cuts, append=end)
        kept = np.equal(*self.values[pairs]) & (shared > 0)
        return pairs[:, kept], shared[kept]

    def label_regions(self) -> np.ndarray:
        """For each run, its edge-connected region, from 1; or 0 where the value is 0."""
        found, numbers = self.values != 0, np.zeros(len(self.starts), np.int32)
        numbers[found] = (
            np.unique(label_components(len(numbers), self.touching()[0])[found], return_inverse=True)[1] + 1
        )
        return numbers
