"""The user's rasters of classes and of probabilities."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..io import legend
from ..io.raster.window import Window
from ..io.raster.writer import Palette, WindowWriter, create_geotiff
from .plan import Plan
from .run import Prediction
from .stitch import NO_DATA, mark_no_data
from .store import MAX_PROBABILITY


def save_rasters(prediction: Prediction, classes: Path | None, probabilities: Path | None = None) -> None:
    """Write the class raster, and a raster with each class's probability in percent. Either may be left out."""
    store, plan = prediction.store, prediction.store.plan
    with (
        create_class_raster(plan, classes) as write_classes,
        _create_raster(plan, probabilities, plan.card.classes) as write_probabilities,
    ):
        blocks = prediction.map(store.read, store.windows)
        for window, planes in zip(store.windows, blocks, strict=True):
            write_classes(window, planes[:1])
            if probabilities:
                percent = _round_to_percent(store.probabilities(planes))
                write_probabilities(window, mark_no_data(percent, where=planes[0] == NO_DATA))


def _round_to_percent(probabilities: np.ndarray) -> np.ndarray:
    return (probabilities * np.float32(100 / MAX_PROBABILITY) + 0.5).astype(np.uint8)


@contextmanager
def create_class_raster(plan: Plan, path: Path | None) -> Iterator[WindowWriter]:
    """Give a function that writes (1, rows, columns) of classes. The raster has their names and colours."""
    names = plan.card.classes
    with _create_raster(plan, path, ["class"], legend.make_palette(names), legend.pack_tags(names)) as write:
        yield write


@contextmanager
def _create_raster(
    plan: Plan,
    path: Path | None,
    band_names: Sequence[str],
    palette: Palette | None = None,
    tags: Mapping[str, str] | None = None,
) -> Iterator[WindowWriter]:
    """Give a function that writes windows of the working grid, with NO_DATA outside the area of interest.

    With no `path`, the function does nothing.
    """
    if not path:
        yield lambda window, values: None
        return
    grid = plan.grid.crop(plan.window)
    with create_geotiff(path, grid, band_names, plan.tiling.step, palette, tags) as write:

        def write_masked(window: Window, values: np.ndarray) -> None:
            is_outside = ~plan.area.mask(window)
            write(window.relative_to(plan.window), mark_no_data(values, where=is_outside))

        yield write_masked
