"""Linking a lattice's trees into rows, and putting the rows of each block in order."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, eye_array
from scipy.sparse.linalg import spsolve

from ...polygonize.overlay import label_components
from .lattice import Lattice, delaunay_edges, find_nearest

OFF_LINE = 0.4  # Of the distance between rows.
REACHES = (1.6, 3.5, 30)  # In steps. Each round links the ends that the one before left.
SHORTEST = 3  # Trees in a block's typical row.


@dataclass(frozen=True)
class TreeRows:
    """The trees that stand in rows: block by block, row by row, and along each row."""

    lattice: Lattice
    trees: np.ndarray
    block: np.ndarray  # From 1.
    row: np.ndarray  # From 1, through all blocks.

    @classmethod
    def of(cls, lattice: Lattice) -> TreeRows:
        if (lattice.block < 0).all():
            return cls(lattice, *np.zeros((3, 0), int))
        following = _linked(lattice)
        chain = _chains(following)
        length, block = np.bincount(chain)[chain], lattice.block
        typical = np.bincount(block + 1, length) / np.maximum(np.bincount(block + 1), 1)
        side, astray = _sideways(lattice, chain, length)
        kept = (block >= 0) & (typical[block + 1] >= SHORTEST) & ~astray

        # How far each tree is from its row's end, by doubling.
        left, ahead = (following >= 0).astype(int), np.where(following >= 0, following, np.arange(len(chain)))
        while (ahead[ahead] != ahead).any():
            left, ahead = left + left[ahead], ahead[ahead]
        north = np.bincount(block + 1, lattice.places.imag) / np.maximum(np.bincount(block + 1), 1)
        order = np.lexsort((-left, chain, side, block, -north[block + 1]))
        trees = order[kept[order]]
        return cls(lattice, trees, *(np.cumsum(np.diff(key[trees], prepend=-1) != 0) for key in (block, chain)))

    @property
    def links(self) -> np.ndarray:
        """The places in `trees` that have a next tree in their row."""
        return np.flatnonzero(np.diff(self.row) == 0)

    @property
    def strides(self) -> np.ndarray:
        """The length of each link, in steps."""
        start, end = self.trees[self.links], self.trees[self.links + 1]
        return (
            2
            * self.lattice.offsets(start, end).real
            / (abs(self.lattice.step[start]) + abs(self.lattice.step[end]))
        )


def _chains(following: np.ndarray) -> np.ndarray:
    linked = np.flatnonzero(following >= 0)
    return label_components(len(following), np.stack([linked, following[linked]]))


def _linked(lattice: Lattice) -> np.ndarray:
    """The next tree in each one's row, or -1. The nearest and straightest links are made first."""
    places, block = lattice.places, lattice.block
    following, preceding = [-1] * len(places), [-1] * len(places)
    # Links go only one way through a block, so none can close a ring.
    way = np.bincount(block + 1, lattice.step.real) + 1j * np.bincount(block + 1, lattice.step.imag)
    ahead = (places * way[block + 1].conj()).real
    for reach in REACHES:
        ends, starts = (np.flatnonzero((np.array(side) < 0) & (block >= 0)) for side in (following, preceding))
        to = starts[find_nearest(places[starts], places[ends], 10 if reach < 2 else 64)[1]]
        start, end = np.repeat(ends, to.shape[1]), to.ravel()
        offset = lattice.offsets(start, end)
        along, across = offset.real / abs(lattice.step[start]), abs(offset.imag) / lattice.width[start]
        fits = (block[start] == block[end]) & (ahead[end] > ahead[start]) & (along < reach) & (across < OFF_LINE)
        # Two stray trees far apart make no row.
        length = np.bincount(chain := _chains(np.array(following)))[chain]
        fits &= (along < 3.5) | (along < 1.5 * (length[start] + length[end]))
        order = np.argsort((along + 3 * across)[fits])
        for first, second in zip(start[fits][order].tolist(), end[fits][order].tolist(), strict=True):
            if following[first] < 0 and preceding[second] < 0:
                following[first], preceding[second] = second, first
    return np.array(following)


def _sideways(lattice: Lattice, chain: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each tree: how far to the right its chain lies; and whether it is a stray one between two rows."""
    start, end = delaunay_edges(lattice.places)
    same = (lattice.block[start] == lattice.block[end]) & (chain[start] != chain[end])
    start, end = start[same], end[same]
    offset, count = lattice.offsets(start, end), np.arange(len(start))
    trust = 1 / (1 + abs(offset / lattice.width[start]) ** 2)
    entries = np.r_[trust, -trust], (np.r_[count, count], np.r_[chain[start], chain[end]])
    differences = coo_array(entries, shape=(len(start), chain.max() + 1)).tocsr()
    normal = differences.T @ differences + 1e-9 * eye_array(chain.max() + 1)
    side = np.atleast_1d(spsolve(normal.tocsc(), differences.T @ (trust * offset.imag)))
    crowded = (
        (abs(offset.imag) < 0.65 * lattice.width[start]) & (length[start] < 3) & (length[end] > length[start])
    )
    return side[chain], np.isin(chain, chain[start[crowded]])
