"""Finding the same trees in two flights that do not quite line up. This is point-set registration:

1. A Hough transform: each pair of an earlier and a later tree votes for the shift between them.
2. Of the shifts with most votes, the one that fits the places and crown sizes best is taken.
3. As in iterative closest point (ICP), trees are paired and the shift is fitted again, here around each tree.

Places and shifts are complex, in metres: see `places`.
"""

import numpy as np
from scipy import ndimage

from ...polygonize.graph import pick_mutual_firsts
from .places import as_xy, find_close_pairs, find_nearest

# The vote.
BIN_M = 0.05
BLUR_M = 0.2  # Votes about this close together count for the same shift.
PEAK_WINDOW_BINS = 15  # A peak is the highest bin in a square of this side.
CANDIDATE_SHIFTS = 5

# The choice among the shifts.
MISFIT_DECAY = 2  # A pair scores 1 + exp(-MISFIT_DECAY * misfit).
NO_PAIRS_SCORE = 2.0  # The same as for one perfect pair.

# The drift.
DRIFT_ROUNDS = 3
DRIFT_PAIRS = 30  # The nearest pairs, whose median shift is the one at a tree.

# A crown's middle moves as it grows or is pruned: by its radius, but never half-way to the next tree.
SMALLEST_RADIUS_M = 1
LONGEST_REACH_SPACINGS = 0.5
LONGEST_REACH_M = 10


def match_trees(
    earlier: np.ndarray, later: np.ndarray, areas: tuple[np.ndarray, np.ndarray], max_shift_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the same trees in both flights, of shape (2, pairs); and the shift at each earlier tree.

    `areas` has the crowns' m² in the earlier and in the later flight. `max_shift_m` is in metres, and 0 says that
    the flights line up. A shift leads from the earlier flight to the later.
    """
    if not len(earlier) or not len(later):
        return np.zeros((2, 0), int), np.zeros(len(earlier), complex)
    reach_m = _measure_reach(earlier, areas[0])
    candidates = _vote_for_shifts(earlier, later, max_shift_m)
    scores = [_score_shift(shift, earlier, later, areas, reach_m) for shift in candidates]
    shifts = np.full(len(earlier), candidates[np.argmax(scores)])
    if max_shift_m:
        shifts = _follow_drift(earlier, later, shifts, reach_m)
    return _pair_nearest(earlier + shifts, later, reach_m), shifts


def _measure_reach(places: np.ndarray, areas_m2: np.ndarray) -> np.ndarray:
    """How far from each tree its partner may lie, in metres, once the shift is taken out."""
    distances, _ = find_nearest(places, places, 2)
    spacing_m = np.median(distances[:, -1]) or np.inf  # A lone tree finds only itself.
    radius_m = np.maximum(np.sqrt(areas_m2 / np.pi), SMALLEST_RADIUS_M)
    return np.minimum(radius_m, LONGEST_REACH_SPACINGS * spacing_m)


def _vote_for_shifts(earlier: np.ndarray, later: np.ndarray, max_shift_m: float) -> list[complex]:
    """The commonest offsets from trees of one flight to trees of the other, the commonest first."""
    old, new = find_close_pairs(earlier, later, max_shift_m)
    if not len(old):
        return [0j]
    offsets = later[new] - earlier[old]

    zero_bin = round(max_shift_m / BIN_M) + 1
    x_bin, y_bin = (as_xy(offsets) / BIN_M).round().astype(int).T + zero_bin
    votes = np.zeros((2 * zero_bin + 1, 2 * zero_bin + 1))
    np.add.at(votes, (x_bin, y_bin), 1)
    votes = ndimage.gaussian_filter(votes, BLUR_M / BIN_M, mode="constant")

    is_peak = (votes == ndimage.maximum_filter(votes, PEAK_WINDOW_BINS)) & (votes > 0)
    highest = np.argsort(-votes[is_peak])[:CANDIDATE_SHIFTS]
    peak_bins = np.argwhere(is_peak)[highest]
    peaks = ((peak_bins - zero_bin) * BIN_M) @ [1, 1j]
    return [_refine_peak(peak, offsets) for peak in peaks]


def _refine_peak(peak: complex, offsets: np.ndarray) -> complex:
    """The mean of the offsets around a peak, which is finer than its bin; or else the nearest offset."""
    distances = abs(offsets - peak)
    return offsets[distances <= max(BLUR_M, distances.min())].mean()


def _score_shift(
    shift: complex,
    earlier: np.ndarray,
    later: np.ndarray,
    areas: tuple[np.ndarray, np.ndarray],
    reach_m: np.ndarray,
) -> float:
    """How well a shift fits: from 1 to 2 for each pair that it makes.

    In a regular orchard, a shift that is wrong by one tree pairs most trees too. But it leaves some over at edges
    and gaps, and it pairs crowns whose sizes do not agree.

        earlier     o  O  o  .  O  o
        right       o  O  o  .  O  o
        one off        o  O  o  .  O  o
    """
    old, new = _pair_nearest(earlier + shift, later, reach_m)
    if not len(old):
        return NO_PAIRS_SCORE
    earlier_m2, later_m2 = areas
    growth = np.log(later_m2[new] / earlier_m2[old])
    size_misfit = abs(growth - np.median(growth))
    place_misfit = abs(later[new] - earlier[old] - shift) / reach_m[old]
    return float(np.sum(1 + np.exp(-MISFIT_DECAY * (place_misfit + size_misfit))))


def _follow_drift(earlier: np.ndarray, later: np.ndarray, shifts: np.ndarray, reach_m: np.ndarray) -> np.ndarray:
    """Mosaics are a little bent, so the shift drifts across them. Each round carries the pairs further out."""
    for _ in range(DRIFT_ROUNDS):
        old, new = _pair_nearest(earlier + shifts, later, reach_m)
        if len(old) <= DRIFT_PAIRS:
            break
        shifts = _interpolate_shifts(earlier[old], later[new] - earlier[old], earlier)
    return shifts


def _interpolate_shifts(paired: np.ndarray, pair_shifts: np.ndarray, places: np.ndarray) -> np.ndarray:
    """At each place, the median shift of the nearest `paired` trees. A few wrong pairs do not move it."""
    _, nearest = find_nearest(paired, places, DRIFT_PAIRS)
    east = np.median(pair_shifts.real[nearest], axis=1)
    north = np.median(pair_shifts.imag[nearest], axis=1)
    return east + 1j * north


def _pair_nearest(earlier: np.ndarray, later: np.ndarray, reach_m: np.ndarray) -> np.ndarray:
    """Greedy one-to-one matching, the nearest first: indices of shape (2, pairs).

    Each pass takes all mutual nearest neighbours at once, which gives the same pairs as taking them one by one.
    """
    old, new = find_close_pairs(earlier, later, min(reach_m.max(), LONGEST_REACH_M))
    distances = abs(later[new] - earlier[old])
    in_reach = distances <= reach_m[old]
    nearest_first = np.argsort(distances[in_reach], kind="stable")
    candidates = np.stack([old, new])[:, in_reach][:, nearest_first]

    pairs = [np.zeros((2, 0), int)]
    while candidates.size:
        mutual = candidates[:, pick_mutual_firsts(candidates)]
        pairs.append(mutual)
        taken = np.isin(candidates[0], mutual[0]) | np.isin(candidates[1], mutual[1])
        candidates = candidates[:, ~taken]
    return np.concatenate(pairs, axis=1)
