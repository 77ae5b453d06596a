"""Cells as runs along the lanes: joined until they make few enough polygons, none with a hole."""

import numpy as np

from ..polygonize.graph import label_components, pick_mutual_firsts
from ..polygonize.runs import Runs

BISECTIONS = 7  # In the search for the longest gap to bridge. They find it to within some percent.


def stack_runs(runs: Runs) -> np.ndarray:
    """The number of each run's stack, from 0. Each stack becomes a polygon, sprayed or not.

    A stack has one run in each lane that it reaches, so it cannot have a hole. Where runs fork or meet, those that
    share the most cells go on.
    """
    pairs, shared = runs.find_touching()
    pairs = pairs[:, np.argsort(-shared, kind="stable")]
    return label_components(len(runs.starts), pairs[:, pick_mutual_firsts(pairs)])


def simplify_cells(cells: np.ndarray, most: int) -> Runs:
    """The least spraying that keeps every cell on, in at most this many stacks.

    Two things lower the count: leaving the sprayer on over short gaps, and switching neighbouring lanes together.
    Lanes are doubled in width again and again; for each width, the shortest gaps that suffice are bridged.
    """
    runs = Runs.encode(cells)
    if _fits(runs, most):
        return runs
    best, least_sprayed = np.full_like(cells, cells.any()), cells.size
    lanes, width = cells, 1
    while len(lanes) > 1 and lanes.sum() * width < least_sprayed:
        if bridged := _bridge_enough(Runs.encode(lanes), most):
            sprayed = bridged.lengths[bridged.values].sum() * width
            if sprayed < least_sprayed:
                best = bridged.decode(bridged.values).repeat(width, axis=0)[: len(cells)]
                least_sprayed = sprayed
        lanes = np.logical_or.reduceat(lanes, np.arange(0, len(lanes), 2))
        width *= 2
    return Runs.encode(best)


def _fits(runs: Runs, most: int) -> bool:
    return stack_runs(runs).max() < most


def _bridge_enough(runs: Runs, most: int) -> Runs | None:
    """Bisection, on a log scale, for the longest gap to bridge. None if bridging all gaps is too little."""
    too_short, enough = 0.5, float(runs.shape[1])
    if not _fits(_bridge_gaps(runs, enough), most):
        return None
    for _ in range(BISECTIONS):
        middle = np.sqrt(too_short * enough)
        if _fits(_bridge_gaps(runs, middle), most):
            enough = middle
        else:
            too_short = middle
    return _bridge_gaps(runs, enough)


def _bridge_gaps(runs: Runs, longest: float) -> Runs:
    """With the sprayer left on over gaps of up to `longest` cells between two patches."""
    starts_lane = runs.starts % runs.shape[1] == 0
    ends_lane = np.append(starts_lane[1:], True)
    is_on = runs.values | ((runs.lengths <= longest) & ~starts_lane & ~ends_lane)
    starts_run = starts_lane | (is_on != np.roll(is_on, 1))
    return Runs(runs.starts[starts_run], is_on[starts_run], runs.shape)
