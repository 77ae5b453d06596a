"""A second pass over a weed model's probabilities, in cells of several metres that are anchored to the mosaic."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely

from ..inference.plan import Plan
from ..inference.stitch import NO_DATA, pick_likeliest
from ..inference.store import FULL, Store
from ..io.raster.window import Window
from ..io.vector.area import Area
from .evidence import SURE, log_odds, shift

CELL_M, CONTEXT_M, COARSE_M = 9, 2, 0.032
MAX_CELL, MAX_CONTEXT = 1600, 320  # Pixels, which bounds memory on very fine mosaics.
PLANT_CM, NEIGHBOURS = 14, 0.7  # A plant is of one kind, so the pixels around have this much say.
SPECK_CM = 5  # Most false weeds are smaller than this.
COARSEST_CM = 5  # Coarser pixels show no rows.


def context(plan: Plan) -> int:
    return min(round(100 * CONTEXT_M / plan.grid.pixel_cm), MAX_CONTEXT)


def cells(plan: Plan) -> list[Window]:
    step, whole = plan.tiling.step, plan.window
    side = step * max(1, round(min(100 * CELL_M / plan.grid.pixel_cm, MAX_CELL) / step))
    return [part for cell in plan.grid.window.split(side, side) if all((part := cell.clipped(whole)).shape)]


def with_whole_cells(plan: Plan) -> Plan:
    """So that the area of interest changes no pixel."""
    if not plan.area.shape:
        return plan
    shapely.prepare(plan.area.shape)
    touched = [
        cell for cell in cells(replace(plan, reach=Area())) if plan.area.shape.intersects(shapely.box(*cell))
    ]
    return replace(plan, reach=Area(shapely.union_all([shapely.box(*c.grown(context(plan))) for c in touched])))


@dataclass(frozen=True)
class Decision:
    store: Store
    sensitivity_pct: float = 50.0
    fallow: bool = False
    no_rows: bool = False

    def cell(self, cell: Window) -> tuple[np.ndarray, np.ndarray]:
        """The final classes, and their probabilities in bytes."""
        plan, names = self.store.plan, self.store.plan.card.classes
        around = cell.grown(context(plan)).clipped(plan.window)
        stored, own = self.store.read(around)[: len(names)], cell.within(around)
        valid = stored[0] != NO_DATA
        classes, confidence = ~valid[own] * np.uint8(NO_DATA), np.zeros(cell.shape, np.uint8)
        # Most of a field is soil, so only the rest is worked on.
        planes = stored[1:, *own].reshape(len(names) - 1, -1)
        spots = np.flatnonzero(planes.any(0))
        if not spots.size:
            return classes, confidence
        plants = planes.take(spots, 1) / np.float32(FULL)
        odds = np.vstack([np.maximum(1 - plants.sum(0), 0), plants])

        weed = names.index("weed")
        if "crop" in names:
            crop = names.index("crop")
            cover, share = odds[crop] + odds[weed], np.zeros((), np.float32)
            if not self.fallow:
                moved = self._shift(stored[crop], stored[weed], valid, around)[own].ravel()[spots]
                blurred = (self._around(stored[kind], PLANT_CM)[own] for kind in (crop, weed))
                near = (plane.ravel()[spots] / np.float32(FULL) for plane in blurred)
                leaning = (1 - NEIGHBOURS) * log_odds(odds[crop], odds[weed]) + NEIGHBOURS * log_odds(*near)
                share = 1 / (1 + np.exp(-(leaning + moved).clip(-30, 30)))
            odds[crop], odds[weed] = cover * share, cover * (1 - share)
            # Doubt between two kinds of plant must not make a pixel soil.
            odds[0] *= np.maximum(share, 1 - share)
        odds[weed] *= (self.sensitivity_pct / (100 - self.sensitivity_pct)) ** 2
        classes.ravel()[spots] = pick_likeliest(odds)
        confidence.ravel()[spots] = odds.max(0) / np.maximum(odds.sum(0), 1e-9) * FULL
        return classes, confidence

    def supported(self, confidence: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The confidence of the chosen pixels, lowered where few of those around are chosen too."""
        return self._around(confidence * chosen, SPECK_CM) * chosen

    def _around(self, plane: np.ndarray, cm: float) -> np.ndarray:
        side = 2 * round(cm / self.store.plan.grid.pixel_cm / 2) + 1
        return cv2.blur(cv2.blur(plane, (side, side)), (side, side))

    def _shift(self, crop: np.ndarray, weed: np.ndarray, valid: np.ndarray, window: Window) -> np.ndarray:
        plan, (height, width) = self.store.plan, window.shape
        a, b = (plane[::2, ::2].astype(np.float32) for plane in (crop, weed))
        doubt = float((4 * a * b / np.maximum(a + b, 1)).sum() / max((a + b).sum(), 1))
        if self.no_rows or plan.grid.pixel_cm > COARSEST_CM or doubt <= SURE:
            return np.zeros(valid.shape, np.float32)
        size = [max(1, round(side * min(1, plan.grid.pixel_cm / 100 / COARSE_M))) for side in (width, height)]
        coarse = plan.grid.cropped(window).scaled(width / size[0], height / size[1])
        # At odd ratios, this averages five times as fast as INTER_AREA.
        planes = (cv2.blur(p, (width // size[0] | 1,) * 2) for p in (crop, weed, valid * np.uint8(FULL)))
        crops, weeds, ground = (cv2.resize(plane, size) / np.float32(FULL) for plane in planes)

        def bands() -> list[np.ndarray]:
            return list(plan.mosaic.read(coarse, coarse.window)[0].values())

        return cv2.resize(shift(crops, weeds, ground, doubt, coarse.pixel_cm / 100, bands), (width, height))
