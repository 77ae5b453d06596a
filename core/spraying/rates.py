"""A prescription as a grid, for the terminals that take one. Shapes are in degrees."""

import logging
import math
from dataclasses import dataclass

import numpy as np
import pyproj
import rasterio.features
import shapely
from affine import Affine

from ..mosaic.grid import transformed
from .cells import touched

log = logging.getLogger(__name__)
MOST_CELLS = 2_300_000  # Of four bytes each; DJI takes under 10 MB.


@dataclass(frozen=True)
class RateGrid:
    """Cells in degrees, from the south-west corner."""

    sprayed: np.ndarray
    transform: Affine

    @classmethod
    def of(
        cls,
        sprayed: np.ndarray,
        weeds: np.ndarray,
        field: shapely.Geometry,
        excluded: shapely.Geometry,
        cell_m: float,
    ) -> RateGrid:
        """A cell is on if it touches sprayed ground. If it also touches an exclusion, only a weed turns it on."""
        west, south, east, north = field.bounds
        across, up = pyproj.Geod(ellps="WGS84").line_lengths([west, east, east], [south, south, north])
        side = max(cell_m / 2, math.sqrt(across * up / MOST_CELLS))
        # ISOXML gives a position nine decimals.
        corner = [math.floor(edge * 1e9) / 1e9 for edge in (west, south)]
        transform = Affine((east - west) * side / across, 0, corner[0], 0, (north - south) * side / up, corner[1])
        size = tuple(math.ceil(edge) for edge in (~transform @ (east, north))[::-1])

        def under(shapes: np.ndarray) -> np.ndarray:
            return touched(transformed(shapes, ~transform), 0, (size[0], size[1]))

        cells = under(sprayed)
        if not excluded.is_empty:
            shapely.prepare(excluded)
            weeds, near = weeds.copy(), shapely.intersects(excluded, weeds)
            weeds[near] = shapely.difference(weeds[near], excluded)
            closed = under(shapely.get_parts(excluded))
            cells &= ~closed | under(shapely.get_parts(weeds[~shapely.is_empty(weeds)]))
            if shared := int((cells & closed).sum()):
                log.warning(
                    "%d sprayed cells of %.2f m hold a weed, and reach into an exclusion zone.", shared, side
                )
        return cls(cells, transform)

    def share(self, field: shapely.Geometry) -> float:
        """How much of the field is sprayed."""
        inside = rasterio.features.geometry_mask([field], self.sprayed.shape, self.transform, invert=True)
        return float((self.sprayed & inside).sum() / max(inside.sum(), 1))
