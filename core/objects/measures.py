"""A tree's fields, from its outline and from tallies of the layers under it."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from ..blocks import Window
from ..model.channels import INDICES, index
from ..mosaic.grid import Grid, transformed
from ..mosaic.heights import Heights
from ..mosaic.polygons import centres
from ..mosaic.reader import Mosaic
from .classes import CONFIDENCE


@dataclass(frozen=True)
class Layers:
    """The indices and heights that the input allows."""

    grid: Grid
    mosaic: Mosaic | None = None
    heights: Heights | None = None

    def read(self, window: Window) -> dict[str, np.ndarray]:
        layers: dict[str, np.ndarray] = {}
        indices = [name for name, bands in INDICES.items() if self.mosaic and {*bands} <= {*self.mosaic.bands}]
        if self.mosaic and indices:
            bands, valid = self.mosaic.only([b for name in indices for b in INDICES[name]]).read(self.grid, window)
            for name in indices:
                layers |= {name: index(name, bands) * valid, f"{name} known": valid}
        if self.heights:
            height, known = self.heights.read(self.grid, window)
            layers |= {"height": height, "depth": height, "depth known": known}
        return layers


def beside_empty(valid: np.ndarray) -> np.ndarray:
    return cv2.dilate((~valid).view(np.uint8), np.ones((3, 3)))


def measures(shapes: np.ndarray, tallies: Mapping[str, np.ndarray], grid: Grid) -> dict[str, np.ndarray]:
    """`shapes` are in the grid's pixels."""
    pixel_areas = grid.pixel_areas(shapes)
    area = shapely.area(shapes) * pixel_areas
    perimeter = shapely.length(transformed(shapes, grid.metres)) * np.sqrt(pixel_areas / grid.pixel_area)
    x, y = grid.transform @ tuple(centres(shapes).T)
    fields = {
        "area_m2": area.round(4),
        "diam_m": (2 * np.sqrt(area / np.pi)).round(3),
        "perim_m": perimeter.round(3),
        "x": x,
        "y": y,
    }
    if CONFIDENCE in tallies:
        fields["conf"] = (tallies[CONFIDENCE] / tallies["pixels"] / 255).round(3)
    fields["on_edge"] = (tallies["edge"] > 0).astype(np.int32)

    def mean(name: str) -> np.ndarray:
        known = tallies[f"{name} known"]
        return tallies[name] / np.where(known > 0, known, np.nan)

    fields |= {name: mean(name).round(4) for name in INDICES if name in tallies}
    if "height" in tallies:
        fields["height_m"] = np.where(tallies["depth known"] > 0, tallies["height"], np.nan).round(2)
        fields["volume_m3"] = (mean("depth") * area).round(2)
    return fields
