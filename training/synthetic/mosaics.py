"""Generated scenes as georeferenced mosaics, for the demo and the tests."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.transform import from_origin

from ...core.io.vector.layer import make_layer
from ...core.io.vector.writer import write_layer
from .field import BANDS, Field, field
from .orchard import Orchard, Planting, orchard

# An invented place. The seeds lie far from those that models are trained on.
CRS, NORTH, ORCHARD_WEST, FIELD_WEST = "EPSG:32632", 4_500_000, 500_000, 499_990
ORCHARD_SEED, FIELD_SEED = 1_000_003, 1_000_004
SIZE = 800


def write_orchard(path: Path) -> Orchard:
    """RGB bytes at 10 cm."""
    scene = orchard(ORCHARD_SEED, SIZE, Planting(diameter=44, tree_gap=48, row_gap=68, saplings=0.06))
    _write(path, scene.image, ("red", "green", "blue"), ORCHARD_WEST, 0.1)
    return scene


def write_field(path: Path) -> Field:
    """Red, green, blue and near-infrared reflectance in 16 bits, at 0.6 cm."""
    scene = field(FIELD_SEED, SIZE, pixel_cm=0.6)
    _write(path, (scene.image * 32768).clip(1, 65535).astype(np.uint16), BANDS, FIELD_WEST, 0.006)
    return scene


def write_boundary(path: Path, mosaic: Path) -> None:
    """The outline of a mosaic, as its field."""
    with rasterio.open(mosaic) as file:
        write_layer(path, make_layer(np.array([shapely.box(*file.bounds)]), crs=CRS))


def _write(path: Path, image: np.ndarray, names: Sequence[str], west: float, metres: float) -> None:
    frame = len(image), len(image), len(names), CRS, from_origin(west, NORTH, metres, metres), image.dtype
    with rasterio.open(path, "w", "GTiff", *frame, photometric="rgb", compress="deflate") as mosaic:
        mosaic.descriptions = tuple(names)
        mosaic.write(np.moveaxis(image, 2, 0))
