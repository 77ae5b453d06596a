"""The labelled pictures of fields, real and generated, that `weeds-rgb` and the describer learn from."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rasterio
from numpy.random import Generator

from ...core.io.legend import UNLABELLED
from ...core.models.card import Credit
from ..augment import crop_affine
from ..synthetic.field import generate_field
from ..synthetic.paint import log_uniform
from ..synthetic.plants import CROP, WEED

# The planes of a picture: red, green and blue; crop and weed; and 1 where those two are known.
BANDS, PLANTS, KNOWN = np.s_[..., :3], np.s_[..., 3:5], np.s_[..., 5]
CROP_PLANE, WEED_PLANE = 3, 4

ON_PLANT_SHARE = 0.85  # Of the tiles, which are cut around a plant, since most of a young field is soil.
PLANT_PIXEL_STEP = 20  # One plant pixel in this many is kept as a place to cut a tile.
PYRAMID_LEVELS = 3  # Each is half as large as the one before.
GENERATED_SIZE = 384  # Pixels a side.


class FieldSet(NamedTuple):
    folder: str
    share: float  # How often it is drawn, against the others.
    credit: Credit
    rows: int | None = None  # Only this many rows of pixels are learned from. The others are kept for scoring.
    kept_apart: tuple[str, ...] = ()  # And so are these pictures.


_SCHINE = (
    "Schine73/Plant-and-Weed-detection-using-UNet-CNN",
    "its README lets anyone use them for their own purposes",
)
SETS = (
    FieldSet(
        "potato",
        share=3.2,
        credit=Credit(
            "Potato field, without its last 800 rows", "Lu et al., paglab/UAV-weed-detection-paper", "MIT"
        ),
        rows=2400,
    ),
    FieldSet(
        "weedsgalore",
        share=2.2,
        credit=Credit("WeedsGalore, 10 tiles", "Celikkan et al. 2025, arXiv 2502.13103", "CC BY 4.0"),
        kept_apart=("2023-05-25_0750", "2023-05-30_0720", "2023-06-06_0736"),
    ),
    FieldSet("beet_weeds", share=1, credit=Credit("Sugar beet, 31 frames", *_SCHINE)),
    FieldSet("maize_weeds", share=1.2, credit=Credit("Maize, 28 frames", *_SCHINE)),
    FieldSet(
        "soy_weeds", share=1, credit=Credit("GrowingSoy, 35 frames", "raulsteinmetz/soy-segmentation-ds", "MIT")
    ),
)


class FieldPicture:
    """A field to cut tiles from, at any scale."""

    def __init__(self, bands: np.ndarray, classes: np.ndarray, pixel_cm: float) -> None:
        """`bands` run from 0 to 1."""
        planes = np.dstack([bands, classes == CROP, classes == WEED, classes != UNLABELLED])
        self.pyramid = [(planes * 255).clip(0, 255).round().astype(np.uint8)]
        for _ in range(PYRAMID_LEVELS - 1):
            self.pyramid.append(cv2.resize(self.pyramid[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        self.pixel_cm = pixel_cm
        # For each kind of plant: the columns and rows of some of its pixels.
        self.plant_pixels = {
            kind: np.argwhere(classes == kind)[::PLANT_PIXEL_STEP, ::-1].copy() for kind in (CROP, WEED)
        }

    def cut_tile(self, rng: Generator, size: int, zoom: float, around: int) -> np.ndarray:
        """Random planes from 0 to 1, which mostly lie around a plant of the kind `around`."""
        level = int(np.clip(np.log2(1.2 / zoom), 0, PYRAMID_LEVELS - 1))
        pixels = self.plant_pixels[around]
        centre = None
        if len(pixels) and rng.random() < ON_PLANT_SHARE:
            offset = rng.uniform(-0.4, 0.4, size=2) * size / zoom
            centre = (pixels[rng.integers(len(pixels))] + offset) / 2**level
        return crop_affine(rng, self.pyramid[level], size, zoom * 2**level, centre) / np.float32(255)


def read_pictures(data: Path, sets: Sequence[FieldSet] = SETS) -> tuple[list[FieldPicture], np.ndarray]:
    """The pictures of those sets that the data folder holds, and the probability of drawing each."""
    pictures, odds = [], []
    for field_set in sets:
        paths = sorted(data.glob(f"{field_set.folder}/*.labels.tif"))
        own = [
            _read_picture(path, field_set.rows) for path in paths if not path.name.startswith(field_set.kept_apart)
        ]
        # Pictures with more weed are drawn more often.
        weediness = np.array([(len(picture.plant_pixels[WEED]) + 20) ** 0.35 for picture in own])
        pictures += own
        odds += list(field_set.share * weediness / weediness.sum())
    return pictures, np.array(odds) / sum(odds)


def generate_picture(seed: int) -> FieldPicture:
    pixel_cm = log_uniform(np.random.default_rng(seed), 0.25, 1.1)
    scene = generate_field(seed, GENERATED_SIZE, pixel_cm)
    return FieldPicture(scene.image[BANDS], scene.classes, pixel_cm)


def _read_picture(labels: Path, rows: int | None) -> FieldPicture:
    """Read NAME.labels.tif and the NAME.tif beside it, or only their first `rows`."""
    with (
        rasterio.open(labels) as label_file,
        rasterio.open(labels.with_stem(labels.stem.removesuffix(".labels"))) as image,
    ):
        classes = label_file.read(1)[:rows]
        rgb = np.dstack(image.read())[:rows] / np.float32(255)
        return FieldPicture(rgb, classes, pixel_cm=image.res[0] * 100)
