"""The objects of one block, as polygons along the pixels' edges, with tallies of what lies under them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..blocks import Window
from .outlines import outlines
from .runs import Runs

LARGEST = ("class", "core", "height")  # These tallies keep their largest value; the others add up.


@dataclass(frozen=True)
class Objects:
    shapes: np.ndarray  # In the pixels of the whole raster.
    tallies: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, which: np.ndarray) -> Objects:
        return Objects(self.shapes[which], {name: values[which] for name, values in self.tallies.items()})

    @classmethod
    def concatenate(cls, parts: Sequence[Objects]) -> Objects:
        tallies = {name: np.concatenate([part.tallies[name] for part in parts]) for name in parts[0].tallies}
        return cls(np.concatenate([part.shapes for part in parts]), tallies)


@dataclass(frozen=True)
class Traced:
    """A block's pieces. Along each side: the piece that goes on into the next block there, or -1."""

    window: Window
    pieces: Objects
    top: np.ndarray
    bottom: np.ndarray
    left: np.ndarray
    right: np.ndarray


def trace(window: Window, regions: np.ndarray, layers: Mapping[str, np.ndarray]) -> Traced:
    """Each run of edge-connected pixels with one value, other than 0, becomes a piece.

    `regions` covers the window and one pixel around it; `layers`, to be tallied, cover just the window.
    """
    inner = regions[1:-1, 1:-1]
    runs = Runs.of(inner)
    numbered = runs.regions()
    numbers, count, found = runs.painted(numbered), numbered.max(), numbered > 0
    owners, covered, lengths = numbered[found] - 1, numbers > 0, runs.lengths[found]
    tallies = {"pixels": tally("pixels", owners, lengths, count)}
    for name, layer in layers.items():
        gather, dtype = (np.maximum, layer.dtype) if name in LARGEST else (np.add, np.dtype(float))
        tallies[name] = tally(
            name, owners, gather.reduceat(layer[covered], lengths.cumsum() - lengths, dtype=dtype), count
        )
    sides = [
        np.where(inner[edge] == beyond[edge], numbers[edge] - 1, -1)
        for beyond, edges in ((regions[:, 1:-1], np.s_[0, -1]), (regions[1:-1], [np.s_[:, 0], np.s_[:, -1]]))
        for edge in edges
    ]
    return Traced(window, Objects(outlines(numbers, window[:2]), tallies), *sides)


def tally(name: str, owners: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    if name not in LARGEST:
        return np.bincount(owners, values, count).astype(float)
    largest = np.full(count, values.min(initial=0))
    np.maximum.at(largest, owners, values)
    return largest.astype(float)
