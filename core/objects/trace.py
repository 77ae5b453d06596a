"""The objects of one block, as polygons along the pixels' edges, with tallies of what lies under them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from skimage.measure import label

from ..blocks import Window
from .outlines import outlines

LARGEST = ("class", "core", "height")  # These tallies keep their largest value; the others add up.


@dataclass(frozen=True)
class Objects:
    shapes: np.ndarray  # In the pixels of the whole raster.
    tallies: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, which: np.ndarray) -> "Objects":
        return Objects(self.shapes[which], {name: values[which] for name, values in self.tallies.items()})

    @classmethod
    def concatenate(cls, parts: Sequence["Objects"]) -> "Objects":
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
    numbers, count = label(inner, connectivity=1, return_num=True)
    numbers = numbers.astype(np.int32, copy=False)
    covered = numbers > 0
    owners = np.subtract(numbers[covered], 1, dtype=np.intp)
    tallies = {name: tally(name, owners, layer[covered], count) for name, layer in layers.items()}
    tallies["pixels"] = np.bincount(owners, minlength=count).astype(float)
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
