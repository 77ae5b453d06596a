"""A tree's fields, from its outline and from tallies of the indices and heights under it."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
import shapely

from ..io.raster.grid import Grid, apply_affine
from ..io.raster.heights import Heights
from ..io.raster.mosaic import Mosaic
from ..io.raster.window import Window
from ..io.vector.shapes import centroids, equivalent_diameter
from ..models.channels import INDICES, compute_index
from ..polygonize.class_raster import CONFIDENCE, mean_confidence


@dataclass(frozen=True)
class Imagery:
    """What crowns are measured on, as far as the input has it."""

    grid: Grid
    mosaic: Mosaic | None = None
    heights: Heights | None = None

    def read(self, window: Window) -> dict[str, np.ndarray]:
        """The layers to tally. Each that is averaged comes with a mask, `NAME known`, and is 0 outside it."""
        layers: dict[str, np.ndarray] = {}
        roles = set(self.mosaic.bands if self.mosaic else ())
        indices = [name for name, needed in INDICES.items() if roles.issuperset(needed)]
        if self.mosaic and indices:
            needed_bands = [band for name in indices for band in INDICES[name]]
            bands, valid = self.mosaic.select_bands(needed_bands).read(self.grid, window)
            for name in indices:
                layers |= {name: compute_index(name, bands) * valid, f"{name} known": valid}
        if self.heights:
            height, known = self.heights.read(self.grid, window)
            # The tally of `height` is the tree's top, and that of `depth` gives its volume.
            layers |= {"height": height, "depth": height, "depth known": known}
        return layers


def mark_edge(valid: np.ndarray) -> np.ndarray:
    """1 on empty ground and on the pixels beside it."""
    return cv2.dilate((~valid).view(np.uint8), np.ones((3, 3)))


def size_fields(area_m2: np.ndarray, perimeter_m: np.ndarray, x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """The fields that an outline alone gives."""
    return pd.DataFrame(
        {
            "area_m2": area_m2.round(4),
            "diam_m": equivalent_diameter(area_m2).round(3),
            "perim_m": perimeter_m.round(3),
            "x": x,
            "y": y,
        }
    )


def measure_crowns(shapes: np.ndarray, tallies: pd.DataFrame, grid: Grid) -> pd.DataFrame:
    """All fields of crowns that are in the grid's pixels. Lengths are in metres on the ground."""
    pixel_areas = grid.pixel_areas(shapes)
    area = shapely.area(shapes) * pixel_areas
    local_scale = np.sqrt(pixel_areas / grid.pixel_area)
    perimeter = shapely.length(apply_affine(shapes, grid.to_metres)) * local_scale
    x, y = grid.transform @ tuple(centroids(shapes).T)
    fields = size_fields(area, perimeter, x, y)
    if CONFIDENCE in tallies:
        fields["conf"] = mean_confidence(tallies)
    fields["on_edge"] = (tallies["edge"] > 0).astype(np.int32)

    def mean(name: str) -> pd.Series:
        known = tallies[f"{name} known"]
        return tallies[name] / known.where(known > 0)

    for name in INDICES:
        if name in tallies:
            fields[name] = mean(name).round(4)
    if "height" in tallies:
        fields["height_m"] = tallies["height"].where(tallies["depth known"] > 0).round(2)
        fields["volume_m3"] = (mean("depth") * area).round(2)
    return fields
