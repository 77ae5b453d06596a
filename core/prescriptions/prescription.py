"""A field as polygons that are sprayed or not. Shapes are in metres, with x along the driving direction."""

import logging
import math
from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine

from ...errors import InputError, Mention, Message
from ..io import limits
from ..io.raster.grid import apply_affine
from ..polygonize.outlines import trace_outlines
from ..polygonize.runs import Runs
from .cells import grown, touched
from .lanes import pieces, within

log = logging.getLogger(__name__)
MARGIN_M = 1e-3  # More than rounding, or the change to degrees, can move an edge.


@dataclass(frozen=True)
class Prescription:
    shapes: np.ndarray  # Single parts with no holes, which together are the field.
    sprayed: np.ndarray

    @classmethod
    def make(
        cls,
        weeds: np.ndarray,
        field: shapely.Geometry,
        excluded: shapely.Geometry,
        *,
        buffer_m: float,
        cell_m: float,
        min_patch_m2: float,
        max_polygons: int,
    ) -> Prescription:
        """In at most `max_polygons` polygons, unless that is 0."""
        allowed, closed = field - excluded, split_holes(np.array([field & excluded]))[0]
        west, south, east, north = field.bounds
        size = math.ceil((north - south) / cell_m), math.ceil((east - west) / cell_m)
        if size[0] * size[1] > limits.CELLS:
            raise InputError(
                t"The field spans {size[0] * size[1]:,} cells, and the limit is {limits.CELLS:,}; "
                t"raise {Mention('cell')}, or give one field at a time."
            )
        to_metres = Affine(cell_m, 0, west, 0, cell_m, south)
        cells = touched(apply_affine(weeds, ~to_metres), (buffer_m + MARGIN_M) / cell_m, size)
        inside = touched(apply_affine(split_holes(np.array([allowed]))[0], ~to_metres), 0, size)
        cells = grown(cells, inside, min_patch_m2 / cell_m**2)

        # The boundary may cut a piece in two, so the count is known only afterwards.
        shapely.prepare(allowed)
        aim = max_polygons - len(closed)
        while True:
            runs = within(cells, aim) if max_polygons else Runs.encode(cells)
            shapes, sprayed = _clipped(runs, to_metres, allowed)
            if not max_polygons or (count := len(shapes) + len(closed)) <= max_polygons:
                break
            if aim <= 1:
                raise InputError(
                    t"The field and its exclusions alone need {count} polygons; raise {Mention('max_polygons')}."
                )
            aim = min(aim - (count - max_polygons), int(0.97 * aim))
        if (added := runs.decode(runs.values)[inside].sum() - cells.sum()) > 0:
            log.warning(
                Message(
                    t"To stay within {max_polygons} polygons, "
                    t"about {added * cell_m**2 / 1e4:.2f} ha more is sprayed. "
                    t"Raise {Mention('max_polygons')} if the terminal can load more."
                )
            )
        return cls(np.r_[shapes, closed], np.r_[sprayed, np.zeros(len(closed), bool)])


def _clipped(runs: Runs, to_metres: Affine, allowed: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    piece = pieces(runs)
    sprayed = np.bincount(piece, runs.values) > 0
    numbers = runs.decode(piece.astype(np.int32) + 1)
    shapes = apply_affine(trace_outlines(numbers), to_metres)
    cut = ~shapely.contains_properly(allowed, shapes)
    shapes[cut] = shapely.intersection(shapes[cut], allowed)
    shapes, owners = split_holes(shapes)
    return shapes, sprayed[owners]


def split_holes(shapes: np.ndarray, sliver: float = 1e-6) -> tuple[np.ndarray, np.ndarray]:
    """Single polygons, cut in two through each hole; and the shape that each came from."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    parts, inner = shapely.get_parts(parts, return_index=True)
    owners = owners[inner]
    solid, holed = shapely.area(parts) > sliver, shapely.get_num_interior_rings(parts) > 0
    if not holed.any():
        return parts[solid], owners[solid]
    west, south, east, north = shapely.bounds(parts[holed]).T
    middle = shapely.bounds(shapely.get_interior_ring(parts[holed], 0))[:, 1::2].mean(1)
    sides = shapely.box(west - 1, [south - 1, middle], east + 1, [middle, north + 1])
    halves, whose = split_holes(shapely.intersection(parts[holed], sides).ravel(), sliver)
    return np.r_[parts[solid & ~holed], halves], np.r_[owners[solid & ~holed], np.tile(owners[holed], 2)[whose]]
