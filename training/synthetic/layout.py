"""Where the trees of a generated orchard stand, and how large they are."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator

from .paint import log_uniform

SMALLEST_RADIUS = 4.5  # Pixels.
LARGEST_VIGOUR = 1.35  # A crown's width, as a multiple of the orchard's usual.
MISSING_ODDS = {0: 0.25, 0.05: 0.3, 0.15: 0.2, 0.4: 0.13, 0.8: 0.07, 1: 0.05}  # Share of trees: its probability.


@dataclass(frozen=True)
class OrchardLayout:
    """A lattice of trees, and how far the orchard departs from it. Lengths are in pixels."""

    diameter: float  # Of the usual crown.
    tree_gap: float  # From trunk to trunk in a row.
    row_gap: float
    angle: float = 0.3  # Of the rows.
    stagger: float = 0.0  # The shift from row to row, as a share of `tree_gap`.
    jitter: float = 0.03  # The standard deviation of a tree's place, as a share of `tree_gap`.
    missing: float = 0.05  # The share of places with no tree.
    saplings: float = 0.0  # The share of trees that are much smaller than the rest.
    size_spread: float = 0.1  # The standard deviation of the logarithm of crown width.
    ailing: float = 0.0  # The share of trees that have lost leaves, or their colour.

    @classmethod
    def draw(cls, rng: Generator) -> OrchardLayout:
        """Anything from closed rows to scattered trees, or none."""
        diameter = log_uniform(rng, 22, 66) if rng.random() < 0.75 else log_uniform(rng, 11, 115)
        crowns_touch = rng.random() < 0.42
        tree_gap = diameter * (rng.uniform(0.68, 1.05) if crowns_touch else log_uniform(rng, 1.05, 2.8))
        return cls(
            diameter,
            tree_gap,
            row_gap=max(tree_gap * rng.uniform(1, 1.5), diameter * rng.uniform(0.95, 1.7)),
            angle=rng.uniform(0, np.pi),
            stagger=float(rng.choice([0, 0.5, rng.random()])),  # Rectangular, quincunx or oblique.
            jitter=rng.uniform(0.01, 0.09) if rng.random() < 0.85 else 0.3,
            missing=float(rng.choice(list(MISSING_ODDS), p=list(MISSING_ODDS.values()))),
            saplings=float(rng.choice([0, 0, 0.15, 0.5])),
            size_spread=rng.uniform(0.04, 0.25),
        )

    def place_trees(self, rng: Generator, plantable: np.ndarray) -> Iterator[tuple[float, float, float]]:
        """The column, row and radius of each tree that shows in a scene, whose `plantable` mask is square."""
        size = len(plantable)
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        reach = int(size / self.tree_gap) + 2  # Places either side of the centre, enough for any angle.
        for row, place in product(range(-reach, reach), repeat=2):
            row_shift = (row * self.stagger) % 1
            along = (place + row_shift + rng.normal(0, self.jitter)) * self.tree_gap
            across = row * self.row_gap + rng.normal(0, self.jitter) * self.tree_gap
            x = size / 2 + along * cos - across * sin
            y = size / 2 + along * sin + across * cos
            radius = self._draw_radius(rng)
            in_view = min(x, y) > -radius and max(x, y) < size + radius
            if in_view and rng.random() > self.missing and plantable[clamp_index(y, size), clamp_index(x, size)]:
                yield x, y, radius

    def _draw_radius(self, rng: Generator) -> float:
        vigour = min(rng.lognormal(0, self.size_spread), LARGEST_VIGOUR)
        radius = self.diameter / 2 * vigour
        if rng.random() < self.saplings:
            radius *= rng.uniform(0.25, 0.7)
        return max(SMALLEST_RADIUS, radius)


def clamp_index(position: float, size: int) -> int:
    """The row or column that holds a position, or the outermost if it lies outside the scene."""
    return int(min(max(position, 0), size - 1))
