"""Dividing trees into blocks, in each of which the rows have one direction and one spacing.

Each tree comes with a few candidate steps. Like steps of neighbouring trees are linked, and a connected component
of those links is a family. A family may turn slowly, so rows may curve. One planting has several families:

    o---o---o       o   o   o       o   o   o
                    |   |   |         /   /
    o---o---o       o   o   o       o   o   o
    the rows        across them     a diagonal

Each tree chooses its best family, and the trees that choose the same one are a block. Steps are complex: see
`places`.
"""

from collections.abc import Callable

import numpy as np

from ...polygonize.graph import label_components
from .groups import NONE, group_mean, group_size
from .places import to_unit
from .steps import SAME_ALONG, find_usual_steps

FEWEST_TREES = 6  # In a block.

# Which steps form a family. Support is a share of the trees around, and scattered trees give 0.3.
LINKED_NEIGHBOURS = 6
ALIKE = 0.07  # The most that two linked steps differ by, as a share of their length.
STEP_SUPPORT = 0.35
FAMILY_SUPPORT = 0.45
SMALL_FAMILY_TREES = 30  # Fewer may line up by chance, unless they are half of all the trees.
SMALL_FAMILY_EXTRA_SUPPORT = 0.15

# Which family is the best.
SIZE_EXPONENT = 0.25  # Sixteen times the trees count as much as steps of half the length.
LENGTHWISE_BONUS = 0.03  # A share of the merit. In square planting it makes the rows run the long way.
DIRECTION_TOLERANCE_DEG = 20  # From the direction that the user gave.

# Which blocks are kept.
LOYAL_SHARE = 0.4  # Of a family's trees, those that chose it.
TOGETHER_SHARE = 0.7  # Of the nearest neighbours of a block's trees, those that are in it too.
TOGETHER_NEIGHBOURS = 4

# How blocks take in the trees that are left over.
GROWTH_ROUNDS = 2
CONTINUES_STEPS = 4.5  # A row is continued over three missing trees at most.
BESIDE_STEPS = 2

NORTH_MARGIN_RAD = 0.1  # Steps point to the east, or to the north if the rows run this close to north and south.


def find_blocks(
    places: np.ndarray, neighbours: np.ndarray, direction: complex | None
) -> tuple[np.ndarray, np.ndarray]:
    """For each tree: a number for its block, or NONE; and the step along its row, in metres.

    `neighbours` has the indices of each tree's nearest trees, starting with itself. If a `direction` is given,
    only rows that run about that way are found.
    """
    candidates, support = find_usual_steps(places, neighbours)
    family = _label_families(neighbours, candidates, support)
    family_trees = _count_trees(family)
    merit = _rate_families(places, candidates, support, family, family_trees)
    if direction is not None:
        deviation = abs(np.angle((candidates / direction) ** 2)) / 2
        merit[deviation >= np.radians(DIRECTION_TOLERANCE_DEG)] = 0

    best = np.arange(len(places)), merit.argmax(axis=1)
    block = np.where(merit.any(axis=1), family[best], NONE)
    step = candidates[best]
    block = _drop_leftovers(neighbours, block, family_trees[best])
    _grow_blocks(places, neighbours, block, step)
    return block, _point_one_way(block, step)


