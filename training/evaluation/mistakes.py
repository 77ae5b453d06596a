"""The errors of a map, as polygons: what it missed, what it found falsely, and what it confused."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from geopandas import GeoDataFrame

from ...core.inference.workers import Progress, map_in_threads
from ...core.io.raster.window import Window
from ...core.io.vector.area import Area
from ...core.io.vector.layer import make_layer, shapes_of
from ...core.polygonize.class_raster import ClassRaster
from ...core.polygonize.patches import measure_patches, trace_raster
from .alignment import TARGET, Alignment
from .comparison import Comparison
from .matching import TreeMatches
from .verdicts import Verdict, judge_pixels

CODE_BASE = np.int32(256)  # A wrong pixel's code is its labelled class times this, plus its mapped class.


@dataclass(frozen=True, kw_only=True)
class _WrongPixels(ClassRaster):
    """A raster of codes where the map is wrong, and of 0 elsewhere. It is worked out as it is read."""

    alignment: Alignment

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        codes = np.zeros(window.shape, np.int32)
        scored = window.clip(self.alignment.window)
        if all(scored.shape):
            labelled, mapped = self.alignment.read(scored)
            is_wrong = judge_pixels(labelled, mapped) >= Verdict.MISSED
            codes[scored.slices_in(window)] = np.where(is_wrong, labelled * CODE_BASE + mapped, 0)
        return codes, codes > 0, {}


def trace_mistakes(comparison: Comparison, progress: Progress) -> Iterator[GeoDataFrame]:
    """Whole trees where trees were matched, and otherwise patches of wrong pixels. They come in batches."""
    if comparison.trees:
        yield _list_wrong_trees(comparison.alignment, comparison.trees)
    else:
        yield from _trace_wrong_pixels(comparison.alignment, progress)


def _list_wrong_trees(alignment: Alignment, trees: TreeMatches) -> GeoDataFrame:
    wrong_trees = np.concatenate([trees.missed, trees.false_positives])
    polygons, tree_index = shapely.get_parts(wrong_trees, return_index=True)
    is_missed = tree_index < len(trees.missed)
    return _describe(alignment, polygons, np.where(is_missed, TARGET, 0), np.where(is_missed, 0, TARGET))


def _trace_wrong_pixels(alignment: Alignment, progress: Progress) -> Iterator[GeoDataFrame]:
    codes = _WrongPixels("", alignment.grid, alignment=alignment)
    blocks = map_in_threads(partial(trace_raster, codes, Area()), codes.blocks(), progress)
    for patches in measure_patches(blocks, alignment.grid, 0):
        labelled, mapped = np.divmod(patches["class"].to_numpy(), CODE_BASE)
        yield _describe(alignment, shapes_of(patches), labelled, mapped)


def _describe(alignment: Alignment, shapes: np.ndarray, labelled: np.ndarray, mapped: np.ndarray) -> GeoDataFrame:
    """A layer of shapes in pixels, from the labelled and the mapped class number of each."""
    grid = alignment.grid
    names = np.array([*alignment.classes, "no data"], object)
    verdicts = [Verdict(value).name.lower() for value in judge_pixels(labelled, mapped).tolist()]
    areas = shapely.area(shapes) * grid.pixel_areas(shapes) if grid.crs else np.full(len(shapes), np.nan)
    fields = {
        "error": np.array(verdicts, object),
        "labelled": names[labelled],
        "mapped": names[np.minimum(mapped, len(alignment.classes))],
        "area_m2": areas.round(6),
    }
    return make_layer(shapes, fields)
