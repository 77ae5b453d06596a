"""`trees-fast`: CBAM-DeepLabV3+, on generated orchards and on real pictures that `trees` labels."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from ...core.models import catalog
from ...core.models.networks import MOBILENET, Logits, activated
from ...core.models.runtimes.on_torch import rebuilt
from ..augment import flipped, other_texture
from ..fit import Example, Schedule, fit
from ..synthetic.mixed import mixed_scenes, plain_scenes, shaded_scenes, uneven_scenes
from ..synthetic.paint import blur
from . import pictures, trees
from .command import Trained, run

CARD = replace(
    trees.CARD,
    name="trees-fast",
    description="Tree crowns in orchards and groves. It is faster than trees, and less sure among shadows.",
    architecture="cbam-deeplabv3plus-lite-colours",
    training_data=(*trees.CARD.training_data, MOBILENET.source),
)
SCHEDULE = Schedule(steps=4500, batch=6, rate=4e-3, encoder_share=0.5)
# Mostly plain: a small network tells pasted crowns from real ground by their sharpness alone.
PLAIN, MIXED, SHADED, UNEVEN = 3000, 500, 300, 700
REAL_SHARE, OUTLINED_SHARE = 0.13, 0.07
CAUTION = 0.45  # Log odds against canopy. Its extra weight in training would widen crowns by a tenth.


def packed(tile: np.ndarray) -> np.ndarray:
    """Red, green, blue, canopy and core in bytes, so that thousands of tiles fit in memory."""
    return (tile.clip(0, 1) * 255).round().astype(np.uint8)


@torch.no_grad()
def taught(teacher: Logits, tile: np.ndarray, features: np.ndarray) -> np.ndarray:
    maps = activated(teacher.learner(torch.tensor(features).float()[None]), 2)[0].numpy()
    return packed(np.dstack([tile[..., :3], *maps[1:]]))


def trusted(tile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A model-labelled tile with firm labels, and where they hold.

    Soft labels would teach that real leaves are doubtful, so only ground far from any canopy is background.
    """
    canopy, near = tile[..., 3] > 0.5, blur(tile[..., 3] > 0.12, 5) > 0.15
    return np.dstack([tile[..., :3], canopy, tile[..., 4] * canopy]), np.where(canopy, 0.3, ~near).astype("f4")


def draw(real: list[np.ndarray], outlined: list[np.ndarray], scenes: list[np.ndarray], rng: Generator) -> Example:
    """One tile, or quarters of four: more variety in a small batch, and no verdict from the tile's mood."""

    def part(size: int) -> Example:
        pool = (real, outlined, scenes)[np.searchsorted([REAL_SHARE, REAL_SHARE + OUTLINED_SHARE], rng.random())]
        top, left = rng.integers(CARD.tile - size + 1, size=2)
        tile = flipped(rng, pool[rng.integers(len(pool))][top : top + size, left : left + size]) / np.float32(255)
        if rng.random() < 0.65:
            tile[..., :3] = other_texture(rng, tile[..., :3], real[rng.integers(len(real))][..., :3])
        tile, known = trusted(tile) if pool is real else (tile, tile[..., 5:].prod(2))
        # Canopy counts extra: on unfamiliar imagery a network's doubt otherwise eats into the crowns.
        return trees.example(rng, tile, known * (1 + 0.3 * tile[..., 3]))

    if rng.random() < 0.3:
        return part(CARD.tile)
    quarters = zip(*(part(CARD.tile // 2) for _ in range(4)), strict=True)
    return Example(*(np.block([[a, b], [c, d]]) for a, b, c, d in quarters))


def train(data: Path, work: Path) -> Trained:
    model = catalog.load("trees")
    teacher = rebuilt(model.card, model.weights())
    tiles, features = trees.real_tiles(teacher, data, work)
    real = list(map(partial(taught, teacher), tiles, features, strict=True))
    scenes = list(map(packed, plain_scenes(range(PLAIN), CARD.tile)))
    scenes += map(packed, mixed_scenes(tiles, range(10_000, 10_000 + MIXED), CARD.tile))
    scenes += map(packed, shaded_scenes(tiles, range(20_000, 20_000 + SHADED), CARD.tile))
    scenes += map(packed, uneven_scenes(tiles, range(30_000, 30_000 + UNEVEN), CARD.tile))
    outlined = list(map(packed, pictures.outlined_tiles(data, CARD.tile, 6)))
    network, sample = Logits(CARD, pretrained=True), partial(draw, real, outlined, scenes)
    fit(network, sample, (1, 1), SCHEDULE, work / "trees-fast.safetensors")
    network.state_dict()["body.head.1.bias"][1] -= CAUTION
    return network, sample


if __name__ == "__main__":
    run(CARD, train)
