"""Weed cover in the cells of a grid, or in plots. Shapes are in metres."""

import math

import numpy as np
import pandas as pd
import shapely

from ...errors import InputError, Mention
from ..io import limits
from ..polygonize.overlay import clip, covered_area

COVER_FIELDS = ("area_m2", "weed_m2", "cover_pct", "unseen_m2")
NO_AREA_M2 = 1e-6
ROUNDING = 1e-6  # Of a cell. An extent that is too long by less gets no further row.


def lay_cells(shapes: np.ndarray, side_m: float) -> np.ndarray:
    """Squares over the extent of the shapes, row by row from its north-west corner."""
    if not len(shapes):
        return shapes
    west, south, east, north = shapely.total_bounds(shapes)
    columns = math.ceil((east - west) / side_m - ROUNDING)
    rows = math.ceil((north - south) / side_m - ROUNDING)
    if rows * columns > limits.FEATURES:
        raise InputError(
            t"There would be {rows * columns:,} cells, and the limit is {limits.FEATURES:,}; "
            t"raise {Mention('cell')}."
        )
    down, across = np.indices((rows, columns)).reshape(2, -1) * side_m
    return shapely.box(west + across, north - down - side_m, west + across + side_m, north - down)


def measure_cover(
    zones: np.ndarray, weeds: np.ndarray, seen: shapely.Geometry | None
) -> tuple[pd.DataFrame, float, float | None]:
    """The fields of each zone; and over all zones, the weeds' area and their cover in percent.

    Cover is a share of the ground that was `seen`, so there is none where nothing was.
    """
    seen_parts = zones if seen is None else clip(zones, seen)
    area_m2, seen_m2 = shapely.area(zones), shapely.area(seen_parts)
    weed_m2 = covered_area(seen_parts, weeds)
    unseen = seen_m2 <= NO_AREA_M2
    fields = pd.DataFrame(
        {
            "area_m2": area_m2.round(4),
            "weed_m2": np.where(unseen, np.nan, weed_m2.round(6)),
            "cover_pct": (100 * weed_m2 / np.where(unseen, np.nan, seen_m2)).round(3),
        }
    )
    if seen is not None:
        fields["unseen_m2"] = (area_m2 - seen_m2).clip(0).round(4)
    cover_pct = None if unseen.all() else float(100 * weed_m2.sum() / seen_m2.sum())
    return fields, float(weed_m2.sum()), cover_pct
