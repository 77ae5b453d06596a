"""A prescription as a grid, for the terminals that take one. Shapes are in degrees."""

import math
from dataclasses import dataclass

import numpy as np
import pyproj
import rasterio.features
import shapely
from affine import Affine

from ..io.raster.grid import apply_affine
from .cells import mark_cells

MOST_CELLS = 2_300_000  # Of four bytes each; DJI takes under 10 MB.
POSITION_STEPS = 1e9  # In a degree. ISOXML gives a position nine decimals.


@dataclass(frozen=True)
class RateGrid:
    """Cells in degrees, from the south-west corner."""

    sprayed: np.ndarray
    transform: Affine

    @classmethod
    def rasterize(
        cls, sprayed: np.ndarray, field: shapely.Geometry, closed: shapely.Geometry, cell_m: float
    ) -> RateGrid:
        """A cell is on if it touches sprayed ground, and no ground that is `closed` to spraying."""
        west, south, east, north = field.bounds
        width_m, height_m = pyproj.Geod(ellps="WGS84").line_lengths([west, east, east], [south, south, north])
        # The grid lies north-up and the prescription along the lanes, so it is finer, to follow their edges.
        side_m = max(cell_m / 2, math.sqrt(width_m * height_m / MOST_CELLS))
        left = math.floor(west * POSITION_STEPS) / POSITION_STEPS
        bottom = math.floor(south * POSITION_STEPS) / POSITION_STEPS
        transform = Affine(
            (east - west) * side_m / width_m, 0, left, 0, (north - south) * side_m / height_m, bottom
        )
        columns, rows = ~transform @ (east, north)
        size = math.ceil(rows), math.ceil(columns)

        def mark(shapes: np.ndarray) -> np.ndarray:
            return mark_cells(apply_affine(shapes, ~transform), 0, size)

        return cls(mark(sprayed) & ~mark(shapely.get_parts(closed)), transform)

    def sprayed_share(self, field: shapely.Geometry) -> float:
        """From 0 to 1."""
        inside = rasterio.features.geometry_mask([field], self.sprayed.shape, self.transform, invert=True)
        return float((self.sprayed & inside).sum() / max(inside.sum(), 1))
