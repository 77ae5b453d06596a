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

Colour = tuple[int, int, int]  # Red, green and blue.
BRIGHTNESS = 105  # What a mosaic's typical value is shown as, out of 255.
SUBPIXEL_BITS = 4  # OpenCV draws at fixed-point coordinates, with this many bits after the point.


def write_preview(path: Path, panels: Mapping[Path, Mapping[Path, Colour]]) -> None:
    """Write a PNG of mosaics side by side, each with its layers. The mosaics have one height, and RGB first."""
    picture = np.hstack([_draw_panel(mosaic, layers) for mosaic, layers in panels.items()])
    _, png = cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
    path.write_bytes(png.tobytes())


def _draw_panel(mosaic: Path, layers: Mapping[Path, Colour]) -> np.ndarray:
    with rasterio.open(mosaic) as dataset:
        values = np.dstack(dataset.read((1, 2, 3)))
        to_pixels = ~dataset.transform
    gain = BRIGHTNESS / typical_level(values)
    image = (values * gain).clip(0, 255).astype(np.uint8, order="C")
    for layer, colour in layers.items():
        shapes = pyogrio.read_dataframe(layer, columns=[]).geometry.to_numpy()
        rings = shapely.get_rings(apply_affine(shapes, to_pixels))
        outlines = [_to_fixed_point(ring) for ring in rings]
        cv2.polylines(image, outlines, isClosed=True, color=colour, lineType=cv2.LINE_AA, shift=SUBPIXEL_BITS)
    return image


def _to_fixed_point(ring: shapely.LinearRing) -> np.ndarray:
    points = shapely.get_coordinates(ring) - 0.5  # OpenCV counts from a pixel's centre, not from its corner.
    return (points * 2**SUBPIXEL_BITS).astype(np.int32)
