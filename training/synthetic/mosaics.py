"""Generated scenes as georeferenced mosaics, for the demo and the tests."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.transform import from_origin

from ...core.io.vector.layer import make_layer
from ...core.io.vector.writer import write_layer
from .field import FieldScene, generate_field
from .layout import OrchardLayout
from .orchard import OrchardScene, generate_orchard
from .plants import BANDS

# An invented place, with the field just west of the orchard. Coordinates are in metres.
CRS = "EPSG:32632"
NORTH = 4_500_000
ORCHARD_WEST, FIELD_WEST = 500_000, 499_990

ORCHARD_SEED, FIELD_SEED = 1_000_003, 1_000_108  # Far from the seeds that models are trained on.
SIZE = 800  # Pixels a side.
FULL_REFLECTANCE = 32768  # The 16-bit value for a reflectance of 1.


def write_orchard(path: Path) -> OrchardScene:
    """Write an RGB mosaic in bytes at 10 cm, and return the scene with its labels."""
    scene = generate_orchard(
        ORCHARD_SEED, SIZE, OrchardLayout(diameter=44, tree_gap=48, row_gap=68, saplings=0.06)
    )
    _write_mosaic(path, scene.image, ("red", "green", "blue"), west=ORCHARD_WEST, pixel_m=0.1)
    return scene


def write_field(path: Path) -> FieldScene:
    """Write red, green, blue and near infrared in 16 bits at 0.6 cm, and return the scene with its labels."""
    scene = generate_field(FIELD_SEED, SIZE, pixel_cm=0.6)
    counts = (scene.image * FULL_REFLECTANCE).clip(1, np.iinfo(np.uint16).max).astype(np.uint16)
    _write_mosaic(path, counts, BANDS, west=FIELD_WEST, pixel_m=0.006)
    return scene


def write_boundary(path: Path, mosaic: Path) -> None:
    """Write the outline of one of these mosaics, as the boundary of its field."""
    with rasterio.open(mosaic) as file:
        outline = shapely.box(*file.bounds)
    write_layer(path, make_layer(np.array([outline]), crs=CRS))


def _write_mosaic(path: Path, image: np.ndarray, bands: Sequence[str], west: float, pixel_m: float) -> None:
    height, width, count = image.shape
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=width,
        height=height,
        count=count,
        crs=CRS,
        transform=from_origin(west, NORTH, pixel_m, pixel_m),
        dtype=image.dtype,
        photometric="rgb",
        compress="deflate",
    ) as mosaic:
        mosaic.descriptions = tuple(bands)
        mosaic.write(np.moveaxis(image, 2, 0))
