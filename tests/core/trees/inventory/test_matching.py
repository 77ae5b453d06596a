"""Pairing the trees of two flights, where the likeliest answer is the wrong one."""

import numpy as np
import pytest

from agriseg.core.trees.inventory.matching import match_trees


def test_crown_sizes_overrule_the_shift_that_pairs_most_trees():
    """Each flight misses one end of the rows, so a shift that is wrong by one tree pairs them all."""
    row, position = np.indices((8, 13))
    places = 3 * position + 6j * row
    areas = np.random.default_rng(0).uniform(2, 6, places.shape)
    earlier, later = np.s_[:, :-1], np.s_[:, 1:]
    both_areas = areas[earlier].ravel(), areas[later].ravel()
    pairs, shifts = match_trees(places[earlier].ravel(), places[later].ravel() - 2, both_areas, 3)
    assert pairs.shape == (2, 8 * 11)
    assert shifts == pytest.approx(-2)


def test_a_wide_crown_is_not_paired_with_a_tree_more_than_half_way_to_the_next():
    row, position = np.indices((6, 10)).reshape(2, -1)
    earlier = 4 * position + 6j * row
    later = earlier.copy()
    later[25] += 2.5j
    areas = np.full(60, np.pi * 3**2)
    (old, _), _ = match_trees(earlier, later, (areas, areas), 3)
    assert set(range(60)) - set(old) == {25}
