"""The misses and false finds, as polygons."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely

from ...core.blocks import Window
from ...core.mosaic.area import Area
from ...core.objects.classes import ClassRaster
from ...core.objects.patches import patches, raster_block
from ...core.outputs.layers import Features
from ...core.workers import Progress, each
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


def mistakes(comparison: Comparison, progress: Progress) -> Iterator[Features]:
    """Whole trees where trees were paired; otherwise patches of wrong pixels."""
    pairing, found = comparison.pairing, comparison.detection
    if found:
        missed, false = found.missed, found.mapped[~found.true]
        shapes, trees = shapely.get_parts(np.r_[missed, false], return_index=True)
        yield _described(pairing, shapes, (trees < len(missed)).astype(int), (trees >= len(missed)).astype(int))
        return
    wrong = _WrongPixels("", pairing.grid, pairing=pairing)
    for batch in patches(each(partial(raster_block, wrong, Area()), wrong.blocks(), progress), pairing.grid, 0):
        yield _described(pairing, batch.shapes, *np.divmod(batch.fields["class"], 256))


def _described(pairing: Pairing, shapes: np.ndarray, labelled: np.ndarray, mapped: np.ndarray) -> Features:
    names = np.array([*pairing.classes, "no data"], object)
    areas = shapely.area(shapes) * pairing.grid.pixel_areas(shapes) * (1 if pairing.grid.crs else np.nan)
    fields = {
        "error": np.array([NAMES[verdict] for verdict in verdicts(labelled, mapped).tolist()], object),
        "labelled": names[labelled],
        "mapped": names[np.minimum(mapped, len(names) - 1)],
        "area_m2": areas.round(6),
    }
    return Features(shapes, fields)