def _label_families(neighbours: np.ndarray, candidates: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The number of each candidate's family, in the shape (trees, candidates)."""
    links = _link_like_steps(neighbours, candidates, support)
    return label_components(candidates.size, links).reshape(candidates.shape)


def _link_like_steps(neighbours: np.ndarray, candidates: np.ndarray, support: np.ndarray) -> np.ndarray:
    """Pairs of like, well-supported candidates of neighbouring trees, as flat indices of shape (2, links)."""
    node = np.arange(candidates.size).reshape(candidates.shape)
    supported = support >= STEP_SUPPORT
    links = []
    # The first neighbour is the tree itself, which links its step forwards with its step backwards.
    for neighbour in neighbours[:, : LINKED_NEIGHBOURS + 1].T:
        alike = _are_alike(candidates[:, :, None], candidates[neighbour, None, :])
        tree, own, theirs = np.nonzero(alike & supported[:, :, None] & supported[neighbour, None, :])
        links.append(np.stack([node[tree, own], node[neighbour[tree], theirs]]))
    return np.concatenate(links, axis=1)


def _are_alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether steps are about equal, or about opposite. Squaring the ratio also doubles a small difference."""
    squared_ratio = (second / first) ** 2
    return abs(squared_ratio - 1) < 2 * ALIKE


def _count_trees(family: np.ndarray) -> np.ndarray:
    """How many trees each candidate's family has. A tree counts once, however many of its candidates are in it."""
    tree_count = len(family)
    # One number for each pair of a family and a tree. Some 20,000 scattered trees take it past 32 bits.
    memberships = family.astype(np.int64) * tree_count + np.arange(tree_count)[:, None]
    return np.bincount(np.unique(memberships) // tree_count)[family]


def _rate_families(
    places: np.ndarray, candidates: np.ndarray, support: np.ndarray, family: np.ndarray, family_trees: np.ndarray
) -> np.ndarray:
    """The merit of each candidate's family: high if it is large, with short and regular steps; 0 if it is none."""
    lengthwise = _measure_elongation(places, candidates, family)
    mean_support = group_mean(family, support)
    mean_length = group_mean(family, abs(candidates))
    merit = mean_support * family_trees**SIZE_EXPONENT / mean_length
    merit *= 1 + LENGTHWISE_BONUS * lengthwise

    is_small = family_trees < min(SMALL_FAMILY_TREES, len(places) / 2)
    needed_support = np.where(is_small, FAMILY_SUPPORT + SMALL_FAMILY_EXTRA_SUPPORT, FAMILY_SUPPORT)
    merit[(family_trees < FEWEST_TREES) | (mean_support < needed_support)] = 0
    return merit


def _measure_elongation(places: np.ndarray, candidates: np.ndarray, family: np.ndarray) -> np.ndarray:
    """From 1 where a family's trees spread only along its steps, to -1 where they spread only across them.

    This is (variance along - variance across) / (their sum). The real part of (x + iy)² is x² - y², and dividing
    by the squared direction turns x to lie along the steps.
    """
    centre = group_mean(family, places[:, None])
    squared_offsets = (places[:, None] - centre) ** 2
    squared_direction = group_mean(family, to_unit(candidates) ** 2)
    difference = (group_mean(family, squared_offsets) / squared_direction).real
    total = group_mean(family, abs(squared_offsets)) + 1e-9  # A family of one tree has no spread.
    return (difference / total).clip(-1, 1)


def _drop_leftovers(neighbours: np.ndarray, block: np.ndarray, family_trees: np.ndarray) -> np.ndarray:
    """The blocks without those that have only the leftovers of another, and so are one of its diagonals."""
    too_few = group_size(block) < np.maximum(FEWEST_TREES, LOYAL_SHARE * family_trees)
    in_same_block = block[neighbours[:, 1 : TOGETHER_NEIGHBOURS + 1]] == block[:, None]
    strewn = group_mean(block, in_same_block.mean(axis=1)) < TOGETHER_SHARE
    block = np.where(too_few | strewn, NONE, block)
    _, small_numbers = np.unique(block, return_inverse=True)
    return np.where(block == NONE, NONE, small_numbers)


def _grow_blocks(places: np.ndarray, neighbours: np.ndarray, block: np.ndarray, step: np.ndarray) -> None:
    """Region growing, in place. Trees among gaps join the block whose rows they continue, or stand beside."""

    def join_where(fits: Callable[[np.ndarray], np.ndarray]) -> bool:
        """Each free tree takes the block and step of its nearest neighbour that fits. True if any did."""
        free = np.flatnonzero(block == NONE)
        around = neighbours[free]
        offsets = (places[free, None] - places[around]) / step[around]
        fitting = (block[around] != NONE) & fits(offsets)
        joins = fitting.any(axis=1)
        hosts = neighbours[free, fitting.argmax(axis=1)][joins]
        block[free[joins]] = block[hosts]
        step[free[joins]] = step[hosts]
        return bool(joins.any())

    for _ in range(GROWTH_ROUNDS):
        while join_where(_continues_row):
            pass
        join_where(_stands_beside)


def _continues_row(offsets: np.ndarray) -> np.ndarray:
    """Whether these offsets, in steps, are a few whole steps along the row."""
    misfit = abs(offsets - offsets.real.round())
    return (misfit < SAME_ALONG) & (abs(offsets) < CONTINUES_STEPS)


def _stands_beside(offsets: np.ndarray) -> np.ndarray:
    return abs(offsets) < BESIDE_STEPS


def _point_one_way(block: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The steps, reversed where they point against the heading of their block."""
    squared_direction = group_mean(block, to_unit(step) ** 2)
    # A square root points into the eastern half-plane. Turning before and after it moves the edge of that half
    # away from due north, where noise would decide between north and south.
    heading = np.sqrt(squared_direction * np.exp(-2j * NORTH_MARGIN_RAD)) * np.exp(1j * NORTH_MARGIN_RAD)
    backwards = (step * heading.conj()).real < 0
    return step * np.where(backwards, -1, 1)
