"""Cells as runs along the lanes: joined until they make few enough polygons, none with a hole."""

import numpy as np

from ..polygonize.overlay import first_for_both, label_components
from ..polygonize.runs import Runs

HALVINGS = 7


def pieces(runs: Runs) -> np.ndarray:
    """A number for each run. A piece has one run in each lane that it reaches, so it cannot have a hole."""
    pairs, shared = runs.touching()
    pairs = pairs[
        :, np.argsort(-shared, kind="stable")
    ]  # Where runs fork or meet, those that share the most go on.
    return label_components(len(runs.starts), pairs[:, first_for_both(pairs)])


def _bridged(runs: Runs, longest: float) -> Runs:
    """With the sprayer left on over the short gaps between two patches."""
    first = runs.starts % runs.shape[1] == 0
    on = runs.values | ((runs.lengths <= longest) & ~first & ~np.append(first[1:], True))
    kept = first | (on != np.roll(on, 1))
    return Runs(runs.starts[kept], on[kept], runs.shape)


def within(cells: np.ndarray, most: int) -> Runs:
    """The least spraying that keeps every cell on in at most this many pieces, by wider lanes and bridged gaps."""
    if pieces(runs := Runs.encode(cells)).max() < most:
        return runs
    chosen, lanes, width, least = np.full_like(cells, cells.any()), cells, 1, cells.size
    while len(lanes) > 1 and lanes.sum() * width < least:
        runs, low, high = Runs.encode(lanes), 0.5, float(cells.shape[1])
        if pieces(_bridged(runs, high)).max() < most:
            for _ in range(HALVINGS):
                middle = np.sqrt(low * high)
                low, high = (low, middle) if pieces(_bridged(runs, middle)).max() < most else (middle, high)
            best = _bridged(runs, high)
            if (sprayed := best.lengths[best.values].sum() * width) < least:
                chosen, least = best.decode(best.values).repeat(width, 0)[: len(cells)], sprayed
        lanes, width = np.logical_or.reduceat(lanes, np.arange(0, len(lanes), 2)), 2 * width
    return Runs.encode(chosen)
