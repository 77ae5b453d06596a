"""The objects of one block, as polygons along the pixels' edges, with tallies of what lies under them.

A tally is a statistic that can be put together from parts: a sum, or a maximum. So an object that block edges cut
into pieces gets the same tallies as if it had been seen whole.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from ..io.raster.window import Window
from ..io.vector.layer import make_layer
from .outlines import trace_outlines
from .runs import Runs

MAXIMA = ("class", "core", "height")  # These tallies keep their largest value; the others add up.
NONE = -1  # In place of a piece's number.


@dataclass(frozen=True)
class TracedBlock:
    window: Window
    pieces: GeoDataFrame  # In the pixels of the whole raster, with a column for each tally.
    # For each pixel along a side: the number of the piece that goes on into the next block there, or NONE.
    top: np.ndarray
    bottom: np.ndarray
    left: np.ndarray
    right: np.ndarray


def trace_block(window: Window, regions: np.ndarray, layers: Mapping[str, np.ndarray]) -> TracedBlock:
    """Connected-component labelling: pixels of one value, other than 0, that share edges become a piece.

    `regions` covers the window and one pixel around it. `layers`, which are tallied, cover just the window.
    """
    inner = regions[1:-1, 1:-1]
    runs = Runs.encode(inner)
    labels = runs.decode(runs.label_regions())

    def continued(side: tuple[int | slice, ...], beyond: np.ndarray) -> np.ndarray:
        return np.where(inner[side] == beyond, labels[side] - 1, NONE)

    return TracedBlock(
        window,
        make_layer(trace_outlines(labels, (window.left, window.top)), tally_labels(labels, layers)),
        top=continued(np.s_[0, :], regions[0, 1:-1]),
        bottom=continued(np.s_[-1, :], regions[-1, 1:-1]),
        left=continued(np.s_[:, 0], regions[1:-1, 0]),
        right=continued(np.s_[:, -1], regions[1:-1, -1]),
    )


def tally_labels(labels: np.ndarray, layers: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The tallies under each label from 1 up, indexed from 0. Runs are tallied first: they are few."""
    runs = Runs.encode(labels)
    covered, labelled = labels > 0, runs.values > 0
    lengths = runs.lengths[labelled]
    starts = lengths.cumsum() - lengths
    by_run = {"pixels": lengths}
    for name, layer in layers.items():
        if name in MAXIMA:
            by_run[name] = np.maximum.reduceat(layer[covered], starts)
        else:
            by_run[name] = np.add.reduceat(layer[covered], starts, dtype=float)
    return combine_tallies(pd.DataFrame(by_run, dtype=float), runs.values[labelled] - 1)


def combine_tallies(parts: pd.DataFrame, owners: np.ndarray) -> pd.DataFrame:
    """The tallies of whole objects, indexed by the number that `owners` gives to each of their parts."""
    return parts.groupby(owners).agg({name: "max" if name in MAXIMA else "sum" for name in parts})
