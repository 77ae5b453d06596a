"""`weeds-rgb`: the improved FCN-8s on a potato field, maize tiles and generated fields.

Two real fields are few, and a network could tell their plants by the soil around them. So plants are
also cut out and laid on other ground, and generated crops grow on real soil.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from numpy.random import Generator

from ...core.models.card import Card, Credit
from ...core.models.networks import Logits
from ..augment import as_mapped, other_colours, other_lens, view
from ..fit import Example, Schedule, fit
from ..synthetic.field import CROP, WEED, field
from ..synthetic.paint import blur, log_uniform, over
from .command import Trained, run

CARD = Card(
    name="weeds-rgb",
    description="Crop and weed in row crops, from red, green and blue. It knows young potato and maize best.",
    architecture="improved-fcn8s-fine",
    channels=("red", "green", "blue"),
    classes=("soil", "crop", "weed"),
    resolution_cm=(0.25, 1.0),
    tile=256,
    overlap=32,
    training_data=(
        Credit("Potato field, without its last 800 rows", "Lu et al., paglab/UAV-weed-detection-paper", "MIT"),
        Credit("WeedsGalore, 10 tiles", "Celikkan et al. 2025, arXiv 2502.13103", "CC BY 4.0"),
        Credit("Generated fields", "AgriSeg", "GPL-3.0-or-later"),
    ),
)
SCHEDULE = Schedule(steps=6000, batch=4, rate=4e-3)
CLASS_WEIGHTS = (0.6, 1.0, 1.4)
BOLDNESS = 0.4  # Log odds for weed: a missed one costs more than a false one.
GENERATED_SCENES = 800
GENERATED_SHARE = 0.3
# The rest is kept for scoring.
POTATO_ROWS = 2400
MAIZE_KEPT_OUT = ("2023-05-25_0750", "2023-05-30_0720", "2023-06-06_0736")


@dataclass(frozen=True)
class Site:
    planes: np.ndarray  # Red, green, blue, crop and weed, in bytes.
    pixel_cm: float
    plants: tuple[np.ndarray, ...]  # Columns and rows of some pixels of crop, and of weed.

    @classmethod
    def of(cls, rgb: np.ndarray, classes: np.ndarray, pixel_cm: float) -> Site:
        planes = np.dstack([rgb, *((classes == kind) * np.uint8(255) for kind in (CROP, WEED))])
        spots = (np.argwhere(classes == kind)[::20, ::-1] for kind in (CROP, WEED))
        return cls(planes, pixel_cm, tuple(found for found in spots if len(found)))

    def view(self, rng: Generator, size: int, pixel_cm: float) -> np.ndarray:
        """Most views hold a plant, since most of a young field is soil."""
        centre = None
        if self.plants and rng.random() < 0.85:
            spots = self.plants[rng.integers(len(self.plants))]
            centre = spots[rng.integers(len(spots))] + rng.uniform(-0.4, 0.4, 2) * size * pixel_cm / self.pixel_cm
        return view(rng, self.planes, size, self.pixel_cm / pixel_cm, centre) / np.float32(255)


def real_site(labels: Path, rows: int | None = None) -> Site:
    with rasterio.open(labels) as classes, rasterio.open(str(labels).replace(".labels", "")) as image:
        return Site.of(np.dstack(image.read())[:rows], classes.read(1)[:rows], image.res[0] * 100)


def generated_site(seed: int, real: list[Site]) -> Site:
    rng = np.random.default_rng(seed)
    pixel_cm, ground = log_uniform(rng, 0.35, 1.0), None
    if rng.random() < 0.5:
        tile = view(rng, real[rng.integers(len(real))].planes, 384, rng.uniform(0.7, 1.3)) / np.float32(255)
        plants = (blur(tile[..., 3:].sum(2), 3) > 0.02).view(np.uint8)
        ground = over(tile[..., :3], np.median(tile[::8, ::8, :3], (0, 1)), blur(plants, 1.5))
    scene = field(seed, 384, pixel_cm, ground)
    return Site.of((scene.image[..., :3] * 255).clip(0, 255).astype(np.uint8), scene.classes, pixel_cm)


def draw(potato: Site, maize: list[Site], odds: np.ndarray, generated: list[Site], rng: Generator) -> Example:
    size = CARD.tile

    def real() -> np.ndarray:
        if rng.random() < 0.5:
            return potato.view(rng, size, log_uniform(rng, 0.42, 0.75) if rng.random() < 0.8 else 1.0)
        pixel_cm = log_uniform(rng, 0.19, 0.35) if rng.random() < 0.65 else log_uniform(rng, 0.35, 0.9)
        return maize[rng.choice(len(maize), p=odds)].view(rng, size, pixel_cm)

    if rng.random() < GENERATED_SHARE:
        site = generated[rng.integers(len(generated))]
        tile = site.view(rng, size, site.pixel_cm * rng.uniform(0.8, 1.15))
    else:
        tile = real()
        for _ in range(rng.choice(3, p=[0.5, 0.3, 0.2])):
            top = real()
            plants = top[..., 3:].sum(2)
            tile[..., :3] = over(tile[..., :3], top[..., :3], blur(plants, 0.8))
            tile[..., 3:] = tile[..., 3:] * (1 - plants[..., None]) + top[..., 3:]
    image = other_colours(rng, tile[..., :3]) if rng.random() < 0.7 else tile[..., :3]
    inputs, valid = as_mapped(rng, CARD, other_lens(rng, image, softest=1.0))
    classes = np.stack([1 - tile[..., 3:].sum(2), tile[..., 3], tile[..., 4]])
    return Example(inputs, classes, valid * np.float32(1))


def train(data: Path, work: Path) -> Trained:
    potato = real_site(data / "potato/field.labels.tif", POTATO_ROWS)
    tiles = sorted(data.glob("weedsgalore/*.labels.tif"))
    maize = [real_site(path) for path in tiles if not path.name.startswith(MAIZE_KEPT_OUT)]
    generated = [generated_site(seed, [potato] * 3 + maize[:6]) for seed in range(GENERATED_SCENES)]
    cover = np.array([np.sqrt(site.planes[::8, ::8, 3:].mean()) for site in maize])
    network, sample = Logits(CARD), partial(draw, potato, maize, cover / cover.sum(), generated)
    fit(network, sample, CLASS_WEIGHTS, SCHEDULE, work / "weeds-rgb.safetensors")
    network.state_dict()["body.head.0.bias"].view(3, 4)[WEED] += BOLDNESS
    return network, sample


if __name__ == "__main__":
    run(CARD, train)
