"""A prescription as a grid, for the terminals that take one. Shapes are in degrees."""

import math
from dataclasses import dataclass

import numpy as np
import pyproj
import rasterio.features
import shapely
from affine import Affine

from ..io.raster.grid import apply_affine
from .cells import touched

MOST_CELLS = 2_300_000  # Of four bytes each; DJI takes under 10 MB.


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
        across, up = pyproj.Geod(ellps="WGS84").line_lengths([west, east, east], [south, south, north])
        side = max(cell_m / 2, math.sqrt(across * up / MOST_CELLS))
        # ISOXML gives a position nine decimals.
        corner = [math.floor(edge * 1e9) / 1e9 for edge in (west, south)]
        transform = Affine((east - west) * side / across, 0, corner[0], 0, (north - south) * side / up, corner[1])
        size = tuple(math.ceil(edge) for edge in (~transform @ (east, north))[::-1])

        def under(shapes: np.ndarray) -> np.ndarray:
            return touched(apply_affine(shapes, ~transform), 0, (size[0], size[1]))

        return cls(under(sprayed) & ~under(shapely.get_parts(closed)), transform)

    def sprayed_share(self, field: shapely.Geometry) -> float:
        """How much of the field is sprayed."""
        inside = rasterio.features.geometry_mask([field], self.sprayed.shape, self.transform, invert=True)
        return float((self.sprayed & inside).sum() / max(inside.sum(), 1))
