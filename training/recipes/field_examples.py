"""Examples of fields in red, green and blue: a scene as a random camera shows it, calibrated as in mapping."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ...core.io.raster.calibration import DISPLAY_GAMMA, SOIL_LEVEL, calibrate_on_soil
from ...core.models.card import Credit
from ...core.models.channels import RGB, stack_channels
from ..augment import draw_valid_mask, simulate_lens
from ..fit import Example
from ..synthetic.paint import Range, blur, log_uniform, soft_step
from ..synthetic.plants import WEED
from .collages import Collages
from .field_pictures import BANDS, KNOWN, PLANTS, SETS
from .weednet import Frames, draw_coloured_collage

SOURCES = (
    *(field_set.credit for field_set in SETS),
    Credit(
        "weedNet, training frames", "Sa et al. 2018, doi 10.1109/LRA.2017.2774979", "listed by others as GPL-3.0"
    ),
    Credit("Generated fields", "AgriSeg", "GPL-3.0-or-later"),
)
LEAST_COVER = 0.4  # A pixel is a plant where leaves cover more than this share of it.
EXTRA_WEED_WEIGHT = 0.6  # In the loss. Unlike a class weight, it does tip doubtful pixels to weed.
LINEAR_SHARE = 0.2  # Of the cameras, whose values are in proportion to the light.
UNCALIBRATED_SHARE = 0.1  # Of the tiles. These stand for ground that is unlike the rest of its field.


@dataclass(frozen=True)
class FieldExamples:
    collages: Collages
    frames: Frames
    pixel_cm: Range  # Of the collages.
    weednet_share: float  # Of the examples.

    def __call__(self, rng: Generator) -> Example:
        size = self.collages.size
        if rng.random() < self.weednet_share:
            tile = draw_coloured_collage(rng, self.frames, size)
            open_field = tile[BANDS]
        else:
            tile, open_field = self.collages.draw(rng, log_uniform(rng, *self.pixel_cm))
        image = _photograph(rng, tile[BANDS], open_field)
        valid = draw_valid_mask(rng, size, edge_share=0.1)
        inputs = stack_channels(RGB, _name_bands(image), valid, gain=1)

        kinds = np.moveaxis(tile[PLANTS], 2, 0)
        cover = kinds.sum(axis=0)
        is_plant = soft_step((cover - LEAST_COVER) / 0.2) * valid
        classes = [1 - is_plant, *(kinds * is_plant / np.maximum(cover, 1e-3))]
        weights = tile[KNOWN] * (1 + EXTRA_WEED_WEIGHT * classes[WEED])
        return Example(inputs, np.stack(classes, dtype=np.float32), weights.astype(np.float32))


def _name_bands(image: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(RGB, np.moveaxis(image, 2, 0), strict=True))


def _photograph(rng: Generator, image: np.ndarray, open_field: np.ndarray) -> np.ndarray:
    """A scene as a random camera shows it, calibrated on the soil of `open_field` with some error."""
    saturation = log_uniform(rng, 0.55, 1.4)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3).astype(np.float32)
    gamma = log_uniform(rng, 0.8, 1.25)
    if rng.random() < LINEAR_SHARE:
        gamma *= DISPLAY_GAMMA ** rng.uniform(0.6, 1)

    def expose(scene: np.ndarray) -> np.ndarray:
        mixed = cv2.transform(np.ascontiguousarray(scene, np.float32), mixing)
        return np.maximum(mixed, 1e-4) ** np.float32(gamma)

    image = simulate_lens(rng, _soften_colours(rng, expose(image)), softest=1.1)
    sample = expose(open_field[::4, ::4]).reshape(-1, 3).T
    if rng.random() < UNCALIBRATED_SHARE:
        image = image * (SOIL_LEVEL / sample.mean())
    else:
        calibrated = calibrate_on_soil([sample], RGB).apply(_name_bands(image))
        image = np.dstack(list(calibrated.values()))

    contrast = np.float32(rng.lognormal(-0.1, 0.2))
    gains = rng.lognormal(0, 0.18) * rng.lognormal(0, rng.uniform(0, 0.05), size=3)
    return ((image - SOIL_LEVEL) * contrast + SOIL_LEVEL) * gains.astype(np.float32)


def _soften_colours(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Perhaps blur the colours, as JPEG does, or blur and move one band, as a lens of its own does."""
    if rng.random() < 0.25:
        grey = image.mean(axis=2, keepdims=True)
        return grey + blur(image - grey, sigma=rng.uniform(0.6, 1.6))
    if rng.random() < 0.4:
        band = rng.integers(3)
        moving = np.c_[np.eye(2), rng.normal(0, 0.4, size=2)]
        softer = blur(image[..., band], sigma=log_uniform(rng, 0.3, 1.3))
        image[..., band] = cv2.warpAffine(softer, moving, softer.shape, borderMode=cv2.BORDER_REFLECT)
    return image
