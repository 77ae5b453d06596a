"""Labelled ground as arrays, in bounded memory."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import shapely

from ...core.inference.workers import each
from ...core.io.legend import UNLABELLED
from ...core.io.raster.grid import Grid
from ...core.io.raster.window import Window
from ...core.io.vector.area import Area
from ...core.models.card import CORE, Card
from ...core.trees.split import split_canopy
from ...errors import InputError, Mention
from ..labels.raster import PlacedRaster
from ..labels.shapes import PlacedShapes
from .patch import Piece
from .sites import Site

log = logging.getLogger(__name__)
CELL = 1024
MAX_PIXELS = 48_000_000  # With their context; about 1 GB.


def read_pieces(sites: list[Site], card: Card, seed: int) -> list[Piece]:
    """All labelled ground, or a random sample of it if it is vast."""
    readers = [_Reader.of(number, site, card) for number, site in enumerate(sites)]
    cells = [(reader, cell) for reader in readers for cell in reader.cells()]
    pieces: list[Piece] = []
    shuffled = [cells[n] for n in np.random.default_rng(seed).permutation(len(cells))]
    for done, piece in enumerate(each(lambda cell: cell[0].read(cell[1]), shuffled), 1):
        if piece:
            pieces.append(piece)
        if done < len(cells) and sum(piece.valid.size for piece in pieces) > MAX_PIXELS:
            log.warning(
                "To fit in memory, a random %.0f %% of the labelled ground is used.", 100 * done / len(cells)
            )
            break
    if not pieces:
        raise InputError(
            t"The labels lie outside the mosaic's imagery; check their place, their CRS and {Mention('area')}."
        )
    return pieces


@dataclass(frozen=True)
class _Reader:
    number: int
    site: Site
    card: Card
    grid: Grid
    gain: float
    labels: PlacedShapes | PlacedRaster
    area: Area

    @classmethod
    def of(cls, number: int, site: Site, card: Card) -> _Reader:
        site = replace(site, mosaic=site.mosaic.only(card.bands))
        grid = site.mosaic.grid.working(*card.resolution_cm)
        labels, area = site.placed(grid, card.classes)
        return cls(number, site, card, grid, card.gain(site.mosaic.typical_level(grid), ""), labels, area)

    def cells(self) -> list[Window]:
        cells = self.area.window(self.grid.window).split(CELL, CELL)
        if not self.area.shape:
            return cells
        parts = (Area(shapely.clip_by_rect(self.area.shape, *cell)) for cell in cells)
        return [part.window(cell) for part, cell in zip(parts, cells, strict=True) if part.shape]

    def read(self, cell: Window) -> Piece | None:
        window = cell.grown(self.card.tile // 2).clipped(self.grid.window)
        classes = self.labels.read(window)
        known = (classes != UNLABELLED) & self.area.mask(window) & Area(shapely.box(*cell)).mask(window)
        if not known.any():
            return None
        bands, valid = self.site.mosaic.read(self.grid, window)
        known &= valid
        certainty, crowns = known * np.float16(1), None
        if isinstance(self.labels, PlacedShapes):
            outlines = self.labels.rounded(window, 1)
            if self.labels.boxes.any():
                # Near a box's sides, the object may or may not be there.
                certainty[classes != self.labels.rounded(window, 0.75).read(window)] *= 0.3
                classes = outlines.read(window)
            if CORE in self.card.extras:
                crowns = outlines.objects(window) * (classes == 1)
        elif CORE in self.card.extras:
            crowns = split_canopy(classes == 1)
        image = (np.dstack([bands[name] for name in self.card.bands]) * self.gain).clip(0, 1e3).astype(np.float16)
        classes[classes == UNLABELLED] = 0
        piece = Piece(self.number, window[:2], self.grid.pixel_area, image, valid, classes, certainty, crowns)
        return piece if known.any() else None
