"""`trees`: a head on a frozen DINOv2, from generated orchards and from real ground and foliage.

No openly licensed orchard has crown outlines. So generated orchards teach what one crown is, and real
pictures teach which textures are leaves, and which are grass, roofs and shadows.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ...core.io import legend
from ...core.models.card import CORE, Card, Credit
from ...core.models.channels import mock_blue
from ...core.models.networks.architectures import FrozenDino
from ...core.models.networks.segmenter import Segmenter
from ..augment import jitter_colours, simulate_lens, simulate_mosaic_tile
from ..crowns import stack_tree_targets
from ..fit import Example, Schedule, fit
from ..frozen import draw_encoded_crop
from ..synthetic.orchard_tiles import (
    CANOPY_PLANE,
    CORE_PLANE,
    generate_mixed_tiles,
    generate_plain_tiles,
    generate_shaded_tiles,
    generate_uneven_tiles,
)
from .command import Trained, run_recipe
from .feature_cache import load_or_encode
from .pictures import KNOWN_PLANE, SOURCES, cut_outlined_tiles
from .pseudo_labels import label_real_tiles, make_confident_example

CARD = Card(
    name="trees",
    description="Tree crowns in orchards and groves in leaf. It is not made for forest, vines or trellised rows.",
    architecture="dinov2-small-colours",
    channels=("red", "green", "blue"),
    optional=("blue",),
    classes=legend.TREES,
    extras=(CORE,),
    resolution_cm=(10.0, 13.0),
    crown_pixels=40,
    tile=256,
    overlap=32,
    training_data=(Credit("Generated orchards", "AgriSeg", "GPL-3.0-or-later"), *SOURCES, FrozenDino.source),
)
SCHEDULE = Schedule(steps=4000, batch_size=8, learning_rate=3e-3)
CLASS_WEIGHTS = (1, 1)
CANOPY = CARD.classes.index(legend.CANOPY)
CANOPY_BIAS = 0.2  # Log odds, added after training, since doubt on real imagery shrinks crowns.

# Each seed gives one generated tile.
PLAIN_SEEDS = range(600)
MIXED_SEEDS = range(600, 1400)
SHADED_SEEDS = range(5000, 5400)
UNEVEN_SEEDS = range(6000, 6400)
TILES_PER_OUTLINED_PICTURE = 4
POOL_SHARES = {"generated": 0.27, "mixed": 0.22, "shaded": 0.15, "uneven": 0.15, "real": 0.09, "outlined": 0.12}
MOCK_BLUE_SHARE = 0.2  # Of the examples. They stand for cameras that have no blue band.


def train(data: Path, work: Path) -> Trained:
    network = Segmenter(CARD, pretrained=True)
    draw = partial(draw_example, encode_pools(network, data, work))
    fit(network.trainable, draw, CLASS_WEIGHTS, SCHEDULE, work / "trees.safetensors")
    network.state_dict()["body.head.out.1.bias"][CANOPY] += CANOPY_BIAS
    return Trained(network, draw)


def encode_pools(network: Segmenter, data: Path, work: Path) -> dict[str, list[Example]]:
    """The encoded examples for each name in POOL_SHARES. A tile is augmented only once, before it is encoded."""
    size = CARD.tile
    real, real_features = label_real_tiles(network, data, work, size)
    examples = {
        "generated": augment_tiles(generate_plain_tiles(PLAIN_SEEDS, size), seed=1),
        "mixed": augment_tiles(generate_mixed_tiles(real, MIXED_SEEDS, size), seed=3),
        "shaded": augment_tiles(generate_shaded_tiles(real, SHADED_SEEDS, size), seed=5),
        "uneven": augment_tiles(generate_uneven_tiles(real, UNEVEN_SEEDS, size), seed=6),
        "outlined": augment_tiles(cut_outlined_tiles(data, size, TILES_PER_OUTLINED_PICTURE), seed=4),
    }
    pools = {name: load_or_encode(network, examples[name], work / f"{name}.npz") for name in examples}
    pools["real"] = list(map(make_confident_example, real_features, real, strict=True))
    return pools


def draw_example(pools: dict[str, list[Example]], rng: Generator) -> Example:
    name = str(rng.choice(list(POOL_SHARES), p=list(POOL_SHARES.values())))
    return draw_encoded_crop(pools[name], rng)


def augment_tiles(tiles: Iterable[np.ndarray], seed: int) -> Iterator[Example]:
    rng = np.random.default_rng(seed)
    for tile in tiles:
        yield augment_tile(rng, tile, weights=find_known_pixels(tile))


def augment_tile(rng: Generator, tile: np.ndarray, weights: np.ndarray) -> Example:
    """An example as another camera would see a tile of red, green, blue, canopy and core."""
    image = jitter_colours(rng, tile[..., :3])
    image = simulate_lens(rng, image, softest=1.0)
    if rng.random() < MOCK_BLUE_SHARE:
        image[..., 2] = mock_blue(red=image[..., 0], green=image[..., 1])
    inputs, valid = simulate_mosaic_tile(rng, CARD, image)
    targets = stack_tree_targets(tile[..., CANOPY_PLANE], tile[..., CORE_PLANE])
    return Example(inputs, targets, weights.astype(np.float32) * valid)


def find_known_pixels(tile: np.ndarray) -> np.ndarray:
    """1 where a tile's labels hold. An outlined tile has a plane for that; a generated one is known throughout."""
    is_outlined = tile.shape[2] > KNOWN_PLANE
    return tile[..., KNOWN_PLANE] if is_outlined else np.ones(tile.shape[:2], np.float32)


if __name__ == "__main__":
    run_recipe(CARD, train)
