"""The user's rasters of classes and of probabilities."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..io.raster.window import Window
from ..io.raster.writer import Write, raster_writer
from .plan import Plan
from .run import Prediction
from .stitch import NO_DATA
from .store import FULL

COLOURS = {"canopy": (40, 170, 70), "crop": (40, 170, 70), "weed": (230, 40, 120)}


def save_rasters(prediction: Prediction, classes: Path | None, probabilities: Path | None = None) -> None:
    store = prediction.store
    with class_writer(store.plan, classes) as write_classes, _writer(store.plan, probabilities) as write_percent:
        for window, planes in zip(store.windows, prediction.each(store.read, store.windows), strict=True):
            write_classes(window, planes[:1])
            if probabilities:
                percent = (store.probabilities(planes) * np.float32(100 / FULL) + 0.5).astype(np.uint8)
                write_percent(window, percent | (planes[0] == NO_DATA) * np.uint8(NO_DATA))


@contextmanager
def class_writer(plan: Plan, path: Path | None) -> Iterator[Write]:
    names = plan.card.classes
    others = np.random.default_rng(0).integers(40, 256, (len(names), 3)).tolist()
    palette = {n: COLOURS.get(name, tuple(others[n])) if n else (225, 215, 195) for n, name in enumerate(names)}
    with _writer(plan, path, ("class",), palette=palette, tags={"CLASSES": ",".join(names)}) as write:
        yield write


@contextmanager
def _writer(plan: Plan, path: Path | None, names: tuple[str, ...] = (), **details: Any) -> Iterator[Write]:
    """It takes windows of the working grid, and blanks what lies outside the area of interest."""
    if not path:
        yield lambda *_: None
        return
    grid = plan.grid.cropped(plan.window)
    with raster_writer(path, grid, names or plan.card.classes, plan.tiling.step, **details) as write:

        def blanked(window: Window, values: np.ndarray) -> None:
            write(window.relative(plan.window), values | ~plan.area.mask(window) * np.uint8(NO_DATA))

        yield blanked
