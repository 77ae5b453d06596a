"""The steps from tree to tree that are usual around each tree.

In a planting, the same few steps come up again and again: along the row, across to the next row, and diagonally.
Drawn from one origin, the steps that nearby trees take to their neighbours fall into clusters. Those of scattered
trees do not.

    o   o   o   o                 .:   :.   ::
                                                     X  the origin
    o   o   o   o      -->        ::   X    :.       :  steps
    o   o   o   o                 :.   ::   .:

Mean shift, with a flat elliptical kernel, finds the middles of the clusters. Steps are complex: see `places`.
"""

import numpy as np

SAMPLES_PER_TREE = 8  # The steps to this many nearest trees make up the clusters.
CANDIDATES_PER_TREE = 6  # Mean shift starts from the shortest of them.
ROUNDS = 2  # Of mean shift.
# The half-axes of the kernel. Two steps count as the same within these shares of their length.
SAME_ALONG, SAME_ACROSS = 0.3, 0.2
TINY_STEP_M = 1e-3  # Between two trees at one place, so that it can be divided by.
CHUNK_TREES = 2000  # Trees that are worked on at once, which bounds the memory.


def find_usual_steps(places: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each tree's candidates for the step along its row, in metres, and their support.

    `neighbours` has the indices of each tree's nearest trees, starting with itself. Both results have the shape
    (trees, candidates). The support is the share of those neighbours that take the step too: 1 if all of them take
    it both forwards and backwards.
    """
    nearest = neighbours[:, 1 : SAMPLES_PER_TREE + 1]
    taken = (places[nearest] - places[:, None]).astype(np.complex64)
    taken[taken == 0] = TINY_STEP_M

    candidates = taken[:, :CANDIDATES_PER_TREE].copy()
    support = np.zeros(candidates.shape)
    full_count = 2 * neighbours.shape[1]
    for first in range(0, len(places), CHUNK_TREES):
        chunk = slice(first, first + CHUNK_TREES)
        samples = taken[neighbours[chunk]]
        samples = samples.reshape(len(samples), -1)
        for _ in range(ROUNDS):
            correction, count = _average_like_steps(candidates[chunk], samples)
            candidates[chunk] *= correction
        support[chunk] = np.minimum(count / full_count, 1)
    return candidates.astype(complex), support


def _average_like_steps(candidates: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the samples in each candidate's kernel, as a multiple of the candidate; and how many they are.

    The shapes are (trees, candidates) and (trees, samples). An empty kernel counts the candidate itself.
    """
    # A sample that equals the candidate has a ratio of 1. One that points backwards is turned around.
    ratio = samples[:, None, :] * (1 / candidates[:, :, None])
    along = abs(ratio.real)
    across = ratio.imag * np.sign(ratio.real)
    in_kernel = ((along - 1) / SAME_ALONG) ** 2 + (across / SAME_ACROSS) ** 2 < 1

    found = in_kernel.sum(axis=2)
    count = np.maximum(found, 1)
    total = (along * in_kernel).sum(axis=2) + 1j * (across * in_kernel).sum(axis=2)
    return np.where(found > 0, total / count, 1), count
