"""A second pass over a weed model's probabilities, in cells of several metres that are anchored to the mosaic."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine
from scipy.special import expit

from ...jobs import WeedsJob
from ..blocks import Progress, Window, each
from ..mosaic.area import Area
from ..mosaic.files import opened
from ..outputs.rasters import raster_writer
from ..prediction.plan import Plan
from ..prediction.stitch import CERTAIN, NO_DATA, Block
from .evidence import log_odds, shift

CELL_M, CONTEXT_M, COARSE_M = 9, 2, 0.03
MAX_CELL, MAX_CONTEXT = 1600, 320  # Pixels, which bounds memory on very fine mosaics.
COARSEST_CM = 5  # Coarser pixels show no rows.
FULL = 254  # A probability of 1, in a byte that leaves room for no data.


@dataclass(frozen=True)
class Decision:
    plan: Plan
    job: WeedsJob

    @classmethod
    def of(cls, plan: Plan, job: WeedsJob) -> "Decision":
        """Whole cells are predicted, so that the area of interest changes no pixel."""
        decision = cls(plan, job)
        if not plan.area.shape:
            return decision
        cells = [cell for cell in decision.cells() if plan.area.shape.intersects(shapely.box(*cell))]
        reach = shapely.union_all([shapely.box(*cell.grown(decision.context)) for cell in cells])
        return cls(replace(plan, reach=Area(reach)), job)

    @property
    def context(self) -> int:
        return min(round(100 * CONTEXT_M / self.plan.grid.pixel_cm), MAX_CONTEXT)

    def cells(self) -> list[Window]:
        step = self.plan.tiling.step
        side = step * max(1, round(min(100 * CELL_M / self.plan.grid.pixel_cm, MAX_CELL) / step))
        cells = (cell.clipped(self.plan.window) for cell in self.plan.grid.window.split(side, side))
        return [cell for cell in cells if all(cell.shape)]

    def blocks(self, predicted: Iterable[Block], spill: Path, progress: Progress) -> Iterator[Block]:
        """The same ground with the final probabilities. All of `predicted` is first written to `spill`."""
        plan, count = self.plan, len(self.plan.card.classes)
        grid, names = plan.grid.cropped(plan.window), plan.card.classes[1:]
        with raster_writer(spill, grid, names, plan.tiling.step, temporary=True) as write:
            for block in predicted:
                plants = (block.scores[1:count] // (CERTAIN // FULL)).astype(np.uint8)
                # Plain soil compresses to nothing.
                plants *= block.scores[0] < 0.97 * CERTAIN
                write(block.window.relative(plan.window), plants | (~block.valid * np.uint8(NO_DATA)))
        yield from each(lambda cell: self._cell(spill, cell), self.cells(), progress)

    def _cell(self, spill: Path, cell: Window) -> Block:
        plan, classes = self.plan, self.plan.card.classes
        around = cell.grown(self.context).clipped(plan.window)
        with opened(str(spill)) as dataset:
            stored = dataset.read(window=around.relative(plan.window).gdal)
        valid, own = stored[0] != NO_DATA, cell.within(around)
        stored *= valid
        # Most of a field is soil, so only the rest is worked on.
        spots = np.nonzero(stored[:, own[0], own[1]].any(0))
        plants = stored[:, own[0], own[1]][:, spots[0], spots[1]] / np.float32(FULL)
        odds = np.vstack([np.maximum(1 - plants.sum(0), 0), plants])

        weed = classes.index("weed")
        if "crop" in classes and plants.size:
            crop = classes.index("crop")
            cover, share = odds[crop] + odds[weed], np.float32(0)
            if not self.job.fallow:
                moved = self._shift(stored[crop - 1], stored[weed - 1], valid, around)[own][spots]
                share = expit(log_odds(odds[crop], odds[weed]) + moved)
            odds[crop], odds[weed] = cover * share, cover * (1 - share)
            # Doubt between two kinds of plant must not make a pixel soil.
            odds[0] *= np.maximum(share, 1 - share)
        odds[weed] *= (self.job.sensitivity / (100 - self.job.sensitivity)) ** 2

        scores = np.zeros((plan.card.outputs, *cell.shape), np.uint16)
        scores[0] = CERTAIN
        scores[: len(classes), spots[0], spots[1]] = odds / np.maximum(odds.sum(0), 1e-9) * CERTAIN
        return Block(cell, scores, valid[own])

    def _shift(self, crop: np.ndarray, weed: np.ndarray, valid: np.ndarray, window: Window) -> np.ndarray:
        if self.job.no_rows or self.plan.grid.pixel_cm > COARSEST_CM:
            return np.zeros(valid.shape, np.float32)
        grid, (height, width) = self.plan.grid.cropped(window), window.shape
        size = [max(1, round(side * min(1, grid.pixel_cm / 100 / COARSE_M))) for side in (width, height)]
        scale = Affine.scale(width / size[0], height / size[1])
        coarse = replace(
            grid, transform=grid.transform @ scale, width=size[0], height=size[1], metres=grid.metres @ scale
        )

        a, b = (plane[::2, ::2].astype(np.float32) for plane in (crop, weed))
        doubt = float((4 * a * b / np.maximum(a + b, 1)).sum() / max((a + b).sum(), 1))
        planes = (crop, weed, valid * np.uint8(FULL))
        crops, weeds, ground = (
            cv2.resize(p, size, interpolation=cv2.INTER_AREA) / np.float32(FULL) for p in planes
        )

        def bands() -> list[np.ndarray]:
            return list(self.plan.mosaic.read(coarse, coarse.window)[0].values())

        return cv2.resize(shift(crops, weeds, ground, doubt, coarse.pixel_cm / 100, bands), (width, height))
