"""A second pass over a weed model's probabilities, in cells of several metres that are anchored to the mosaic.

The network's word on what is plant and what is soil stands. Each plant pixel is then shared anew between crop and
weed, by its own odds, those of the pixels around it, and the evidence of the crop rows.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely

from ..inference.plan import Plan
from ..inference.stitch import NO_DATA, pick_likeliest
from ..inference.store import MAX_PROBABILITY, Store
from ..io.legend import CROP, WEED
from ..io.raster.window import Window
from ..io.vector.area import Area
from .evidence import FAMILIAR_DOUBT, log_odds, measure_doubt, weigh_row_evidence

CELL_M = 9  # About the side of a cell. Its rows are taken to have one direction.
CONTEXT_M = 2  # What is read around a cell.
# In pixels, which bounds memory on very fine mosaics.
MAX_CELL = 1600
MAX_CONTEXT = 320

ROW_PIXEL_M = 0.032  # Rows are looked for in pixels of this size, unless the working grid's are larger.
COARSEST_ROW_PIXEL_CM = 5  # Coarser pixels show no rows.
PLANT_CM = 14  # The width of the neighbourhood that is taken to be one plant.
NEIGHBOUR_WEIGHT = 0.7  # A plant is of one kind, so the pixels around have this share of the say.
SPECK_CM = 5  # Most false weeds are smaller than this.
MAX_LOG_ODDS = 30  # Either way, which keeps their exponential finite.
SOIL = 0  # The number of that class.


def context_pixels(plan: Plan) -> int:
    """The pixels around a cell that are read with it."""
    return min(round(100 * CONTEXT_M / plan.grid.pixel_cm), MAX_CONTEXT)


def list_cells(plan: Plan) -> list[Window]:
    """The parts of the cells that lie in the plan's window. A cell's side is a whole number of tile steps."""
    wanted_side = min(100 * CELL_M / plan.grid.pixel_cm, MAX_CELL)
    step = plan.tiling.step
    side = step * max(1, round(wanted_side / step))
    window = plan.window
    parts = [cell.clip(window) for cell in plan.grid.window.split(side, side)]
    return [part for part in parts if all(part.shape)]


def extend_to_whole_cells(plan: Plan) -> Plan:
    """A plan that predicts all of each cell that the area of interest touches, so that it changes no pixel."""
    area = plan.area.shape
    if not area:
        return plan
    shapely.prepare(area)
    all_cells = list_cells(replace(plan, predicted_area=Area()))
    touched = [cell for cell in all_cells if area.intersects(shapely.box(*cell))]
    with_context = [shapely.box(*cell.grow(context_pixels(plan))) for cell in touched]
    return replace(plan, predicted_area=Area(shapely.union_all(with_context)))


@dataclass(frozen=True)
class CellClassifier:
    """Turns the probabilities in a store into final classes, a cell at a time."""

    store: Store
    sensitivity_pct: float = 50.0  # Above 50, doubtful pixels lean to weed.
    fallow: bool = False  # Every plant is a weed.
    no_rows: bool = False  # The crop was not sown in rows.

    def classify(self, cell: Window) -> tuple[np.ndarray, np.ndarray]:
        """The final class of each pixel, and that class's probability. Both are bytes in the cell's shape."""
        plan = self.store.plan
        names = plan.card.classes
        around = cell.grow(context_pixels(plan)).clip(plan.window)
        own = cell.slices_in(around)
        # The first plane holds the network's classes, and each other one the probability of its class.
        planes = self.store.read(around)[: len(names)]
        classes = (planes[0][own] == NO_DATA) * np.uint8(NO_DATA)
        confidence = np.zeros(cell.shape, np.uint8)

        # Most of a field is plain soil, so only the other pixels are worked on.
        plant_planes = planes[1:, *own].reshape(len(names) - 1, -1)
        pixels = np.flatnonzero(plant_planes.any(axis=0))
        if not pixels.size:
            return classes, confidence
        plant_scores = plant_planes.take(pixels, axis=1) / np.float32(MAX_PROBABILITY)
        soil_scores = np.maximum(1 - plant_scores.sum(axis=0), 0)
        scores = np.vstack([soil_scores, plant_scores])  # Of shape (classes, pixels).

        weed = names.index(WEED)
        if CROP in names:
            crop = names.index(CROP)
            if self.fallow:
                crop_share = np.zeros(len(pixels), np.float32)
            else:
                crop_share = self._estimate_crop_share(planes, around, cell, pixels, scores)
            cover = scores[crop] + scores[weed]
            scores[crop] = cover * crop_share
            scores[weed] = cover * (1 - crop_share)
            # Doubt between two kinds of plant must not make a pixel soil.
            scores[SOIL] *= np.maximum(crop_share, 1 - crop_share)
        sensitivity_odds = self.sensitivity_pct / (100 - self.sensitivity_pct)
        scores[weed] *= sensitivity_odds**2

        classes.ravel()[pixels] = pick_likeliest(scores)
        confidence.ravel()[pixels] = scores.max(axis=0) / np.maximum(scores.sum(axis=0), 1e-9) * MAX_PROBABILITY
        return classes, confidence

    def discount_specks(self, confidence: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The confidence of the `chosen` pixels, lowered where few of those around are chosen too."""
        return self._blur(confidence * chosen, SPECK_CM) * chosen

    def _estimate_crop_share(
        self, planes: np.ndarray, around: Window, cell: Window, pixels: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """The probability that the plant in each of the `pixels` is crop.

        `planes` cover the window `around`. `pixels` are flat indices into `cell`, with a column of `scores` each.
        """
        names = self.store.plan.card.classes
        crop, weed = names.index(CROP), names.index(WEED)

        def pick_pixels(plane: np.ndarray) -> np.ndarray:
            return plane[cell.slices_in(around)].ravel()[pixels]

        row_odds = pick_pixels(self._weigh_rows(planes[crop], planes[weed], planes[0] != NO_DATA, around))
        crop_nearby = pick_pixels(self._blur(planes[crop], PLANT_CM)) / np.float32(MAX_PROBABILITY)
        weed_nearby = pick_pixels(self._blur(planes[weed], PLANT_CM)) / np.float32(MAX_PROBABILITY)
        own_odds = log_odds(scores[crop], scores[weed])
        nearby_odds = log_odds(crop_nearby, weed_nearby)
        odds = (1 - NEIGHBOUR_WEIGHT) * own_odds + NEIGHBOUR_WEIGHT * nearby_odds + row_odds
        return 1 / (1 + np.exp(-odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)))

    def _blur(self, plane: np.ndarray, width_cm: float) -> np.ndarray:
        """A tent filter: two passes of a box filter of about this width."""
        radius = round(width_cm / self.store.plan.grid.pixel_cm / 2)
        box = (2 * radius + 1, 2 * radius + 1)
        return cv2.blur(cv2.blur(plane, box), box)

    def _weigh_rows(self, crop: np.ndarray, weed: np.ndarray, valid: np.ndarray, window: Window) -> np.ndarray:
        """The rows' log odds for each pixel of `window`, found on a coarser grid. Probabilities are in bytes."""
        plan = self.store.plan
        doubt = measure_doubt(crop[::2, ::2], weed[::2, ::2])  # A sample is enough for a mean.
        if self.no_rows or plan.grid.pixel_cm > COARSEST_ROW_PIXEL_CM or doubt <= FAMILIAR_DOUBT:
            return np.zeros(window.shape, np.float32)

        height, width = window.shape
        scale = min(1, plan.grid.pixel_cm / 100 / ROW_PIXEL_M)
        coarse_width = max(1, round(width * scale))
        coarse_height = max(1, round(height * scale))
        coarse = plan.grid.crop(window).scale_pixels(width / coarse_width, height / coarse_height)

        def shrink(plane: np.ndarray) -> np.ndarray:
            """From bytes to shares. At odd ratios, this averages five times as fast as INTER_AREA."""
            side = (width // coarse_width) | 1  # Odd, so that the box has a middle.
            averaged = cv2.blur(plane, (side, side))
            return cv2.resize(averaged, (coarse_width, coarse_height)) / np.float32(MAX_PROBABILITY)

        def read_bands() -> list[np.ndarray]:
            bands, _ = plan.mosaic.read(coarse, coarse.window)
            return list(bands.values())

        coarse_valid = shrink(valid * np.uint8(MAX_PROBABILITY))
        pixel_m = coarse.pixel_cm / 100
        evidence = weigh_row_evidence(shrink(crop), shrink(weed), coarse_valid, doubt, pixel_m, read_bands)
        return cv2.resize(evidence, (width, height))
