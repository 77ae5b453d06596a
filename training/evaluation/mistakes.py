"""The misses and false finds, as polygons."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from geopandas import GeoDataFrame

from ...core.inference.workers import Progress, each
from ...core.io.raster.window import Window
from ...core.io.vector.area import Area
from ...core.io.vector.layer import make_layer, shapes_of
from ...core.polygonize.class_raster import ClassRaster
from ...core.polygonize.patches import measure_patches, trace_raster
from .comparison import CONFUSED, FALSE, MISSED, Comparison, verdicts
from .pairing import Pairing

NAMES = {MISSED: "missed", FALSE: "false", CONFUSED: "confused"}


@dataclass(frozen=True, kw_only=True)
class _WrongPixels(ClassRaster):
    """The labelled and the mapped class in one number, where they differ."""

    pairing: Pairing

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        inside, codes = window.clipped(self.pairing.window), np.zeros(window.shape, np.int32)
        if all(inside.shape):
            labelled, mapped = self.pairing.read(inside)
            codes[inside.within(window)] = (labelled * np.int32(256) + mapped) * (
                verdicts(labelled, mapped) >= MISSED
            )
        return codes, codes > 0, {}


def mistakes(comparison: Comparison, progress: Progress) -> Iterator[GeoDataFrame]:
    """Whole trees where trees were paired; otherwise patches of wrong pixels."""
    pairing, found = comparison.pairing, comparison.detection
    if found:
        missed, false = found.missed, found.mapped[~found.true]
        shapes, trees = shapely.get_parts(np.r_[missed, false], return_index=True)
        yield _described(pairing, shapes, (trees < len(missed)).astype(int), (trees >= len(missed)).astype(int))
        return
    wrong = _WrongPixels("", pairing.grid, pairing=pairing)
    for batch in measure_patches(
        each(partial(trace_raster, wrong, Area()), wrong.blocks(), progress), pairing.grid, 0
    ):
        yield _described(pairing, shapes_of(batch), *np.divmod(batch["class"].to_numpy(), 256))


def _described(pairing: Pairing, shapes: np.ndarray, labelled: np.ndarray, mapped: np.ndarray) -> GeoDataFrame:
    names = np.array([*pairing.classes, "no data"], object)
    areas = shapely.area(shapes) * pairing.grid.pixel_areas(shapes) * (1 if pairing.grid.crs else np.nan)
    fields = {
        "error": np.array([NAMES[verdict] for verdict in verdicts(labelled, mapped).tolist()], object),
        "labelled": names[labelled],
        "mapped": names[np.minimum(mapped, len(names) - 1)],
        "area_m2": areas.round(6),
    }
    return make_layer(shapes, fields)
