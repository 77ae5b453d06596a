"""A picture of polygon layers over small RGB mosaics."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
import pyogrio
import rasterio
import shapely

from .raster.grid import apply_affine
from .raster.radiometry import typical_level

Colour = tuple[int, int, int]
SUBPIXEL_BITS = 4


def write_preview(path: Path, panels: Mapping[Path, Mapping[Path, Colour]]) -> None:
    """One panel for each mosaic, side by side. The mosaics have one height, and RGB first."""
    picture = np.hstack([_panel(mosaic, layers) for mosaic, layers in panels.items()])
    path.write_bytes(cv2.imencode(".png", picture[..., ::-1])[1].tobytes())


def _panel(mosaic: Path, layers: Mapping[Path, Colour]) -> np.ndarray:
    with rasterio.open(mosaic) as dataset:
        values, to_pixels = np.dstack(dataset.read((1, 2, 3))), ~dataset.transform
    image = (values * (105 / typical_level(values))).clip(0, 255).astype(np.uint8, order="C")
    for layer, colour in layers.items():
        shapes = apply_affine(shapely.from_wkb(pyogrio.raw.read(layer, columns=[])[2]), to_pixels)
        rings = [(shapely.get_coordinates(ring) - 0.5) * 2**SUBPIXEL_BITS for ring in shapely.get_rings(shapes)]
        cv2.polylines(
            image, [ring.astype(np.int32) for ring in rings], True, colour, 1, cv2.LINE_AA, SUBPIXEL_BITS
        )
    return image
