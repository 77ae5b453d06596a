"""A second pass over a weed model's probabilities, a cell at a time.

Two questions are answered apart. Plant or soil is the network's word. Crop or weed is decided for whole plants,
from all the evidence in the cell and around it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from ..inference.stitch import NO_DATA, pick_likeliest
from ..inference.store import MAX_PROBABILITY, Store
from ..io.legend import CROP, WEED
from ..io.raster.mosaic import Mosaic
from ..io.raster.window import Window
from ..models.channels import RGB
from .appearance import measure_looks
from .cells import surround_cell
from .close_look import NO_DESCRIPTIONS, Descriptions, describe_plants
from .evidence import weigh_evidence
from .plants import Plants, choose_square_side, log_odds
from .trust import Findings

DETAIL = 0.4  # Where two plants meet in a square, each pixel's own log odds have this much say.
VAGUE = 0.25  # A pixel is vague if its probability of plant is this near to a half.
SPECK_CM = 5  # Most false weeds are smaller than this.
SOIL = 0  # The number of that class.


class ClassifiedCell(NamedTuple):
    """The arrays are bytes in the cell's shape."""

    classes: np.ndarray
    confidence: np.ndarray  # The probability of each pixel's class.
    findings: Findings  # In the area of interest.


@dataclass(frozen=True)
class CellClassifier:
    """Turns the probabilities in a store into final classes."""

    store: Store
    colours: Mosaic | None = None  # Calibrated red, green and blue, if the describer is to see them.
    sensitivity_pct: float = 50.0  # Above 50, doubtful pixels lean to weed.
    fallow: bool = False  # Every plant is a weed.
    no_rows: bool = False  # The crop was not sown in rows.

    def classify(self, cell: Window) -> ClassifiedCell:
        plan = self.store.plan
        names = plan.card.classes
        around = surround_cell(cell, plan)
        own = cell.slices_in(around)
        # The first plane holds the network's classes, and each other one the probability of its class.
        planes = self.store.read(around)[: len(names)]
        classes = (planes[0][own] == NO_DATA) * np.uint8(NO_DATA)
        confidence = np.zeros(cell.shape, np.uint8)
        is_wanted = plan.area.mask(cell) & (classes != NO_DATA)

        # Most of a field is plain soil, so only the other pixels are worked on.
        plant_planes = planes[1:, *own].reshape(len(names) - 1, -1)
        pixels = np.flatnonzero(plant_planes.any(axis=0))
        if not pixels.size:
            return ClassifiedCell(classes, confidence, Findings(ground=float(is_wanted.sum())))
        plant_scores = plant_planes.take(pixels, axis=1) / np.float32(MAX_PROBABILITY)
        soil_scores = np.maximum(1 - plant_scores.sum(axis=0), 0)
        scores = np.vstack([soil_scores, plant_scores])  # Of shape (classes, pixels).

        weed = names.index(WEED)
        crop_share = row_clarity = np.zeros(len(pixels), np.float32)
        if CROP in names:
            crop = names.index(CROP)
            if not self.fallow:
                correction, row_clarity = self._judge_plants(planes, around, cell, pixels)
                crop_share = expit(DETAIL * log_odds(scores[crop], scores[weed]) + correction)
            cover = scores[crop] + scores[weed]
            scores[crop] = cover * crop_share
            scores[weed] = cover * (1 - crop_share)
            # Doubt between two kinds of plant must not make a pixel soil.
            scores[SOIL] *= np.maximum(crop_share, 1 - crop_share)
        sensitivity_odds = self.sensitivity_pct / (100 - self.sensitivity_pct)
        scores[weed] *= sensitivity_odds**2

        classes.ravel()[pixels] = pick_likeliest(scores)
        confidence.ravel()[pixels] = scores.max(axis=0) / np.maximum(scores.sum(axis=0), 1e-9) * MAX_PROBABILITY
        counted = is_wanted.ravel()[pixels]
        is_plant = counted & (soil_scores < 0.5)
        findings = Findings(
            ground=float(is_wanted.sum()),
            plants=float(is_plant.sum()),
            crop=float((crop_share[is_plant] > 0.5).sum()),
            among_rows=float(row_clarity[is_plant].sum()),
            vague=float((np.abs(soil_scores[counted] - 0.5) < VAGUE).sum()),
        )
        return ClassifiedCell(classes, confidence, findings)

    def discount_specks(self, confidence: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The confidence of the `chosen` pixels, lowered where few of those around are chosen too."""
        radius = round(SPECK_CM / self.store.plan.grid.pixel_cm / 2)
        box = (2 * radius + 1, 2 * radius + 1)
        # Two passes of a box filter make a tent filter.
        return cv2.blur(cv2.blur(confidence * chosen, box), box) * chosen

    def _judge_plants(
        self, planes: np.ndarray, around: Window, cell: Window, pixels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of the `pixels`: the log odds of crop to add to its own, and the clarity of the rows around it.

        `planes` cover the window `around`. `pixels` are flat indices into `cell`.
        """
        plan = self.store.plan
        names = plan.card.classes
        side = choose_square_side(plan.grid.pixel_cm)
        plants = Plants.find(
            planes[names.index(CROP)], planes[names.index(WEED)], planes[0] != NO_DATA, plan.grid.pixel_cm
        )
        if not plants.odds.size:
            return np.zeros(len(pixels), np.float32), np.zeros(len(pixels), np.float32)

        squares = plan.grid.crop(around).scale_pixels(side, side)
        bands, _ = plan.mosaic.read(squares, squares.window)
        looks = measure_looks(plants, list(bands.values()))
        verdict = weigh_evidence(plants, looks, self._describe(plants, around, cell), use_rows=not self.no_rows)

        left, top, right, _ = cell.relative_to(around)
        rows, columns = np.divmod(pixels, right - left)
        rows, columns = top + rows, left + columns
        correction = plants.interpolate(verdict.odds - DETAIL * plants.odds, side, rows, columns)
        return correction, plants.draw_map(verdict.row_clarity)[rows // side, columns // side]

    def _describe(self, plants: Plants, around: Window, cell: Window) -> Descriptions:
        """The describer sees only the squares of the cell itself."""
        if not self.colours:
            return NO_DESCRIPTIONS
        grid = self.store.plan.grid
        side = choose_square_side(grid.pixel_cm)
        left, top, right, bottom = cell.relative_to(around)
        squares = Window(left // side, top // side, math.ceil(right / side), math.ceil(bottom / side))
        bands, valid = self.colours.read(grid.crop(around), Window(*(edge * side for edge in squares)))
        return describe_plants(plants, squares, np.dstack([bands[role] * valid for role in RGB]))
