"""Totals over numbered groups, such as blocks or rows, handed back to each member.

These work like `groupby().transform()` in pandas, on arrays of any shape. Values may be complex, and are broadcast
to the shape of `groups`. The members of no group count as one more group.
"""

import numpy as np

NONE = -1  # In place of the number of a group, or the index of a tree.


def group_size(groups: np.ndarray) -> np.ndarray:
    bins = groups - NONE
    return np.bincount(bins.ravel())[bins]


def group_sum(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    bins = groups - NONE
    weights = np.broadcast_to(values, groups.shape).ravel()
    sums = np.bincount(bins.ravel(), weights.real)
    if np.iscomplexobj(weights):
        sums = sums + 1j * np.bincount(bins.ravel(), weights.imag)
    return sums[bins]


def group_mean(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    return group_sum(groups, values) / group_size(groups)


def starts_run(values: np.ndarray) -> np.ndarray:
    """Whether each value differs from the one before it. The first does, and none may be negative."""
    return np.diff(values, prepend=NONE) != 0
