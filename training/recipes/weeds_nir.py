"""`weeds-nir`: PANet on weedNet's training frames and generated fields.

Each weedNet training frame holds crop or weed, never both, so a network could tell them apart by
the frame alone. Plants are therefore cut out and laid over other frames.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.random import Generator

from ...core.models.card import Card, Credit
from ...core.models.channels import index
from ...core.models.networks import Logits
from ..augment import as_mapped, other_lens, view
from ..fit import Example, Schedule, fit
from ..synthetic.field import BANDS, CROP, WEED, field
from ..synthetic.paint import blur, log_uniform, noise, over, ramp
from .command import Trained, run

CARD = Card(
    name="weeds-nir",
    description="Crop and weed in row crops, from near infrared and red. It knows sugar beet best.",
    architecture="pan-densenet121-fine",
    channels=("nir", "red", "ndvi"),
    classes=("soil", "crop", "weed"),
    resolution_cm=(0.4, 1.0),
    tile=256,
    overlap=16,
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
SCHEDULE = Schedule(steps=3000, batch=6, rate=1.5e-3)
GENERATED_SCENES = 600
GENERATED_SHARE = 0.25
PLANT_NDVI = 0.23  # Where the crop frames' labels end.
LEAF_RATIO = 3.1  # NIR over red on a leaf, as a multiple of that on soil.
SPECK = 60  # Pixels.
DIMMING = np.array([1, 0.6], np.float32)  # Of NIR and red.
BOLDNESS = 0.4  # Log odds for weed: a missed one costs more than a false one.
CLASS_WEIGHTS = (0.6, 1.0, 1.4)


@dataclass(frozen=True)
class Pool:
    """Images of four planes. Real: NIR, red, plant cover, known. Generated: NIR, red, crop, weed."""

    real: dict[int, list[np.ndarray]]
    generated: list[np.ndarray]


def real_frames(folder: Path) -> dict[int, list[np.ndarray]]:
    """Frames by class, each band divided by its value on soil so that any two can be mixed."""
    frames: dict[int, list[np.ndarray]] = {CROP: [], WEED: []}
    for path in sorted(folder.glob("*.labels.tif")):
        with rasterio.open(path) as labels, rasterio.open(str(path).replace(".labels", "")) as image:
            classes, bands = labels.read(1), image.read(out_dtype="float32")
        plants = np.isin(classes, (CROP, WEED))
        nir, red = bands / np.median(bands[:, classes == 0], axis=1)[:, None, None]
        # Grass on the margins is labelled as soil.
        grass = blur(~plants & (nir > 2 * red) & (nir > 1), 5) > 0.4
        known = (classes != 255) & (plants | (blur(grass, 4) < 0.1))
        kind = int(np.median(classes[plants]))
        if kind == CROP:
            # Specks between the rows are labelled as crop, but are seedling weeds.
            _, patches, stats, _ = cv2.connectedComponentsWithStats(plants.view(np.uint8))
            specks = plants & (stats[:, cv2.CC_STAT_AREA] < SPECK)[np.asarray(patches, np.int32)]
            plants, known = plants & ~specks, known & (blur(specks, 1.5) < 0.05)
        frames[kind].append(np.dstack([nir, red, plants, known]))
    return frames


def generated_scene(seed: int) -> np.ndarray:
    scene = field(seed, pixel_cm=np.random.default_rng(seed).uniform(0.55, 1.1))
    bands = scene.image[..., [BANDS.index(band) for band in CARD.bands]]
    return np.dstack([bands, scene.classes == CROP, scene.classes == WEED])


def collage(rng: Generator, frames: dict[int, list[np.ndarray]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bands, class probabilities and known pixels of one frame under the plants of others."""
    size = CARD.tile
    zoom = log_uniform(rng, 0.4, 0.8) if rng.random() < 0.25 else rng.uniform(0.8, 1.2)

    def layer(kind: int) -> np.ndarray:
        growth = log_uniform(rng, 0.8, 1.5) if kind == CROP else log_uniform(rng, 0.8, 1.7)
        return view(rng, frames[kind][rng.integers(len(frames[kind]))], size, zoom * growth)

    # Either kind is laid on either, so that a cut edge says nothing about the class.
    stacks = [[CROP], [WEED], [WEED, CROP], [WEED, CROP, CROP], [CROP, WEED, CROP], [CROP, CROP, WEED]]
    ground, *kinds = stacks[rng.choice(len(stacks), p=[0.08, 0.04, 0.3, 0.2, 0.3, 0.08])]
    base, one_hot = layer(ground), np.eye(3, dtype=np.float32)
    bands, classes, known = base[..., :2], over(one_hot[0], one_hot[ground], base[..., 2]), base[..., 3]
    if ground == WEED:
        # Low weeds are dimmer than the crop that stands over them.
        bands = bands * (1 - blur(base[..., 2], 1)[..., None] * DIMMING * rng.uniform(0, 0.3))
    for kind in kinds:
        top = layer(kind)
        cover = top[..., 2]
        if kind == WEED:
            cover = cover * (noise(rng, size, 70 * zoom, 4) > rng.uniform(-0.7, 0.9))
        else:
            # Only the lit leaves hide the weeds. Between them, the weeds show in the plant's shade.
            lit = ramp((blur(top[..., 0], 1.2) - rng.uniform(0.8, 1.2)) / 0.05)
            cover = cover * np.maximum(blur(lit, 1), 1 - classes[..., WEED])
        shade = np.roll(blur(top[..., 2] if kind == CROP else cover, 3), rng.integers(-5, 6, 2), (0, 1))
        shade *= rng.uniform(0, 0.55)
        opacity = blur(cover, 0.7)
        tint = (rng.lognormal(0, 0.08) * rng.lognormal(0, 0.05, 2)).astype(np.float32)
        if kind == WEED:
            tint *= 1 - DIMMING * rng.uniform(0, 0.3)
        bands = over(bands * (1 - shade[..., None]), top[..., :2] * tint, opacity)
        classes, known = over(classes, one_hot[kind], cover), np.maximum(known, cover)
    return bands, classes, known


