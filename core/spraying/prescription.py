"""A field as polygons that are sprayed or not. Shapes are in metres, with x along the driving direction."""

import logging
import math
from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine

from ...errors import InputError
from ...jobs import SprayJob
from .. import limits
from ..mosaic.grid import transformed
from ..objects.outlines import outlines
from ..objects.runs import Runs
from .cells import grown, touched
from .lanes import pieces, within

log = logging.getLogger(__name__)
MARGIN_M = 1e-3  # More than rounding, or the change to degrees, can move an edge.


@dataclass(frozen=True)
class Prescription:
    shapes: np.ndarray  # Single parts with no holes, which together are the field.
    sprayed: np.ndarray

    @classmethod
    def of(
        cls, weeds: np.ndarray, field: shapely.Geometry, excluded: shapely.Geometry, job: SprayJob, most: int
    ) -> Prescription:
        """In at most `most` polygons, unless that is 0."""
        allowed, closed = field - excluded, simple(np.array([field & excluded]))[0]
        west, south, east, north = field.bounds
        size = math.ceil((north - south) / job.cell), math.ceil((east - west) / job.cell)
        if size[0] * size[1] > limits.CELLS:
            raise InputError(
                f"{job.field} spans {size[0] * size[1]:,} cells, and the limit is {limits.CELLS:,}; "
                "raise --cell, or give one field at a time."
            )
        to_metres = Affine(job.cell, 0, west, 0, job.cell, south)
        cells = touched(transformed(weeds, ~to_metres), (job.buffer + MARGIN_M) / job.cell, size)
        inside = touched(transformed(simple(np.array([allowed]))[0], ~to_metres), 0, size)
        cells = grown(cells, inside, job.min_patch / job.cell**2)

        # The boundary may cut a piece in two, so the count is known only afterwards.
        shapely.prepare(allowed)
        aim = most - len(closed)
        while True:
            runs = within(cells, aim) if most else Runs.of(cells)
            shapes, sprayed = _clipped(runs, to_metres, allowed)
            if not most or (count := len(shapes) + len(closed)) <= most:
                break
            if aim <= 1:
                raise InputError(
                    f"The field and its exclusions alone need {count} polygons; raise --max-polygons."
                )
            aim = min(aim - (count - most), int(0.97 * aim))
        if (added := runs.painted(runs.values)[inside].sum() - cells.sum()) > 0:
            log.warning(
                "To stay within %d polygons, about %.2f ha more is sprayed. "
                "Raise --max-polygons if the terminal can load more.",
                *(most, added * job.cell**2 / 1e4),
            )
        return cls(np.r_[shapes, closed], np.r_[sprayed, np.zeros(len(closed), bool)])


def _clipped(runs: Runs, to_metres: Affine, allowed: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    piece = pieces(runs)
    sprayed = np.bincount(piece, runs.values) > 0
    numbers = runs.painted(piece.astype(np.int32) + 1)
    shapes = transformed(outlines(numbers), to_metres)
    cut = ~shapely.contains_properly(allowed, shapes)
    shapes[cut] = shapely.intersection(shapes[cut], allowed)
    shapes, owners = simple(shapes)
    return shapes, sprayed[owners]


def simple(shapes: np.ndarray, sliver: float = 1e-6) -> tuple[np.ndarray, np.ndarray]:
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
    halves, whose = simple(shapely.intersection(parts[holed], sides).ravel(), sliver)
    return np.r_[parts[solid & ~holed], halves], np.r_[owners[solid & ~holed], np.tile(owners[holed], 2)[whose]]
