"""Finished blocks on disk, a file each. Polygons are made from them, and an interrupted run resumes from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from ..io.raster.files import open_raster
from ..io.raster.grid import Grid
from ..io.raster.window import Window
from ..io.raster.writer import create_geotiff
from ..io.vector.footprint import note_ground, trace_valid
from ..io.vector.notes import Notes
from .plan import Plan
from .stitch import FRACTION_BITS, MAX_SCORE, NO_DATA, BlockScores

MAX_PROBABILITY = 255  # A probability of 1, as it is stored.
SURE_BACKGROUND = 0.97  # Background with this probability or more is stored as certain, and compresses to nothing.
TIFF_BLOCK_SIDE = 256  # Pixels.

# The tags of a block's file.
MAPPED_TAG = "MAPPED"  # The number of its valid pixels in the area of interest.
OUTLINE_TAG = "OUTLINE"  # The outline of all its valid pixels, as WKB in hexadecimal.


@dataclass(frozen=True)
class Store:
    """Planes of bytes: the class, the probability of each class but the first, then the card's extra maps.

    The class takes the place of the first probability, which is what the others leave of MAX_PROBABILITY.
    """

    folder: Path
    plan: Plan
    windows: tuple[Window, ...]  # The blocks, on the working grid and in row order.
    exact: bool = False  # Whether to keep the probabilities of sure background.

    def has(self, block: Window) -> bool:
        return self._path(block).exists()

    def write(self, block: BlockScores) -> None:
        """A block's file appears whole or not at all."""
        window = block.window
        planes = self._encode(block)
        tags = {
            MAPPED_TAG: str(np.count_nonzero(block.valid & self.plan.area.mask(window))),
            OUTLINE_TAG: trace_valid(block.valid, window).wkb_hex,
        }
        # With no CRS, a file opens several times as fast.
        height, width = window.shape
        grid = Grid(None, Affine.scale(1, -1), width, height, Affine.identity())
        band_names = [""] * len(planes)

        unfinished = self._path(window).with_suffix(".part")
        with create_geotiff(unfinished, grid, band_names, TIFF_BLOCK_SIDE, tags=tags, temporary=True) as write:
            write(grid.window, planes)
        unfinished.replace(self._path(window))

    def read(self, window: Window) -> np.ndarray:
        """The planes in any window, as (outputs, rows, columns). Beyond the blocks the class is NO_DATA."""
        planes = np.zeros((self.plan.card.outputs, *window.shape), np.uint8)
        planes[0] = NO_DATA
        in_same_rows = [block for block in self.windows if block.top < window.bottom and block.bottom > window.top]
        for block in in_same_rows:
            shared = block.clip(window)
            if shared.is_empty:
                continue
            rows, columns = shared.slices_in(window)
            with open_raster(str(self._path(block))) as dataset:
                planes[:, rows, columns] = dataset.read(window=shared.relative_to(block).as_rasterio)
        return planes

    def probabilities(self, planes: np.ndarray) -> np.ndarray:
        """The probability of every class, from 0 to MAX_PROBABILITY, in planes that `read` gave."""
        others = planes[1 : len(self.plan.card.classes)]
        others_total = others.sum(axis=0, dtype=np.uint16).clip(max=MAX_PROBABILITY).astype(np.uint8)
        background = MAX_PROBABILITY - others_total
        return np.concatenate([background[None], others])

    def mapped_m2(self) -> float:
        """The valid ground in the area of interest."""
        pixels = sum(int(count) for count in self._read_tags(MAPPED_TAG))
        return pixels * self.plan.grid.pixel_area

    def make_notes(self) -> Notes:
        """The notes for a layer that is made from the store. They hold the mapped ground as polygons."""
        outlines = (shapely.from_wkb(outline) for outline in self._read_tags(OUTLINE_TAG))
        return note_ground(outlines, self.plan.area, self.plan.grid)

    def _path(self, block: Window) -> Path:
        return self.folder / f"{block.top}-{block.left}.tif"

    def _encode(self, block: BlockScores) -> np.ndarray:
        planes = np.empty(block.scores.shape, np.uint8)
        planes[0] = block.classes(len(self.plan.card.classes))
        # Adding a half and dropping the fraction rounds each score to its byte.
        half = np.uint16(2**FRACTION_BITS // 2)
        np.right_shift(block.scores[1:] + half, FRACTION_BITS, out=planes[1:], casting="unsafe")

        is_kept = block.valid
        if not self.exact:
            is_kept = is_kept & (block.scores[0] < int(SURE_BACKGROUND * MAX_SCORE))
        planes[1:] *= is_kept
        return planes

    def _read_tags(self, name: str) -> Iterator[str]:
        """One tag's value in each block."""
        for block in self.windows:
            with open_raster(str(self._path(block))) as dataset:
                yield dataset.tags()[name]
