"""Linking a lattice's trees into rows, and putting the rows of each block in order.

Trees are linked greedily, each to at most one ahead and one behind, so they form chains. Short links come first,
and later rounds bridge the gaps between the chains:

    round 1     o--o--o     o--o              o--o--o
    round 2     o--o--o-----o--o              o--o--o
    round 3     o--o--o-----o--o--------------o--o--o

Each chain that is left at the end is a row, unless it is only a stray tree or two between the rows.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array, eye_array
from scipy.sparse.linalg import spsolve

from ...polygonize.graph import label_components
from .groups import NONE, group_mean, group_size, group_sum, starts_run
from .lattice import Lattice
from .places import delaunay_edges, find_nearest

# For each round: the longest link in steps, and how many of the nearest free trees are tried for it.
ROUNDS = ((1.6, 10), (3.5, 64), (30, 64))
OFF_LINE_WIDTHS = 0.4  # A link leads less far than this to the side.
SIDEWAYS_COST = 3  # One width to the side costs as much as this many steps ahead.
# Two stray trees far apart make no row: a long link needs enough trees in the two chains that it joins.
LONG_LINK_STEPS = 3.5
LINK_STEPS_PER_TREE = 1.5

SHORTEST_ROW_TREES = 3  # A shorter chain may be astray, and a block whose typical chain is shorter has no rows.
ASTRAY_WIDTHS = 0.65  # A short chain that is closer than this to a longer one stands between the rows.
RIDGE = 1e-9  # Only differences between the chains are measured, so this ties down their common offset.


@dataclass(frozen=True)
class TreeRows:
    """The trees that stand in rows, in row order: block by block, row by row, and along each row.

    Arrays have one value for each of these trees, unless they say that they are for each link.

        in row order    0   1   2       3        4   5   6
                        o---o---o-------o        o---o---o
        row             1   1   1       1        2   2   2
        links           0   1   2                4   5
        strides         1   1   2                1   1
    """

    lattice: Lattice
    trees: np.ndarray  # Indices into the lattice.
    block: np.ndarray  # From 1, starting in the north.
    row: np.ndarray  # From 1, through all blocks. In a block they start in the north or the west.

    @property
    def places(self) -> np.ndarray:
        return self.lattice.places[self.trees]

    @property
    def step(self) -> np.ndarray:
        return self.lattice.step[self.trees]

    @property
    def width(self) -> np.ndarray:
        return self.lattice.width[self.trees]

    @property
    def links(self) -> np.ndarray:
        """For each link, the index in row order of the tree that it starts from. It ends at the next."""
        return np.flatnonzero(np.diff(self.row) == 0)

    @property
    def strides(self) -> np.ndarray:
        """For each link, its length along the row in steps."""
        start, end = self.trees[self.links], self.trees[self.links + 1]
        step_m = (abs(self.lattice.step[start]) + abs(self.lattice.step[end])) / 2
        return self.lattice.measure_offsets(start, end).real / step_m

    @property
    def spans(self) -> list[slice]:
        """For each row, where its trees lie in row order."""
        bounds = [*np.flatnonzero(starts_run(self.row)), len(self.row)]
        return [slice(start, stop) for start, stop in pairwise(bounds)]


def link_rows(lattice: Lattice) -> TreeRows:
    """The rows of every block. A tree that fits in none is left out."""
    block = lattice.block
    if (block == NONE).all():
        nothing = np.zeros(0, int)
        return TreeRows(lattice, nothing, nothing, nothing)
    following = _link_trees(lattice)
    chain = _label_chains(following)
    chain_trees = group_size(chain)

    # Natural neighbours in different chains show how the chains of a block lie beside each other.
    start, end = delaunay_edges(lattice.places)
    side_by_side = (block[start] == block[end]) & (chain[start] != chain[end])
    start, end = start[side_by_side], end[side_by_side]
    offsets = lattice.measure_offsets(start, end)
    rightwards = _locate_chains(chain, start, end, offsets, lattice.width)

    too_close = abs(offsets.imag) < ASTRAY_WIDTHS * lattice.width[start]
    gives_way = (chain_trees[start] < SHORTEST_ROW_TREES) & (chain_trees[start] < chain_trees[end])
    astray = np.isin(chain, chain[start[too_close & gives_way]])
    block_has_rows = (block != NONE) & (group_mean(block, chain_trees) >= SHORTEST_ROW_TREES)
    in_row = block_has_rows & ~astray

    southwards = -group_mean(block, lattice.places.imag)
    forwards = -_count_trees_ahead(following)
    order = np.lexsort((forwards, chain, rightwards, block, southwards))  # The last key comes first.
    trees = order[in_row[order]]
    return TreeRows(lattice, trees, starts_run(block[trees]).cumsum(), starts_run(chain[trees]).cumsum())


def _link_trees(lattice: Lattice) -> np.ndarray:
    """The next tree in each tree's chain, or NONE. In each round the shortest, straightest links come first."""
    # Lists, since the greedy loop reads them one item at a time.
    following = [NONE] * len(lattice.places)
    preceding = [NONE] * len(lattice.places)
    for reach_steps, tried in ROUNDS:
        starts, ends = _propose_links(lattice, np.array(following), np.array(preceding), reach_steps, tried)
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            if following[start] == NONE and preceding[end] == NONE:
                following[start] = end
                preceding[end] = start
    return np.array(following)


