"""Zonal statistics: tallies of the imagery under crowns that were drawn or edited, and so may overlap."""

from functools import partial

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from rasterio.features import rasterize

from ..inference.workers import Progress, map_in_threads
from ..io.raster.window import Window
from ..polygonize.class_raster import BLOCK_SIDE
from ..polygonize.overlay import find_overlaps
from ..polygonize.trace import combine_tallies, tally_labels
from .measures import Imagery, mark_edge


def tally_under(crowns: np.ndarray, imagery: Imagery, progress: Progress) -> pd.DataFrame:
    """A row for each crown, which is in the pixels of the imagery's grid. Only blocks with crowns are read."""
    index, whole = shapely.STRtree(crowns), imagery.grid.window
    first, *others = whole.split(BLOCK_SIDE, BLOCK_SIDE)
    # The first block is always read, to give the fields of an empty layer.
    windows = [first, *(window for window in others if index.query(shapely.box(*window)).size)]
    parts = pd.concat(
        map_in_threads(partial(_tally_block, index, _assign_turns(crowns), imagery), windows, progress)
    )
    tallies = combine_tallies(parts, parts.index.to_numpy()).reindex(range(len(crowns)), fill_value=0)
    tallies["edge"] += ~shapely.contains(shapely.box(*whole), crowns)
    return tallies


def _assign_turns(crowns: np.ndarray) -> np.ndarray:
    """Greedy graph colouring: crowns that overlap are drawn in different turns, so each gets all its pixels."""
    turns = np.zeros(len(crowns), int)
    first, second = find_overlaps(crowns)
    while (clashing := second[turns[first] == turns[second]]).size:
        turns[clashing] += 1
    return turns


def _tally_block(index: shapely.STRtree, turns: np.ndarray, imagery: Imagery, window: Window) -> pd.DataFrame:
    """Indexed by the crowns' numbers."""
    assert imagery.mosaic
    _, valid = imagery.mosaic.read(imagery.grid, window.grow(1))
    layers = {"edge": mark_edge(valid)[1:-1, 1:-1], **imagery.read(window)}
    near = index.query(shapely.box(*window))
    corner = Affine.translation(window.left, window.top)
    parts = []
    for turn in np.unique([0, *turns[near]]):
        drawn = near[turns[near] == turn]
        labelled = zip(index.geometries[drawn], drawn + 1, strict=True)
        labels = rasterize(labelled, window.shape, transform=corner, dtype=np.int32)
        parts.append(tally_labels(labels, layers))
    return pd.concat(parts)
