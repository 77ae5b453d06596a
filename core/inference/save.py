"""The user's rasters of classes and of probabilities."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..io.raster.window import Window
from ..io.raster.writer import Palette, WindowWriter, create_geotiff
from .plan import Plan
from .run import Prediction
from .stitch import NO_DATA, mark_no_data
from .store import FULL

BACKGROUND_COLOUR = (225, 215, 195)
CLASS_COLOURS = {"canopy": (40, 170, 70), "crop": (40, 170, 70), "weed": (230, 40, 120)}
DARKEST_LEVEL = 40  # Of red, green and blue, in the colours that are drawn for all other classes.


def save_rasters(prediction: Prediction, classes: Path | None, probabilities: Path | None = None) -> None:
    """Write the class raster, and a raster with each class's probability in percent. Either may be left out."""
    store, plan = prediction.store, prediction.store.plan
    with (
        class_writer(plan, classes) as write_classes,
        _create_raster(plan, probabilities, plan.card.classes) as write_probabilities,
    ):
        blocks = prediction.each(store.read, store.windows)
        for window, planes in zip(store.windows, blocks, strict=True):
            write_classes(window, planes[:1])
            if probabilities:
                percent = _round_to_percent(store.probabilities(planes))
                write_probabilities(window, mark_no_data(percent, where=planes[0] == NO_DATA))


def _round_to_percent(probabilities: np.ndarray) -> np.ndarray:
    return (probabilities * np.float32(100 / FULL) + 0.5).astype(np.uint8)


@contextmanager
def class_writer(plan: Plan, path: Path | None) -> Iterator[WindowWriter]:
    """Give a function that writes (1, rows, columns) of classes. The raster has their names and colours."""
    names = plan.card.classes
    with _create_raster(plan, path, ["class"], _make_palette(names), {"CLASSES": ",".join(names)}) as write:
        yield write


def _make_palette(class_names: Sequence[str]) -> Palette:
    random_colours = np.random.default_rng(0).integers(DARKEST_LEVEL, 256, (len(class_names), 3)).tolist()
    palette: dict[int, tuple[int, ...]] = {0: BACKGROUND_COLOUR}
    for number, name in enumerate(class_names[1:], 1):
        palette[number] = CLASS_COLOURS.get(name, tuple(random_colours[number]))
    return palette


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
    grid = plan.grid.cropped(plan.window)
    with create_geotiff(path, grid, band_names, plan.tiling.step, palette, tags) as write:

        def write_masked(window: Window, values: np.ndarray) -> None:
            is_outside = ~plan.area.mask(window)
            write(window.relative(plan.window), mark_no_data(values, where=is_outside))

        yield write_masked
