"""Finished blocks on disk, a file each. Polygons are made from them, and an interrupted run goes on from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from ..io.raster.files import open_raster
from ..io.raster.grid import Grid
from ..io.raster.window import Window
from ..io.raster.writer import raster_writer
from ..io.vector.footprint import note_ground, trace_valid
from ..io.vector.notes import Notes
from .plan import Plan
from .stitch import CERTAIN, NO_DATA, BlockScores

PLAIN = 0.97  # Background as sure as this is stored as certain, and compresses to nothing.
FULL = 255


@dataclass(frozen=True)
class Store:
    """Planes of bytes: the class, the probability of each class but the first, then the card's extra maps."""

    folder: Path
    plan: Plan
    windows: tuple[Window, ...]  # On the working grid, in row order.
    exact: bool = False  # Whether to keep the probabilities of plain background.

    def path(self, window: Window) -> Path:
        return self.folder / f"{window.top}-{window.left}.tif"

    def write(self, block: BlockScores) -> Window:
        plan, window = self.plan, block.window
        planes = np.empty(block.scores.shape, np.uint8)
        np.right_shift(block.scores[1:] + np.uint16(128), 8, out=planes[1:], casting="unsafe")
        planes[1:] *= block.valid if self.exact else block.valid & (block.scores[0] < int(PLAIN * CERTAIN))
        planes[0] = block.classes(len(plan.card.classes))
        mapped = {
            "MAPPED": str(np.count_nonzero(block.valid & plan.area.mask(window))),
            "OUTLINE": trace_valid(block.valid, window).wkb_hex,
        }
        # With no CRS, a file opens several times as fast.
        grid = Grid(None, Affine.scale(1, -1), *window.shape[::-1], Affine.identity())
        unfinished = self.path(window).with_suffix(".part")
        with raster_writer(unfinished, grid, [""] * len(planes), 256, tags=mapped, temporary=True) as write:
            write(grid.window, planes)
        unfinished.replace(self.path(window))
        return window

    def read(self, window: Window) -> np.ndarray:
        """Beyond the blocks there is no data."""
        planes = np.zeros((self.plan.card.outputs, *window.shape), np.uint8)
        planes[0] = NO_DATA
        for own in self.windows:
            if own.top < window.bottom and own.bottom > window.top and all((part := own.clipped(window)).shape):
                with open_raster(str(self.path(own))) as file:
                    planes[:, *part.within(window)] = file.read(window=part.relative(own).gdal)
        return planes

    def probabilities(self, planes: np.ndarray) -> np.ndarray:
        """Of every class, from 0 to FULL."""
        others = planes[1 : len(self.plan.card.classes)]
        return np.concatenate([[FULL - others.sum(0, np.uint16).clip(max=FULL).astype(np.uint8)], others])

    def mapped_m2(self) -> float:
        """The valid ground in the area of interest."""
        return sum(map(int, self._tags("MAPPED"))) * self.plan.grid.pixel_area

    def notes(self) -> Notes:
        """With that ground as polygons."""
        return note_ground(map(shapely.from_wkb, self._tags("OUTLINE")), self.plan.area, self.plan.grid)

    def _tags(self, name: str) -> Iterator[str]:
        for window in self.windows:
            with open_raster(str(self.path(window))) as file:
                yield file.tags()[name]
