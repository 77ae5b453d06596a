"""The objects of one block, as polygons along the pixels' edges, with tallies of what lies under them.

A tally is a statistic that can be put together from parts: a sum, or a maximum. So an object that block edges cut
into pieces gets the same tallies as if it had been seen whole.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame
from skimage.measure import label

from ..io.raster.window import Window
from ..io.vector.layer import make_layer
from .outlines import trace_outlines
from .runs import Runs

MAXIMA = ("class", "core", "height")  # These tallies keep their largest value; the others add up.
NO_PIECE = -1  # In place of a piece's number.


@dataclass(frozen=True)
class TracedBlock:
    window: Window
    pieces: GeoDataFrame  # In the pixels of the whole raster, with a column for each tally.
    # For each pixel along a side: the number of the piece that goes on into the next block, or NO_PIECE.
    top: np.ndarray
    bottom: np.ndarray
    left: np.ndarray
    right: np.ndarray


def trace_block(window: Window, regions: np.ndarray, layers: Mapping[str, np.ndarray]) -> TracedBlock:
    """Connected-component labelling: pixels of one value, other than 0, that share edges become a piece.

    `regions` covers the window and one pixel around it. `layers`, which are tallied, cover just the window.
    """
    inner = regions[1:-1, 1:-1]
    labels = label(inner, connectivity=1).astype(np.int32)
    outlines = trace_outlines(labels, (window.left, window.top))
    tallies = tally_labels(labels, layers)

    def find_continuing(side: tuple[int | slice, ...], beyond: np.ndarray) -> np.ndarray:
        return np.where(inner[side] == beyond, labels[side] - 1, NO_PIECE)

    return TracedBlock(
        window,
        make_layer(outlines, tallies),
        top=find_continuing(np.s_[0, :], regions[0, 1:-1]),
        bottom=find_continuing(np.s_[-1, :], regions[-1, 1:-1]),
        left=find_continuing(np.s_[:, 0], regions[1:-1, 0]),
        right=find_continuing(np.s_[:, -1], regions[1:-1, -1]),
    )


def tally_labels(labels: np.ndarray, layers: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for each label that occurs, other than 0, indexed by one less than the label.

    Runs of pixels are tallied first, since they are few.
    """
    runs = Runs.encode(labels)
    is_labelled = labels > 0
    has_label = runs.values > 0
    lengths = runs.lengths[has_label]
    starts = lengths.cumsum() - lengths  # Among the labelled pixels alone.
    by_run = {"pixels": lengths}
    for name, layer in layers.items():
        if name in MAXIMA:
            by_run[name] = np.maximum.reduceat(layer[is_labelled], starts)
        else:
            by_run[name] = np.add.reduceat(layer[is_labelled], starts, dtype=float)
    return combine_tallies(pd.DataFrame(by_run, dtype=float), runs.values[has_label] - 1)


def combine_tallies(parts: pd.DataFrame, owners: np.ndarray) -> pd.DataFrame:
    """The tallies of whole objects, indexed by the number that `owners` gives to each of their parts."""
    return parts.groupby(owners).agg({name: "max" if name in MAXIMA else "sum" for name in parts})
