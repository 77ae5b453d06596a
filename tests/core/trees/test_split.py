import numpy as np
import pytest

from agriseg.core.trees.split import split_canopy
from agriseg.core.trees.watershed import find_basins, find_passes, merge_basins


def canopy(discs, circles):
    return discs((200, 260), circles)[0] == 60


def test_basins_merge_unless_their_pass_is_deep():
    height = np.pad(np.float32([[5, 10, 7, 6, 8, 3, 2, 9]]), 1)
    basins = find_basins(height, height > 0)
    assert basins.labels[1, 1:-1].tolist() == [1, 1, 1, 2, 2, 2, 3, 3]
    assert basins.summit_heights.tolist() == [0, 10, 8, 9]

    passes = find_passes(basins.labels, height)
    assert passes.pairs.tolist() == [[1, 2], [2, 3]]
    assert passes.heights.tolist() == [6, 2]

    assert merge_basins(basins.summit_heights, passes, deep_pass=0.9, low_summit=0).tolist() == [0, 1, 2, 3]
    assert merge_basins(basins.summit_heights, passes, deep_pass=0.5, low_summit=0).tolist() == [0, 1, 1, 3]
    assert merge_basins(basins.summit_heights, passes, deep_pass=0.9, low_summit=0.85).tolist() == [0, 1, 1, 3]


def test_one_lobed_crown_and_two_touching_crowns_are_three_trees(discs):
    lobes = [(60 + 17 * np.cos(turn), 60 + 17 * np.sin(turn), 10) for turn in np.arange(6) * 1.05]
    mask = canopy(discs, [(60, 60, 17), *lobes, (150, 120, 22), (188, 125, 20)])
    crowns = split_canopy(mask, None, (0.1, 0.1))
    assert np.array_equal(crowns > 0, mask)
    assert len(np.unique(crowns[mask])) == 3
    assert crowns[120, 150] != crowns[125, 188]


@pytest.mark.parametrize("radius", [7, 20, 55])
def test_splitting_needs_no_crown_size(discs, radius):
    mask = canopy(discs, [(70, 100, radius), (70 + 1.7 * radius, 100, radius)])
    _, sizes = np.unique(split_canopy(mask, None, (0.1, 0.1))[mask], return_counts=True)
    assert sizes == pytest.approx([mask.sum() / 2] * 2, rel=0.08)


def test_a_gap_in_a_crown_does_not_split_it(discs):
    mask = canopy(discs, [(100, 100, 25)]) & ~canopy(discs, [(100, 100, 3), (110, 92, 2)])
    assert len(np.unique(split_canopy(mask, None, (0.1, 0.1))[mask])) == 1


def test_the_core_map_splits_a_row_that_has_no_waist():
    mask = np.pad(np.ones((40, 120), bool), 10)
    core = np.uint8(255 * np.abs(np.sin((np.arange(140) - 10) * np.pi / 40))) * mask
    assert len(np.unique(split_canopy(mask, None, (0.1, 0.1))[mask])) == 1
    assert len(np.unique(split_canopy(mask, core, (0.1, 0.1))[mask])) == 3


def test_unbroken_canopy_is_handled():
    assert len(np.unique(split_canopy(np.ones((50, 50), bool), None, (0.1, 0.2)))) == 1
