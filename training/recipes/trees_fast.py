"""`trees-fast`: CBAM-DeepLabV3+, on generated orchards and on real pictures that `trees` labels."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from ...core.model import catalog
from ...core.model.on_torch import rebuilt
from ...core.networks import MOBILENET, Logits, activated
from ..augment import flipped, other_texture
from ..fit import Example, Schedule, fit
from ..scenes.mixed import mixed_scenes, plain_scenes, shaded_scenes
from . import trees
from .command import run

CARD = replace(
    trees.CARD,
    name="trees-fast",
    description="Tree crowns in orchards and groves. It is faster than trees, and less sure among shadows.",
    architecture="cbam-deeplabv3plus-lite",
    training_data=(*trees.CARD.training_data, MOBILENET.source),
)
SCHEDULE = Schedule(steps=4400, batch=6, rate=4e-3, encoder_share=0.5)
# Mostly plain: a small network tells pasted crowns from real ground by their sharpness alone.
PLAIN, MIXED, SHADED = 2600, 1000, 400
REAL_SHARE = 0.15


def packed(tile: np.ndarray) -> np.ndarray:
    """Red, green, blue, canopy and core in bytes, so that thousands of tiles fit in memory."""
    return (tile.clip(0, 1) * 255).round().astype(np.uint8)


@torch.no_grad()
def taught(teacher: Logits, tile: np.ndarray, features: np.ndarray) -> np.ndarray:
    maps = activated(teacher.learner(torch.tensor(features).float()[None]), 2)[0].numpy()
    return packed(np.dstack([tile[..., :3], *maps[1:]]))


def draw(real: list[np.ndarray], scenes: list[np.ndarray], rng: Generator) -> Example:
    """One tile, or quarters of four: more variety in a small batch, and no verdict from the tile's mood."""

    def part(size: int) -> Example:
        pool, (top, left) = (
            real if rng.random() < REAL_SHARE else scenes,
            rng.integers(CARD.tile - size + 1, size=2),
        )
        tile = flipped(rng, pool[rng.integers(len(pool))][top : top + size, left : left + size]) / np.float32(255)
        if rng.random() < 0.65:
            tile[..., :3] = other_texture(rng, tile[..., :3], real[rng.integers(len(real))][..., :3])
        # Canopy counts extra: on unfamiliar imagery a network's doubt otherwise eats into the crowns.
        return trees.example(rng, tile, 1 + 0.4 * tile[..., 3])

    if rng.random() < 0.3:
        return part(CARD.tile)
    quarters = zip(*(part(CARD.tile // 2) for _ in range(4)), strict=True)
    return Example(*(np.block([[a, b], [c, d]]) for a, b, c, d in quarters))


def train(data: Path, work: Path) -> nn.Module:
    model = catalog.load("trees")
    teacher = rebuilt(model.card, model.weights())
    tiles, features = trees.real_tiles(teacher, data, work)
    real = list(map(partial(taught, teacher), tiles, features))
    scenes = list(map(packed, plain_scenes(range(PLAIN), CARD.tile)))
    scenes += map(packed, mixed_scenes(tiles, range(10_000, 10_000 + MIXED), CARD.tile))
    scenes += map(packed, shaded_scenes(tiles, range(20_000, 20_000 + SHADED), CARD.tile))
    network = Logits(CARD, pretrained=True)
    fit(network, partial(draw, real, scenes), (1, 1), SCHEDULE, work / "trees-fast.safetensors")
    return network


if __name__ == "__main__":
    run(CARD, train)
