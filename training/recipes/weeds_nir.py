"""`weeds-nir`: PANet on collages of weedNet's training frames, and on generated fields."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ...core.io import legend
from ...core.models.card import Card, Credit
from ...core.models.networks.segmenter import Segmenter
from ..augment import crop_affine, simulate_lens, simulate_mosaic_tile
from ..fit import Example, Schedule, fit
from ..synthetic.field import generate_field
from ..synthetic.paint import blur, log_uniform
from ..synthetic.plants import BANDS, CROP, WEED
from .command import Trained, run_recipe
from .weednet import NIR_PLANE, RED_PLANE, Frames, NirTile, draw_collage, read_frames, redraw_outlines

CARD = Card(
    name="weeds-nir",
    description="Crop and weed in row crops, from near infrared and red. It knows sugar beet best.",
    architecture="pan-densenet121-fine",
    channels=("nir", "red", "ndvi"),
    classes=legend.WEEDS,
    resolution_cm=(0.4, 1.0),
    tile=256,
    overlap=16,
    calibrated=True,  # That gives any mosaic about the values of weedNet's raw counts.
    training_data=(
        Credit(
            "weedNet, training frames",
            "Sa et al. 2018, doi 10.1109/LRA.2017.2774979",
            "listed by others as GPL-3.0",
        ),
        Credit("Generated fields", "AgriSeg", "GPL-3.0-or-later"),
        Credit("timm/densenet121.ra_in1k, the encoder's first weights", "Ross Wightman", "Apache-2.0"),
    ),
)
SCHEDULE = Schedule(steps=3000, batch_size=6, learning_rate=1.5e-3)
GENERATED_SEEDS = range(600)  # Each gives one field.
GENERATED_SHARE = 0.25  # Of the examples.
CLASS_WEIGHTS = (0.6, 1.0, 1.4)

# A missed weed costs more than a false one. Unlike a class weight, these two do tip doubtful pixels to weed.
EXTRA_WEED_WEIGHT = 0.6  # In the loss.
WEED_BIAS = 0.4  # Log odds, added after training.


@dataclass(frozen=True)
class NirImages:
    real: Frames
    generated: list[np.ndarray]  # Rows x columns x NIR, red, crop and weed.


def train(data: Path, work: Path) -> Trained:
    frames = read_frames(data / "weednet/train")
    fields = [generate_image(seed) for seed in GENERATED_SEEDS]
    draw = partial(draw_example, NirImages(frames, fields))
    network = Segmenter(CARD, pretrained=True)
    fit(network, draw, CLASS_WEIGHTS, SCHEDULE, work / "weeds-nir.safetensors")
    network.state_dict()["body.head.1.bias"][WEED] += WEED_BIAS
    return Trained(network, draw)


def generate_image(seed: int) -> np.ndarray:
    """A field as rows x columns x NIR, red, crop and weed."""
    pixel_cm = np.random.default_rng(seed).uniform(0.55, 1.1)
    scene = generate_field(seed, pixel_cm=pixel_cm)
    bands = scene.image[..., [BANDS.index(band) for band in CARD.bands]]
    return np.dstack([bands, scene.classes == CROP, scene.classes == WEED])


def draw_example(images: NirImages, rng: Generator) -> Example:
    if rng.random() < GENERATED_SHARE:
        tile = _draw_generated(rng, images.generated)
    else:
        tile = _draw_real(rng, images.real)
    inputs, valid = simulate_mosaic_tile(rng, CARD, simulate_lens(rng, tile.bands, softest=1.8))
    weights = tile.known * valid * (1 + EXTRA_WEED_WEIGHT * tile.classes[..., WEED])
    return Example(inputs, np.moveaxis(tile.classes, 2, 0), weights)


def _draw_generated(rng: Generator, fields: list[np.ndarray]) -> NirTile:
    whole = fields[rng.integers(len(fields))]
    planes = crop_affine(rng, whole, CARD.tile, zoom=rng.uniform(0.9, 1.2))
    bands, plants = planes[..., :2], planes[..., 2:]
    nir_gain = log_uniform(rng, 0.7, 1.2)
    contrast = log_uniform(rng, 0.45, 1.2)
    return NirTile(
        bands=_simulate_camera(rng, bands, nir_gain, contrast),
        classes=np.dstack([1 - plants.sum(axis=2), plants]),
        known=np.ones(planes.shape[:2], np.float32),
    )


def _draw_real(rng: Generator, frames: Frames) -> NirTile:
    collage = draw_collage(rng, frames, CARD.tile)
    # Soil is at an NDVI of about -0.15 in raw counts like weedNet's, and up to 0.25 when calibrated.
    like_raw_counts = rng.random() < 0.65
    nir_gain = log_uniform(rng, 0.62, 1.1) if like_raw_counts else log_uniform(rng, 1.1, 1.7)
    contrast = log_uniform(rng, 0.7, 1.2)
    bands = _simulate_camera(rng, collage.bands, nir_gain, contrast)
    return NirTile(bands, redraw_outlines(bands, collage.classes, nir_gain, contrast), collage.known)


def _simulate_camera(rng: Generator, bands: np.ndarray, nir_gain: float, contrast: float) -> np.ndarray:
    """Misregister the bands, raise both to the power `contrast`, and multiply NIR by `nir_gain`.

    Each band has a lens of its own, so red may be softer than NIR and lie a little to one side.
    """
    offset = rng.normal(0, 0.6, size=2)  # Columns and rows.
    red = blur(bands[..., RED_PLANE], sigma=log_uniform(rng, 0.3, 1.8))
    red = cv2.warpAffine(red, np.c_[np.eye(2), offset], red.shape, borderMode=cv2.BORDER_REFLECT)
    misregistered = np.dstack([bands[..., NIR_PLANE], red])
    return misregistered**contrast * np.array([nir_gain, 1], np.float32)


if __name__ == "__main__":
    run_recipe(CARD, train)
