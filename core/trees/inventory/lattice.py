"""The step from tree to tree along the rows, and the blocks in which it is alike.

Places and steps are complex numbers, in metres. Everything is local, so rows may curve and blocks may differ.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import Delaunay, KDTree

from ...polygonize.overlay import label_components

NEIGHBOURS, TRIED, AROUND = 8, 6, 20
ALONG, ACROSS = 0.3, 0.2  # Two steps this close, as shares of their length, are the same.
SUPPORT, BLOCK_SUPPORT = 0.35, 0.45  # The share of trees around that take a step too; scattered trees give 0.3.
ALIKE = 0.07  # Neighbours' steps in one block.
FEWEST = 6  # Trees in a block.
CHUNK = 2000


@dataclass(frozen=True)
class Lattice:
    places: np.ndarray
    block: np.ndarray  # -1 for a tree in none.
    step: np.ndarray  # All one way in a block.
    width: np.ndarray  # From row to row.

    @classmethod
    def of(cls, places: np.ndarray, direction: complex | None = None) -> Lattice:
        block, step = np.full(len(places), -1), np.ones(len(places), complex)
        if len(places) >= FEWEST:
            near = find_nearest(places, places, AROUND)[1]
            block, step = _blocks(places, near, *_usual_steps(places, near), direction)
        if (block < 0).all():
            return cls(places, block, step, abs(step))
        return cls(places, block, step, _widths(places, near, block, step))

    def offsets(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """From some trees to others, in metres along and across the rows. On a curve, both ends' steps count."""
        way = self.step[start] / abs(self.step[start]) + self.step[end] / abs(self.step[end])
        return (self.places[end] - self.places[start]) * np.exp(-1j * np.angle(way))


def as_xy(places: np.ndarray) -> np.ndarray:
    return np.stack([places.real, places.imag], -1)


