"""`weeds-rgb`: the improved FCN-8s on a potato field, maize tiles and generated fields.

Two real fields are few, and a network could tell their plants by the soil around them. So plants are also cut out
and laid on other ground, which is copy-paste augmentation, and generated crops grow on real soil.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from numpy.random import Generator

from ...core.io import legend
from ...core.models.card import Card, Credit
from ...core.models.networks.segmenter import Segmenter
from ..augment import crop_affine, jitter_colours, simulate_lens, simulate_mosaic_tile
from ..fit import Example, Schedule, fit
from ..synthetic.field import generate_field
from ..synthetic.paint import blend, blur, log_uniform
from ..synthetic.plants import CROP, WEED
from .command import Trained, run_recipe

CARD = Card(
    name="weeds-rgb",
    description="Crop and weed in row crops, from red, green and blue. It knows young potato and maize best.",
    architecture="improved-fcn8s-fine",
    channels=("red", "green", "blue"),
    classes=legend.WEEDS,
    resolution_cm=(0.25, 1.0),
    tile=256,
    overlap=32,
    training_data=(
        Credit("Potato field, without its last 800 rows", "Lu et al., paglab/UAV-weed-detection-paper", "MIT"),
        Credit("WeedsGalore, 10 tiles", "Celikkan et al. 2025, arXiv 2502.13103", "CC BY 4.0"),
        Credit("Generated fields", "AgriSeg", "GPL-3.0-or-later"),
    ),
)
SCHEDULE = Schedule(steps=6000, batch_size=4, learning_rate=4e-3)
CLASS_WEIGHTS = (0.6, 1.0, 1.4)
WEED_BIAS = 0.4  # Log odds, added after training: a missed weed costs more than a false one.

GENERATED_SEEDS = range(800)  # Each gives one field.
GENERATED_SIZE = 384  # Pixels a side.
GENERATED_SHARE = 0.3  # Of the examples.
PASTE_ODDS = (0.5, 0.3, 0.2)  # That a real tile gets the plants of no other tile, of one, and of two.
ON_PLANT_SHARE = 0.85  # Of the tiles, which are cut around a plant, since most of a young field is soil.
PLANT_PIXEL_STEP = 20  # One plant pixel in this many is kept as a place to cut a tile.

# The potato field's later rows of pixels and these maize tiles are held out for scoring.
POTATO_TRAINING_ROWS = 2400
MAIZE_HELD_OUT = ("2023-05-25_0750", "2023-05-30_0720", "2023-06-06_0736")

COLOURS, PLANTS = np.s_[..., :3], np.s_[..., 3:]  # The planes red, green and blue; and crop and weed.


class LabelledImage:
    """A real or generated field to cut tiles from."""

    def __init__(self, rgb: np.ndarray, classes: np.ndarray, pixel_cm: float) -> None:
        masks = [classes == CROP, classes == WEED]
        self.planes = np.dstack([rgb, *(mask * np.uint8(255) for mask in masks)])  # In bytes.
        self.pixel_cm = pixel_cm
        # For each kind of plant that it holds: the columns and rows of some of its pixels.
        self.plant_pixels = [np.argwhere(mask)[::PLANT_PIXEL_STEP, ::-1] for mask in masks if mask.any()]

    def cut_tile(self, rng: Generator, pixel_cm: float) -> np.ndarray:
        """A random tile with pixels of this size, from 0 to 1. It lies around crop as often as around weed."""
        centre = None
        if self.plant_pixels and rng.random() < ON_PLANT_SHARE:
            pixels = self.plant_pixels[rng.integers(len(self.plant_pixels))]
            plant = pixels[rng.integers(len(pixels))]
            offset_cm = rng.uniform(-0.4, 0.4, size=2) * CARD.tile * pixel_cm
            centre = plant + offset_cm / self.pixel_cm
        zoom = self.pixel_cm / pixel_cm
        return crop_affine(rng, self.planes, CARD.tile, zoom, centre) / np.float32(255)


@dataclass(frozen=True)
class RgbImages:
    potato: LabelledImage
    maize: list[LabelledImage]
    maize_odds: np.ndarray  # The probability of each.
    generated: list[LabelledImage]


def train(data: Path, work: Path) -> Trained:
    draw = partial(draw_example, prepare_images(data))
    network = Segmenter(CARD)
    fit(network, draw, CLASS_WEIGHTS, SCHEDULE, work / "weeds-rgb.safetensors")
    # The head ends in a pixel shuffle, so each class has a bias for each pixel of a 2 x 2 square.
    biases = network.state_dict()["body.head.0.bias"].view(len(CARD.classes), 4)
    biases[WEED] += WEED_BIAS
    return Trained(network, draw)


def prepare_images(data: Path) -> RgbImages:
    potato = read_image(data / "potato/field.labels.tif", rows=POTATO_TRAINING_ROWS)
    maize_labels = sorted(data.glob("weedsgalore/*.labels.tif"))
    maize = [read_image(path) for path in maize_labels if not path.name.startswith(MAIZE_HELD_OUT)]
    # Maize tiles with more plants are drawn more often.
    odds = np.array([np.sqrt(image.planes[::8, ::8][PLANTS].mean()) for image in maize])
    soils = [potato] * 3 + maize[:6]  # A third of the real soil is the potato field's.
    generated = [generate_image(seed, soils) for seed in GENERATED_SEEDS]
    return RgbImages(potato, maize, odds / odds.sum(), generated)


def read_image(labels: Path, rows: int | None = None) -> LabelledImage:
    """Read NAME.labels.tif and the NAME.tif beside it, or only their first `rows`."""
    with (
        rasterio.open(labels) as classes,
        rasterio.open(labels.with_stem(labels.stem.removesuffix(".labels"))) as image,
    ):
        rgb = np.dstack(image.read())
        return LabelledImage(rgb[:rows], classes.read(1)[:rows], pixel_cm=image.res[0] * 100)


def generate_image(seed: int, soils: list[LabelledImage]) -> LabelledImage:
    """A generated field, which half of the time grows on the soil of one of these real ones."""
    rng = np.random.default_rng(seed)
    pixel_cm = log_uniform(rng, 0.35, 1.0)
    backdrop = _cut_bare_soil(rng, soils[rng.integers(len(soils))]) if rng.random() < 0.5 else None
    scene = generate_field(seed, GENERATED_SIZE, pixel_cm, backdrop)
    rgb = (scene.image[COLOURS] * 255).clip(0, 255).astype(np.uint8)
    return LabelledImage(rgb, scene.classes, pixel_cm)


def draw_example(images: RgbImages, rng: Generator) -> Example:
    if rng.random() < GENERATED_SHARE:
        image = images.generated[rng.integers(len(images.generated))]
        tile = image.cut_tile(rng, pixel_cm=image.pixel_cm * rng.uniform(0.8, 1.15))
    else:
        tile = _cut_real_tile(rng, images)
        for _ in range(rng.choice(len(PASTE_ODDS), p=PASTE_ODDS)):
            _paste_plants(tile, source=_cut_real_tile(rng, images))

    rgb = jitter_colours(rng, tile[COLOURS]) if rng.random() < 0.7 else tile[COLOURS]
    inputs, valid = simulate_mosaic_tile(rng, CARD, simulate_lens(rng, rgb, softest=1.0))
    crop, weed = np.moveaxis(tile[PLANTS], 2, 0)
    soil = 1 - (crop + weed)
    return Example(inputs, np.stack([soil, crop, weed]), weights=valid.astype(np.float32))


def _cut_bare_soil(rng: Generator, image: LabelledImage) -> np.ndarray:
    """An RGB picture of a real field, with its plants painted over in its median colour."""
    tile = crop_affine(rng, image.planes, GENERATED_SIZE, zoom=rng.uniform(0.7, 1.3)) / np.float32(255)
    near_plants = blur(tile[PLANTS].sum(axis=2), sigma=3) > 0.02
    soil_colour = np.median(tile[::8, ::8][COLOURS], axis=(0, 1))
    return blend(tile[COLOURS], soil_colour, opacity=blur(near_plants, sigma=1.5))


def _cut_real_tile(rng: Generator, images: RgbImages) -> np.ndarray:
    """Potato or maize, mostly near its own pixel size of 0.56 or 0.25 cm, and otherwise coarser."""
    if rng.random() < 0.5:
        pixel_cm = log_uniform(rng, 0.42, 0.75) if rng.random() < 0.8 else 1.0
        return images.potato.cut_tile(rng, pixel_cm)
    pixel_cm = log_uniform(rng, 0.19, 0.35) if rng.random() < 0.65 else log_uniform(rng, 0.35, 0.9)
    maize = images.maize[rng.choice(len(images.maize), p=images.maize_odds)]
    return maize.cut_tile(rng, pixel_cm)


def _paste_plants(tile: np.ndarray, source: np.ndarray) -> None:
    """Lay the plants of `source` on `tile`, in place."""
    cover = source[PLANTS].sum(axis=2)
    tile[COLOURS] = blend(tile[COLOURS], source[COLOURS], opacity=blur(cover, sigma=0.8))
    tile[PLANTS] = tile[PLANTS] * (1 - cover[..., None]) + source[PLANTS]


if __name__ == "__main__":
    run_recipe(CARD, train)