def misregistered(rng: Generator, bands: np.ndarray) -> np.ndarray:
    """Each band has a lens of its own, so red may be softer than NIR and lie a little to one side."""
    shift = np.c_[np.eye(2), rng.normal(0, 0.6, 2)]
    red = blur(bands[..., 1], log_uniform(rng, 0.3, 1.8))
    return np.dstack([bands[..., 0], cv2.warpAffine(red, shift, red.shape, borderMode=cv2.BORDER_REFLECT)])


def relabelled(bands: np.ndarray, classes: np.ndarray, soil_ndvi: float, leaf_ndvi: float) -> np.ndarray:
    """The classes with one rule for where a plant ends.

    weedNet's labels were cut from NDVI frame by frame, far more loosely for weed than for crop.
    """
    lowest, highest = (soil_ndvi + share * (leaf_ndvi - soil_ndvi) for share in (0.35, 0.72))
    limit = np.clip(PLANT_NDVI, lowest, highest)
    ndvi = blur(index("ndvi", {"nir": bands[..., 0], "red": bands[..., 1]}), 0.8)
    near = blur(classes[..., 1:], 1.0)
    cover = near.sum(2, keepdims=True)
    plants = near / np.maximum(cover, 1e-3) * ramp((ndvi - limit) / 0.02)[..., None] * (cover > 0.1)
    return np.dstack([1 - plants.sum(2), plants]).astype(np.float32)


def draw(pool: Pool, rng: Generator) -> Example:
    generated = rng.random() < GENERATED_SHARE
    if generated:
        scene = view(rng, pool.generated[rng.integers(len(pool.generated))], CARD.tile, rng.uniform(0.9, 1.2))
        bands, known = scene[..., :2], np.ones(scene.shape[:2], np.float32)
        classes = np.dstack([1 - scene[..., 2:].sum(2), scene[..., 2:]])
        nir_gain, contrast = log_uniform(rng, 0.7, 1.2), log_uniform(rng, 0.45, 1.2)
    else:
        bands, classes, known = collage(rng, pool.real)
        # Soil is at an NDVI of about -0.15 in raw counts like weedNet's, and up to 0.25 when calibrated.
        nir_gain = log_uniform(rng, 0.62, 1.1) if rng.random() < 0.65 else log_uniform(rng, 1.1, 1.7)
        contrast = log_uniform(rng, 0.7, 1.2)
    bands = misregistered(rng, bands) ** contrast * np.array([nir_gain, 1], np.float32)
    if not generated:
        soil, leaf = (np.tanh(np.log(nir_gain * ratio**contrast) / 2) for ratio in (1, LEAF_RATIO))
        classes = relabelled(bands, classes, soil, leaf)
    bands = other_lens(rng, bands, softest=1.8)
    inputs, valid = as_mapped(rng, CARD, bands)
    # Unlike a class weight, this does tip doubtful pixels to weed: a missed weed costs more.
    return Example(inputs, np.moveaxis(classes, 2, 0), known * valid * (1 + 0.6 * classes[..., WEED]))


def train(data: Path, work: Path) -> Trained:
    pool = Pool(real_frames(data / "weednet/train"), [generated_scene(seed) for seed in range(GENERATED_SCENES)])
    network, sample = Logits(CARD, pretrained=True), partial(draw, pool)
    fit(network, sample, CLASS_WEIGHTS, SCHEDULE, work / "weeds-nir.safetensors")
    network.state_dict()["body.head.1.bias"][WEED] += BOLDNESS
    return network, sample


if __name__ == "__main__":
    run(CARD, train)