def find_nearest(among: np.ndarray, places: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices, a row for each place."""
    return KDTree(as_xy(among)).query(as_xy(places), np.arange(min(count, len(among))) + 1)


def _usual_steps(places: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each tree's steps to its nearest neighbours, moved to the mean of like steps around; and their support."""
    taken = (places[near[:, 1 : NEIGHBOURS + 1]] - places[:, None]).astype(np.complex64)
    taken[taken == 0] = 1e-3
    steps, support = taken[:, :TRIED].copy(), np.zeros(taken[:, :TRIED].shape)
    for part in (slice(first, first + CHUNK) for first in range(0, len(places), CHUNK)):
        around = taken[near[part]].reshape(len(steps[part]), 1, -1)
        for _ in range(2):
            ratio = around * (1 / steps[part, :, None])
            along, across = abs(ratio.real), ratio.imag * np.sign(ratio.real)
            same = ((along - 1) / ALONG) ** 2 + (across / ACROSS) ** 2 < 1
            count = np.maximum(same.sum(2), 1)
            steps[part] *= np.where(same.any(2), ((along * same).sum(2) + 1j * (across * same).sum(2)) / count, 1)
        support[part] = np.minimum(count / (2 * near.shape[1]), 1)
    return steps.astype(complex), support


def _blocks(
    places: np.ndarray, near: np.ndarray, steps: np.ndarray, support: np.ndarray, direction: complex | None
) -> tuple[np.ndarray, np.ndarray]:
    """Like steps of neighbours form a family. Each tree joins its best, which has short, regular steps."""
    count, tried = steps.shape
    trees, pairs = np.arange(count), []
    for other in near[:, : TRIED + 1].T:
        alike = abs((steps[other, None] / steps[..., None]) ** 2 - 1) < 2 * ALIKE
        tree, own, theirs = np.nonzero(alike & (support[..., None] >= SUPPORT) & (support[other, None] >= SUPPORT))
        pairs.append([tree * tried + own, other[tree] * tried + theirs])
    family = label_components(steps.size, np.hstack(pairs)).reshape(steps.shape)

    def mean(values: np.ndarray) -> np.ndarray:
        return _means(family.ravel(), np.broadcast_to(values, steps.shape).ravel())[family]

    size = np.bincount(np.unique(family.astype(np.int64) * count + trees[:, None]) // count)[family]
    axis, spread = mean((steps / abs(steps)) ** 2), (places[:, None] - mean(places[:, None])) ** 2
    # In square planting, the rows are taken to run the long way.
    lengthwise = (mean(spread) / axis).real / (mean(abs(spread)) + 1e-9)
    merit = mean(support) * size**0.25 / mean(abs(steps)) * (1 + 0.03 * lengthwise.clip(-1, 1))
    # A few trees may line up by chance.
    merit *= (size >= FEWEST) & (mean(support) >= BLOCK_SUPPORT + 0.15 * (size < min(30, count / 2)))
    if direction:
        merit *= abs(np.angle((steps / direction) ** 2)) < np.radians(2 * 20)
    best = merit.argmax(1)
    block, step = np.where(merit.any(1), family[trees, best], -1), steps[trees, best]

    # A family that has only another's leftovers is one of that block's diagonals.
    chosen = np.bincount(block + 1)[block + 1]
    together = _means(block + 1, (block[near[:, 1:5]] == block[:, None]).mean(1))[block + 1]
    block[(chosen < np.maximum(FEWEST, 0.4 * size[trees, best])) | (together < 0.7)] = -1
    block = np.where(block < 0, -1, np.unique(block, return_inverse=True)[1])
    _grow(places, near, block, step)
    way = np.sqrt(_means(block + 1, (step / abs(step)) ** 2) * np.exp(-0.2j)) * np.exp(0.1j)
    return block, step * np.where((step * way[block + 1].conj()).real < 0, -1, 1)


def _grow(places: np.ndarray, near: np.ndarray, block: np.ndarray, step: np.ndarray) -> None:
    """Trees among gaps join the block whose rows they continue, and so do those right beside it."""

    def join(fits: Callable[[np.ndarray], np.ndarray]) -> bool:
        free = np.flatnonzero(block < 0)
        fitting = (block[near[free]] >= 0) & fits((places[free, None] - places[near[free]]) / step[near[free]])
        free, other = free[fitting.any(1)], near[free, fitting.argmax(1)][fitting.any(1)]
        block[free], step[free] = block[other], step[other]
        return bool(len(free))

    for _ in range(2):
        while join(lambda steps: (abs(steps - steps.real.round()) < ALONG) & (abs(steps) < 4.5)):
            pass
        join(lambda steps: abs(steps) < 2)


def _means(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.bincount(group, values.real)
    if np.iscomplexobj(values):
        sums = sums + 1j * np.bincount(group, values.imag)
    return sums / np.maximum(np.bincount(group), 1)


def delaunay_edges(places: np.ndarray) -> np.ndarray:
    """Pairs of natural neighbours. Unlike the nearest ones, these always reach the next row."""
    shaken = as_xy(places) + np.random.default_rng(0).normal(0, 1e-3, (len(places), 2))  # Trees in one line.
    corners = Delaunay(shaken).simplices
    return np.stack([corners.ravel(), np.roll(corners, 1, 1).ravel()])


def _widths(places: np.ndarray, near: np.ndarray, block: np.ndarray, step: np.ndarray) -> np.ndarray:
    start, end = delaunay_edges(places)
    across = abs(((places[end] - places[start]) / step[start]).imag)
    between = (across > 0.5) & (block[start] == block[end])
    own = np.full(len(places), np.inf)
    np.minimum.at(own, start[between], across[between])
    # The median, since a track or a stray tree gives a few wrong ones. A lone row has none.
    around = np.sort(np.where(block[near] == block[:, None], own[near], np.inf), 1)
    width = around[np.arange(len(places)), np.isfinite(around).sum(1) // 2]
    width = np.where(np.isfinite(width), width, 1.5)
    # The least of several noisy distances is too small, so the mean of those like it is taken.
    like = between & (abs(across / width[start] - 1) < 0.4)
    total, count = (
        np.bincount(start[like], part, len(places))[near] * (block[near] == block[:, None])
        for part in (across[like], None)
    )
    return (total.sum(1) + width) / (count.sum(1) + 1) * abs(step)
