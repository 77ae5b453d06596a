"""Cells as runs along the lanes: joined until they make few enough polygons, none with a hole."""

from dataclasses import dataclass

import numpy as np

from ..objects.overlay import first_for_both, groups

HALVINGS = 7


@dataclass(frozen=True)
class Runs:
    """Stretches of one state, which together cover a grid. Places count cells through all lanes in turn."""

    starts: np.ndarray
    on: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def of(cls, cells: np.ndarray) -> "Runs":
        changes = np.ones(cells.shape, bool)
        np.not_equal(cells[:, 1:], cells[:, :-1], out=changes[:, 1:])
        starts = np.flatnonzero(changes)
        return cls(starts, cells.ravel()[starts], (cells.shape[0], cells.shape[1]))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=self.shape[0] * self.shape[1])

    def painted(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, self.lengths).reshape(self.shape)

    def bridged(self, longest: float) -> "Runs":
        """With the sprayer left on over the short gaps between two patches."""
        first = self.starts % self.shape[1] == 0
        on = self.on | ((self.lengths <= longest) & ~first & ~np.append(first[1:], True))
        kept = first | (on != np.roll(on, 1))
        return Runs(self.starts[kept], on[kept], self.shape)

    def pieces(self) -> np.ndarray:
        """A number for each run. A piece has one run in each lane that it reaches, so it cannot have a hole."""
        width, end = self.shape[1], self.shape[1] * (self.shape[0] - 1)
        cuts = np.union1d(self.starts[self.starts < end], self.starts[self.starts >= width] - width)
        pairs = np.searchsorted(self.starts, [cuts, cuts + width], "right") - 1
        order = np.argsort(-np.diff(cuts, append=end), kind="stable")
        pairs = pairs[:, order[np.equal(*self.on[pairs[:, order]])]]
        # Where runs fork or meet, those that share the most go on.
        return groups(len(self.starts), pairs[:, first_for_both(pairs)])

    def count(self) -> int:
        return int(self.pieces().max()) + 1


def within(cells: np.ndarray, most: int) -> Runs:
    """The least spraying that keeps every cell on in at most this many pieces, by wider lanes and bridged gaps."""
    if (runs := Runs.of(cells)).count() <= most:
        return runs
    choices, lanes, width = [np.ones_like(cells) & cells.any()], cells, 1
    least = choices[0].size
    while len(lanes) > 1 and lanes.sum() * width < least:
        runs, low, high = Runs.of(lanes), 0.5, float(cells.shape[1])
        if runs.bridged(high).count() <= most:
            for _ in range(HALVINGS):
                middle = np.sqrt(low * high)
                low, high = (low, middle) if runs.bridged(middle).count() <= most else (middle, high)
            best = runs.bridged(high)
            if (sprayed := best.lengths[best.on].sum() * width) < least:
                choices, least = [best.painted(best.on).repeat(width, 0)[: len(cells)]], sprayed
        lanes, width = np.logical_or.reduceat(lanes, np.arange(0, len(lanes), 2)), 2 * width
    return Runs.of(choices[0])
