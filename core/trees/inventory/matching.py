"""Finding the same trees in two flights that do not quite line up. Places are complex numbers, in metres."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ...polygonize.overlay import first_for_both
from .lattice import as_xy, find_nearest

BIN_M, SHARP_M = 0.05, 0.2
AROUND = 30  # The pairs that give the drift at a tree.
CANDIDATES = 5


def match_trees(
    earlier: np.ndarray, later: np.ndarray, areas: tuple[np.ndarray, np.ndarray], max_shift: float
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of indices, as two rows; and how far each earlier tree has to move to its later place."""
    if not len(earlier) or not len(later):
        return np.zeros((2, 0), int), np.zeros(len(earlier), complex)
    # A crown's middle moves as it grows or is pruned, but never half-way to the next tree.
    apart = np.median(find_nearest(earlier, earlier, 2)[0][:, -1]) or np.inf
    reach = np.minimum(np.maximum(np.sqrt(areas[0] / np.pi), 1), 0.5 * apart)

    def merit(shift: complex) -> float:
        """In a regular orchard a shift by one tree fits too; but its edges, gaps and crown sizes fit less."""
        old, new = _paired(earlier + shift, later, reach)
        growth = np.log(areas[1][new] / areas[0][old])
        misfit = (
            abs(later[new] - earlier[old] - shift) / reach[old] + abs(growth - np.median(growth))
            if len(old)
            else 0
        )
        return float(np.sum(1 + np.exp(-2 * misfit)))

    shifts = np.full(len(earlier), max(_likely_shifts(earlier, later, max_shift), key=merit))
    # Mosaics are also a little bent, so the shift may drift across them.
    for _ in range(3 if max_shift else 0):
        old, new = _paired(earlier + shifts, later, reach)
        if len(old) > AROUND:
            around = (later[new] - earlier[old])[find_nearest(earlier[old], earlier, AROUND)[1]]
            shifts = np.median(around.real, 1) + 1j * np.median(around.imag, 1)
    return _paired(earlier + shifts, later, reach), shifts


def _near(first: np.ndarray, second: np.ndarray, distance: float) -> tuple[np.ndarray, np.ndarray]:
    found = KDTree(as_xy(first)).sparse_distance_matrix(KDTree(as_xy(second)), distance, output_type="ndarray")
    return found["i"], found["j"]


def _likely_shifts(earlier: np.ndarray, later: np.ndarray, max_shift: float) -> list[complex]:
    """The commonest offsets between trees of one flight and of the other."""
    old, new = _near(earlier, later, max_shift)
    offsets, side = later[new] - earlier[old], round(max_shift / BIN_M) + 1
    votes = np.zeros((2 * side + 1,) * 2)
    np.add.at(votes, tuple((as_xy(offsets) / BIN_M).round().astype(int).T + side), 1)
    votes = ndimage.gaussian_filter(votes, SHARP_M / BIN_M, mode="constant")
    peaks = np.argwhere((votes == ndimage.maximum_filter(votes, 15)) & (votes > 0))
    likely = ((peaks[np.argsort(-votes[tuple(peaks.T)])[:CANDIDATES]] - side) * BIN_M) @ [1, 1j]
    return [offsets[abs(offsets - peak) <= max(SHARP_M, abs(offsets - peak).min())].mean() for peak in likely] or [
        0j
    ]


def _paired(earlier: np.ndarray, later: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """One to one, the nearest first."""
    old, new = _near(earlier, later, min(reach.max(), 10))
    distances = abs(later[new] - earlier[old])
    order = np.argsort(distances, kind="stable")
    left, pairs = order[distances[order] <= reach[old[order]]], [np.zeros(0, int)]
    while len(left):
        pairs.append(mutual := left[first_for_both(np.stack([old[left], new[left]]))])
        left = left[~np.isin(old[left], old[mutual]) & ~np.isin(new[left], new[mutual])]
    return np.stack([old, new])[:, np.concatenate(pairs)]
