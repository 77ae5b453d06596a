"""`trees-fast`: CBAM-DeepLabV3+, on generated orchards and on real pictures that `trees` labels.

The latter is knowledge distillation with hard labels: the bundled `trees` is the teacher, and this the student.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from ...core.models import catalog
from ...core.models.networks.architectures import MOBILENET
from ...core.models.networks.segmenter import Segmenter, activate
from ...core.models.runtimes.on_torch import load_network
from ..augment import flip_and_rotate, randomize_texture
from ..fit import Example, Schedule, fit
from ..synthetic.orchard_tiles import (
    CANOPY_PLANE,
    CORE_PLANE,
    generate_mixed_tiles,
    generate_plain_tiles,
    generate_shaded_tiles,
    generate_uneven_tiles,
)
from ..synthetic.paint import blur
from . import trees
from .command import Trained, run_recipe
from .pictures import cut_outlined_tiles
from .pseudo_labels import label_real_tiles

CARD = replace(
    trees.CARD,
    name="trees-fast",
    description="Tree crowns in orchards and groves. It is faster than trees, and less sure among shadows.",
    architecture="cbam-deeplabv3plus-lite-colours",
    training_data=(*trees.CARD.training_data, MOBILENET.source),
)
SCHEDULE = Schedule(steps=4500, batch_size=6, learning_rate=4e-3, encoder_rate_factor=0.5)
EXTRA_CANOPY_WEIGHT = 0.3  # In the loss. On unfamiliar imagery a network's doubt otherwise eats into the crowns.
CANOPY_BIAS = -0.45  # Log odds, added after training. The extra weight alone would widen crowns by a tenth.

# Each seed gives one tile. Most are plain: a small network tells pasted crowns from real ground by sharpness.
PLAIN_SEEDS = range(3000)
MIXED_SEEDS = range(10_000, 10_500)
SHADED_SEEDS = range(20_000, 20_300)
UNEVEN_SEEDS = range(30_000, 30_700)
TILES_PER_OUTLINED_PICTURE = 6

# Shares of what is drawn.
DISTILLED_SHARE, OUTLINED_SHARE = 0.13, 0.07  # The rest is generated.
WHOLE_TILE_SHARE = 0.3
RANDOM_TEXTURE_SHARE = 0.65

SURE_CANOPY, POSSIBLE_CANOPY = 0.5, 0.12  # The teacher's probabilities.
DISTILLED_CANOPY_WEIGHT = 0.3  # In the loss, against 1 for an exact label.


@dataclass(frozen=True)
class TreeTiles:
    """Tiles of red, green, blue, canopy and core. They are in bytes, so that thousands fit in memory."""

    distilled: list[np.ndarray]  # Real pictures, with the teacher's soft labels.
    outlined: list[np.ndarray]  # Real pictures, with a further plane for where the labels are known.
    generated: list[np.ndarray]


def train(data: Path, work: Path) -> Trained:
    draw = partial(draw_example, prepare_tiles(data, work))
    network = Segmenter(CARD, pretrained=True)
    fit(network, draw, trees.CLASS_WEIGHTS, SCHEDULE, work / "trees-fast.safetensors")
    network.state_dict()["body.head.1.bias"][trees.CANOPY] += CANOPY_BIAS
    return Trained(network, draw)


def prepare_tiles(data: Path, work: Path) -> TreeTiles:
    size = CARD.tile
    model = catalog.load("trees")
    teacher = load_network(model.card, model.weights())
    real, features = label_real_tiles(teacher, data, work, size)
    distilled = map(partial(_label_by_teacher, teacher), real, features, strict=True)
    outlined = cut_outlined_tiles(data, size, TILES_PER_OUTLINED_PICTURE)
    generated = chain(
        generate_plain_tiles(PLAIN_SEEDS, size),
        generate_mixed_tiles(real, MIXED_SEEDS, size),
        generate_shaded_tiles(real, SHADED_SEEDS, size),
        generate_uneven_tiles(real, UNEVEN_SEEDS, size),
    )
    return TreeTiles(
        distilled=[quantize_tile(tile) for tile in distilled],
        outlined=[quantize_tile(tile) for tile in outlined],
        generated=[quantize_tile(tile) for tile in generated],
    )


def quantize_tile(tile: np.ndarray) -> np.ndarray:
    return (tile.clip(0, 1) * 255).round().astype(np.uint8)


def draw_example(tiles: TreeTiles, rng: Generator) -> Example:
    """One tile, or quarters of four, which is mosaic augmentation (Bochkovskiy et al. 2020).

    Quarters bring more variety to a small batch, and keep the network from judging by a tile's overall look.
    """
    if rng.random() < WHOLE_TILE_SHARE:
        return _draw_square(tiles, rng, CARD.tile)
    quarters = [_draw_square(tiles, rng, CARD.tile // 2) for _ in range(4)]
    return Example(
        inputs=_join_quarters([quarter.inputs for quarter in quarters]),
        targets=_join_quarters([quarter.targets for quarter in quarters]),
        weights=_join_quarters([quarter.weights for quarter in quarters]),
    )


def _join_quarters(quarters: list[np.ndarray]) -> np.ndarray:
    return np.block([quarters[:2], quarters[2:]])


def _draw_square(tiles: TreeTiles, rng: Generator, size: int) -> Example:
    choice = rng.random()
    is_distilled = choice <= DISTILLED_SHARE
    if is_distilled:
        pool = tiles.distilled
    elif choice <= DISTILLED_SHARE + OUTLINED_SHARE:
        pool = tiles.outlined
    else:
        pool = tiles.generated
    top, left = rng.integers(CARD.tile - size + 1, size=2)
    whole = pool[rng.integers(len(pool))]
    tile = flip_and_rotate(rng, whole[top : top + size, left : left + size]) / np.float32(255)

    if rng.random() < RANDOM_TEXTURE_SHARE:
        donor = tiles.distilled[rng.integers(len(tiles.distilled))]
        tile[..., :3] = randomize_texture(rng, tile[..., :3], donor[..., :3])
    if is_distilled:
        tile, weights = _harden_labels(tile)
    else:
        weights = trees.find_known_pixels(tile)
    return trees.augment_tile(rng, tile, weights * (1 + EXTRA_CANOPY_WEIGHT * tile[..., CANOPY_PLANE]))


@torch.no_grad()
def _label_by_teacher(teacher: Segmenter, tile: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The tile's red, green and blue, with the canopy and core that the teacher's head finds in its features."""
    logits = teacher.trainable(torch.tensor(features).float()[None])
    _, canopy, core = activate(logits, len(CARD.classes))[0].numpy()
    return np.dstack([tile[..., :3], canopy, core])


def _harden_labels(tile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A tile with hard labels in place of the teacher's soft ones, and their weights in the loss.

    Soft labels would teach that real leaves are doubtful, so only ground far from any canopy is background.
    """
    canopy = tile[..., CANOPY_PLANE] > SURE_CANOPY
    core = tile[..., CORE_PLANE] * canopy
    near_canopy = blur(tile[..., CANOPY_PLANE] > POSSIBLE_CANOPY, sigma=5) > 0.15
    weights = np.where(canopy, DISTILLED_CANOPY_WEIGHT, ~near_canopy).astype(np.float32)
    return np.dstack([tile[..., :3], canopy, core]), weights


if __name__ == "__main__":
    run_recipe(CARD, train)