def _propose_links(
    lattice: Lattice, following: np.ndarray, preceding: np.ndarray, reach_steps: float, tried: int
) -> tuple[np.ndarray, np.ndarray]:
    """Links that could lead from the last tree of one chain to the first of another, the best first."""
    places, block = lattice.places, lattice.block
    lasts = np.flatnonzero((following == NONE) & (block != NONE))
    firsts = np.flatnonzero((preceding == NONE) & (block != NONE))
    _, nearest = find_nearest(places[firsts], places[lasts], tried)
    start = np.repeat(lasts, nearest.shape[1])
    end = firsts[nearest.ravel()]

    # Links go only one way through a block, so none can close a ring.
    block_heading = group_sum(block, lattice.step)
    progress = (places * block_heading.conj()).real
    leads_on = (block[start] == block[end]) & (progress[end] > progress[start])
    start, end = start[leads_on], end[leads_on]

    offsets = lattice.measure_offsets(start, end)
    along_steps = offsets.real / abs(lattice.step[start])
    across_widths = abs(offsets.imag) / lattice.width[start]
    chain_trees = group_size(_label_chains(following))
    backed_steps = np.maximum(LONG_LINK_STEPS, LINK_STEPS_PER_TREE * (chain_trees[start] + chain_trees[end]))
    fits = (along_steps < reach_steps) & (along_steps < backed_steps) & (across_widths < OFF_LINE_WIDTHS)

    cost = along_steps + SIDEWAYS_COST * across_widths
    order = np.argsort(cost[fits])
    return start[fits][order], end[fits][order]


def _label_chains(following: np.ndarray) -> np.ndarray:
    linked = np.flatnonzero(following != NONE)
    return label_components(len(following), np.stack([linked, following[linked]]))


def _count_trees_ahead(following: np.ndarray) -> np.ndarray:
    """How many trees follow each one in its chain. This is list ranking by pointer jumping."""
    has_next = following != NONE
    target = np.where(has_next, following, np.arange(len(following)))
    distance = has_next.astype(int)
    while (target[target] != target).any():
        distance = distance + distance[target]
        target = target[target]
    return distance


def _locate_chains(
    chain: np.ndarray, start: np.ndarray, end: np.ndarray, offsets: np.ndarray, width: np.ndarray
) -> np.ndarray:
    """For each tree, how many metres to the right its chain lies, from an arbitrary zero in each block.

    Curved rows cannot be sorted along one axis. But each pair of trees `start` and `end` says how far apart two
    chains are, and weighted least squares finds the positions that agree best with all pairs, as in levelling.
    """
    chain_count = chain.max() + 1
    weight = 1 / (1 + abs(offsets / width[start]) ** 2)  # Trees far apart say less.
    # One equation for each pair: position[start's chain] - position[end's chain] = how far left the end lies.
    equation = np.arange(len(start))
    rows = np.r_[equation, equation]
    columns = np.r_[chain[start], chain[end]]
    design = coo_array((np.r_[weight, -weight], (rows, columns)), shape=(len(start), chain_count)).tocsr()
    observed = weight * offsets.imag

    normal = design.T @ design + RIDGE * eye_array(chain_count)
    position = np.atleast_1d(spsolve(normal.tocsc(), design.T @ observed))
    return position[chain]
