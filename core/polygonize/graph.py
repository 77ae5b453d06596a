"""Graphs whose edges are pairs of indices, in an array of shape (2, edges)."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def label_components(count: int, pairs: np.ndarray) -> np.ndarray:
    """The connected component of each of `count` nodes, numbered from 0."""
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    _, components = connected_components(graph, directed=False)
    return components


def pick_mutual_firsts(pairs: np.ndarray) -> np.ndarray:
    """The indices of the pairs that come first for each of their two members: one round of greedy matching."""
    _, first_for_left = np.unique(pairs[0], return_index=True)
    _, first_for_right = np.unique(pairs[1], return_index=True)
    return np.intersect1d(first_for_left, first_for_right)
