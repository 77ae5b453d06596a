"""Reading the labelled parts of mosaics as patches, in bounded memory."""

import logging
from collections.abc import Sequence

import numpy as np
import shapely

from ...core.inference.plan import prepare_bands
from ...core.inference.workers import map_in_threads
from ...core.io.legend import UNLABELLED
from ...core.io.raster.window import Window
from ...core.io.vector.area import Area
from ...core.models.card import CORE, Card
from ...core.trees.split import split_canopy
from ...errors import InputError, Mention
from ..labels.vector import PlacedShapes
from .labelled_mosaic import LabelledMosaic
from .patch import Patch

log = logging.getLogger(__name__)
CELL_PIXELS = 1024  # The side of a patch's labelled part, at most.
MAX_PIXELS = 48_000_000  # Of all patches with their context; about 1 GB.
BRIGHTEST = 1e3  # Scaled band values are clipped to this, well within the range of float16.
# A box is learned as the ellipse inside it. Beyond this share of the ellipse, the object may or may not be there.
SURE_ELLIPSE = 0.75
DOUBTFUL_WEIGHT = 0.3


def read_patches(mosaics: Sequence[LabelledMosaic], card: Card, seed: int) -> list[Patch]:
    """All that is labelled, in random order; or a random sample of it if it is vast."""
    readers = [_PatchReader(index, mosaic, card) for index, mosaic in enumerate(mosaics)]
    tasks = [(reader, cell) for reader in readers for cell in reader.list_cells()]
    shuffled = [tasks[index] for index in np.random.default_rng(seed).permutation(len(tasks))]

    def read(task: tuple[_PatchReader, Window]) -> Patch | None:
        reader, cell = task
        return reader.read(cell)

    patches = []
    pixels = 0
    for done, patch in enumerate(map_in_threads(read, shuffled), 1):
        if patch:
            patches.append(patch)
            pixels += patch.valid.size
        if pixels > MAX_PIXELS and done < len(tasks):
            percent = 100 * done / len(tasks)
            log.warning("To fit in memory, a random %.0f %% of the labelled ground is used.", percent)
            break
    if not patches:
        raise InputError(
            t"The labels lie outside the mosaic's imagery; check their place, their CRS and {Mention('area')}."
        )
    return patches


class _PatchReader:
    """One mosaic and its labels on the working grid, with the same bands and gain as in mapping."""

    def __init__(self, index: int, mosaic: LabelledMosaic, card: Card) -> None:
        self.index = index
        self.card = card
        self.grid = mosaic.imagery.grid.fit_resolution(*card.resolution_cm)
        self.labels, self.area = mosaic.place_labels(self.grid, card.classes)
        self.imagery, self.gain = prepare_bands(mosaic.imagery, card, self.grid)

    def list_cells(self) -> list[Window]:
        """Windows that cover the labelled area without overlap, each shrunk to its part of that."""
        cells = self.area.window(self.grid.window).split(CELL_PIXELS, CELL_PIXELS)
        if not self.area.shape:
            return cells
        parts = [Area(shapely.clip_by_rect(self.area.shape, *cell)) for cell in cells]
        return [part.window(cell) for part, cell in zip(parts, cells, strict=True) if part.shape]

    def read(self, cell: Window) -> Patch | None:
        """A cell with half a tile of context around it. None if it has no labelled pixel."""
        window = cell.grow(self.card.tile // 2).clip(self.grid.window)
        classes = self.labels.read(window)
        in_cell = Area(shapely.box(*cell)).mask(window)
        labelled = (classes != UNLABELLED) & self.area.mask(window) & in_cell
        if not labelled.any():
            return None
        bands, valid = self.imagery.read(self.grid, window)
        labelled &= valid
        if not labelled.any():
            return None

        weights = labelled.astype(np.float16)
        if isinstance(self.labels, PlacedShapes) and self.labels.is_box.any():
            sure_classes = self.labels.inscribe_ellipses(window, SURE_ELLIPSE).read(window)
            weights[classes != sure_classes] *= DOUBTFUL_WEIGHT
            classes = self.labels.inscribe_ellipses(window).read(window)
        crowns = self._number_crowns(window, canopy=classes == 1) if CORE in self.card.extras else None
        classes[classes == UNLABELLED] = 0  # Their weight is 0, but they must index the classes.

        image = np.dstack([bands[name] for name in self.card.bands]) * self.gain
        image = image.clip(0, BRIGHTEST).astype(np.float16)
        corner = window.left, window.top
        return Patch(self.index, corner, self.grid.pixel_area, image, valid, classes, weights, crowns)

    def _number_crowns(self, window: Window, canopy: np.ndarray) -> np.ndarray:
        """Each polygon is a tree. A raster of canopy is split into trees, as in mapping."""
        if isinstance(self.labels, PlacedShapes):
            return self.labels.inscribe_ellipses(window).read_instances(window) * canopy
        return split_canopy(canopy)
