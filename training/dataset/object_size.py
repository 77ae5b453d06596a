"""How wide the labelled objects are, which decides the resolution that a model is trained at.

A width is four times the area over the perimeter, the hydraulic diameter. For a disc or a square that is its
width, and a row of touching plants comes out nearly as narrow as one of them, however long it is.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from ...core.io.legend import UNLABELLED
from ..labels.raster import PlacedRaster
from .labelled_mosaic import LabelledMosaic

SAMPLED_MOSAICS = 12  # About this many pictures of a folder are measured.
SAMPLED_OBJECTS = 500  # No further block of a class raster is read once more than these are found.
BLOCK_PIXELS = 2048


def measure_narrowest_cm(mosaics: Sequence[LabelledMosaic], classes: Sequence[str]) -> float:
    """The median width of the class with the smallest objects, or 0 if there are no objects."""
    sample = mosaics[:: max(1, len(mosaics) // SAMPLED_MOSAICS)]
    measured = [_measure_objects(mosaic, classes) for mosaic in sample]
    numbers = np.concatenate([numbers for numbers, _ in measured])
    widths = np.concatenate([widths for _, widths in measured])
    medians = [np.median(widths[numbers == number]) for number in np.unique(numbers) if 0 < number < UNLABELLED]
    return float(min(medians, default=0))


def _measure_objects(mosaic: LabelledMosaic, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The class number of each object, and its width in centimetres."""
    grid = mosaic.imagery.grid
    labels = mosaic.labels.place(grid, classes)
    if isinstance(labels, PlacedRaster):
        numbers, widths = _measure_regions(labels, len(classes))
        return numbers, widths * grid.pixel_cm
    perimeters = np.maximum(shapely.length(labels.shapes), 1e-9)  # A shape with no place on the grid is empty.
    widths = 4 * shapely.area(labels.shapes) / perimeters
    return labels.numbers, widths * grid.pixel_cm


def _measure_regions(labels: PlacedRaster, class_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The class numbers, and the widths in pixels, of some connected regions of a class raster."""
    numbers, widths = [], []
    for block in labels.grid.window_covering(labels.raster.grid).split(BLOCK_PIXELS, BLOCK_PIXELS):
        pixels = labels.read(block)
        for number in range(1, class_count):
            mask = (pixels == number).view(np.uint8)
            outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            for outline in outlines:
                if len(outline) > 3:  # Fewer corners are a speck or a line.
                    numbers.append(number)
                    widths.append(4 * cv2.contourArea(outline) / cv2.arcLength(outline, closed=True))
        if len(numbers) > SAMPLED_OBJECTS:
            break
    return np.array(numbers, int), np.array(widths, float)
