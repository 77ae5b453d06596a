"""`weeds-nir`: PANet on collages of weedNet's training frames, on recoloured fields and on generated ones."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ...core.io import legend
from ...core.io.raster.calibration import SOIL_LEVEL, SOIL_NIR_OVER_RED
from ...core.models.card import Card
from ...core.models.networks.architectures import PLAIN_MOBILENET
from ...core.models.networks.segmenter import Segmenter
from ..augment import crop_affine, draw_valid_mask, simulate_lens
from ..fit import Example, Schedule, fit
from ..synthetic.field import generate_field
from ..synthetic.paint import blend, blur, log_uniform
from ..synthetic.plants import BANDS, CROP, SOIL, WEED
from . import field_pictures
from .collages import Collages
from .command import Trained, run_recipe
from .field_examples import EXTRA_WEED_WEIGHT, SOURCES
from .weednet import NIR_PLANE, RED_PLANE, Frames, NirTile, draw_collage, read_frames, redraw_outlines

CARD = Card(
    name="weeds-nir",
    description="Crop and weed in row crops, from near infrared and red. It knows sugar beet best.",
    architecture="pan-mobilenetv2-fine",
    channels=("nir", "red", "ndvi"),
    classes=legend.WEEDS,
    resolution_cm=(0.4, 1.0),
    tile=256,
    overlap=16,
    calibrated=True,  # That gives any mosaic about the values of weedNet's raw counts.
    training_data=(*SOURCES, PLAIN_MOBILENET.source),
)
SCHEDULE = Schedule(steps=5000, batch_size=6, learning_rate=2.5e-3)
CLASS_WEIGHTS = (0.6, 1.0, 1.4)
GENERATED_SEEDS = range(300)  # Each gives one field.
RECOLOURED_PIXEL_CM = (0.35, 1.0)

# Shares of the examples. The others are from weedNet.
GENERATED_SHARE = 0.2
RECOLOURED_SHARE = 0.3


@dataclass(frozen=True)
class NirImages:
    """The tiles from all three have each band as a multiple of its value on soil."""

    real: Frames
    coloured: Collages
    generated: list[np.ndarray]  # Rows x columns x NIR, red, crop and weed.


def train(data: Path, work: Path) -> Trained:
    frames = read_frames(data / "weednet/train")
    coloured = Collages(*field_pictures.read_pictures(data), [], CARD.tile, generated_share=0)
    fields = [generate_image(seed) for seed in GENERATED_SEEDS]
    draw = partial(draw_example, NirImages(frames, coloured, fields))
    network = Segmenter(CARD, pretrained=True)
    fit(network, draw, CLASS_WEIGHTS, SCHEDULE, work / "weeds-nir.safetensors")
    return Trained(network, draw)


def generate_image(seed: int) -> np.ndarray:
    """A field as rows x columns x NIR, red, crop and weed."""
    pixel_cm = np.random.default_rng(seed).uniform(0.55, 1.1)
    scene = generate_field(seed, pixel_cm=pixel_cm)
    bands = scene.image[..., [BANDS.index(band) for band in CARD.bands]]
    on_soil = np.median(bands[scene.classes == SOIL], axis=0)
    return np.dstack([bands / on_soil, scene.classes == CROP, scene.classes == WEED])


def draw_example(images: NirImages, rng: Generator) -> Example:
    source = rng.random()
    if source < GENERATED_SHARE:
        tile = _draw_generated(rng, images.generated)
    elif source < GENERATED_SHARE + RECOLOURED_SHARE:
        tile = _photograph(rng, _draw_recoloured(rng, images.coloured))
    else:
        tile = _photograph(rng, draw_collage(rng, images.real, CARD.tile))
    valid = draw_valid_mask(rng, CARD.tile)
    gain = SOIL_LEVEL * rng.lognormal(0, 0.2)
    inputs = CARD.make_input_from_image(simulate_lens(rng, tile.bands, softest=1.8), valid, gain)
    weights = tile.known * valid * (1 + EXTRA_WEED_WEIGHT * tile.classes[..., WEED])
    return Example(inputs, np.moveaxis(tile.classes, 2, 0), weights)


def _draw_generated(rng: Generator, fields: list[np.ndarray]) -> NirTile:
    whole = fields[rng.integers(len(fields))]
    planes = crop_affine(rng, whole, CARD.tile, zoom=rng.uniform(0.9, 1.2))
    bands, plants = planes[..., :2], planes[..., 2:]
    return NirTile(
        bands=_simulate_camera(rng, bands, _draw_nir_gain(rng), contrast=log_uniform(rng, 0.5, 1.1)),
        classes=np.dstack([1 - plants.sum(axis=2), plants]),
        known=np.ones(planes.shape[:2], np.float32),
    )


def _draw_recoloured(rng: Generator, collages: Collages) -> NirTile:
    """A field in colour, with made-up infrared. It lends the shapes of other crops and weeds.

    On soil, infrared follows red. On leaves it follows green, with less contrast, since they let it through.
    """
    planes, open_field = collages.draw(rng, log_uniform(rng, *RECOLOURED_PIXEL_CM))
    plants = planes[field_pictures.PLANTS]
    cover = blur(plants.sum(axis=2), sigma=0.8)
    red, green, _ = np.moveaxis(planes[field_pictures.BANDS].clip(min=0.01), 2, 0)
    soil = red / max(np.median(open_field[::4, ::4, 0]), 0.01)
    leaves = green / np.average(green, weights=cover + 1e-6)

    on_soil = np.dstack([soil ** rng.uniform(0.8, 1), soil])
    on_leaves = np.dstack([rng.uniform(1.5, 2.8) * leaves ** rng.uniform(0.4, 1), rng.uniform(0.4, 0.8) * leaves])
    classes = np.dstack([1 - plants.sum(axis=2), plants])
    return NirTile(blend(on_soil, on_leaves, cover), classes, planes[field_pictures.KNOWN])


def _photograph(rng: Generator, tile: NirTile) -> NirTile:
    nir_gain = _draw_nir_gain(rng)
    contrast = log_uniform(rng, 0.7, 1.3)
    bands = _simulate_camera(rng, tile.bands, nir_gain, contrast)
    return NirTile(bands, redraw_outlines(bands, tile.classes, nir_gain, contrast), tile.known)


def _draw_nir_gain(rng: Generator) -> float:
    """NIR over red on soil, after a calibration with some error."""
    return SOIL_NIR_OVER_RED * log_uniform(rng, 0.85, 1.35)


def _simulate_camera(rng: Generator, bands: np.ndarray, nir_gain: float, contrast: float) -> np.ndarray:
    """Misregister the bands, raise both to the power `contrast`, and multiply NIR by `nir_gain`.

    Each band has a lens and a sensor of its own, so red may be softer than NIR, noisier, and a little to one side.
    """
    offset = rng.normal(0, 0.6, size=2)  # Columns and rows.
    red = blur(bands[..., RED_PLANE], sigma=log_uniform(rng, 0.3, 1.8))
    red = cv2.warpAffine(red, np.c_[np.eye(2), offset], red.shape, borderMode=cv2.BORDER_REFLECT)
    noise = blur(rng.standard_normal(red.shape, np.float32), sigma=rng.uniform(0.5, 1.2))
    red *= np.exp(noise * np.float32(0.25 * rng.random() ** 2))
    misregistered = np.dstack([bands[..., NIR_PLANE], red])
    return misregistered**contrast * np.array([nir_gain, 1], np.float32)


if __name__ == "__main__":
    run_recipe(CARD, train, int8=False)  # That would save a fifth of the time, and change up to 2 % of the pixels.
