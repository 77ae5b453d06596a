"""`trees`: a head on a frozen DINOv2, from generated orchards and from real ground and foliage.

No openly licensed orchard has crown outlines. So generated orchards teach what one crown is, and real
pictures teach which textures are leaves, and which are grass, roofs and shadows.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator
from torch import nn

from ...core.model.card import CORE, Card, Source
from ...core.model.channels import mock_blue
from ...core.networks import FrozenDino, Logits
from ..augment import as_mapped, flipped, other_colours, other_lens, view
from ..crowns import crown_targets, with_background
from ..fit import UNKNOWN, Example, Schedule, fit
from ..frozen import crops, encoded
from ..scenes.ground import grass, soil
from ..scenes.orchard import Planting, orchard
from ..scenes.paint import axes, blur, log_uniform, noise, over, ramp
from . import pictures
from .command import run

log = logging.getLogger("agriseg.training")
CARD = Card(
    name="trees",
    description="Tree crowns in orchards and groves in leaf. It is not made for forest, vines or trellised rows.",
    architecture="dinov2-small",
    channels=("red", "green", "blue"),
    optional=("blue",),
    classes=("background", "canopy"),
    extras=(CORE,),
    resolution_cm=(10.0, 13.0),
    tile=256,
    overlap=32,
    training_data=(
        Source("Generated orchards", "AgriSeg", "GPL-3.0-or-later"),
        *pictures.SOURCES,
        FrozenDino.source,
    ),
)
SCHEDULE = Schedule(steps=4000, batch=8, rate=3e-3)
GENERATED, MIXED, SHADED = 600, 800, 400
BOLDNESS = 0.6  # Log odds for canopy. Without them, doubt on real imagery shrinks crowns by a tenth.
SHARES = {"generated": 0.36, "mixed": 0.3, "shaded": 0.23, "real": 0.09, "neon": 0.02}


def example(rng: Generator, tile: np.ndarray, known: np.ndarray | float = 1.0) -> Example:
    """From red, green, blue, canopy and core."""
    image = other_lens(rng, other_colours(rng, tile[..., :3]), softest=1.0)
    if rng.random() < 0.2:
        image[..., 2] = mock_blue(image[..., 0], image[..., 1])
    inputs, valid = as_mapped(rng, CARD, image)
    return Example(inputs, with_background(tile[..., 3:5]), np.float32(known) * valid)


def generated() -> Iterator[Example]:
    rng = np.random.default_rng(1)
    for scene in (orchard(seed, CARD.tile) for seed in range(GENERATED)):
        yield example(rng, np.dstack([scene.image / np.float32(255), crown_targets(scene.crowns)]))


def mixed_scenes(real: np.ndarray, seeds: Iterable[int], size: int) -> Iterator[np.ndarray]:
    """Generated crowns, often of real leaves, and often on real ground. `real` is RGB and the kinds."""
    covers = real[:, ::4, ::4].mean((1, 2))
    bare, woods = real[covers[:, 3] > 0.9, ..., :3], real[covers[:, 4] > 0.7, ..., :3]
    woods = woods[np.argsort(np.diff(woods, axis=1).std((1, 2, 3)))[len(woods) // 3 :]]  # The sharper ones.
    lawns = bare[np.argsort((bare[..., 1] - bare[..., 0]).mean((1, 2)))[-len(bare) // 4 :]]
    for seed in seeds:
        rng = np.random.default_rng([seed, 1])
        planting, grounds = Planting.random(rng), lawns if rng.random() < 0.3 else bare
        if rng.random() < 0.25:  # A young orchard, with a few old trees.
            planting = replace(
                planting, diameter=log_uniform(rng, 14, 36), saplings=0.4, size_spread=0.25, jitter=0.15
            )
            planting = replace(planting, tree_gap=rng.uniform(32, 60), row_gap=rng.uniform(40, 70))
        floor, leaves = (
            view(rng, flipped(rng, rng.choice(tiles)), size, log_uniform(rng, 0.5, 1.2))
            for tiles in (grounds, woods)
        )
        backdrop = other_colours(rng, floor) if rng.random() < 0.6 else None
        scene = orchard(seed, size, planting, backdrop, leaves if rng.random() < 0.6 else None)
        yield np.dstack([scene.image / np.float32(255), crown_targets(scene.crowns)])


def shaded_scenes(real: np.ndarray, seeds: Iterable[int], size: int) -> Iterator[np.ndarray]:
    """The hardest case: ragged crowns under a low sun, whose shadows on a cover crop look like dark foliage."""
    covers = real[:, ::4, ::4].mean((1, 2))
    bare = real[covers[:, 3] > 0.9, ..., :3]
    for seed in seeds:
        rng = np.random.default_rng([seed, 2])
        width = rng.uniform(30, 60)
        gap = width * rng.uniform(0.95, 1.7)
        planting = replace(
            Planting.random(rng), diameter=width, tree_gap=gap, row_gap=gap * rng.uniform(1, 1.4), missing=0.05
        )
        floor = view(rng, rng.choice(bare), size, rng.uniform(0.5, 1)) + 0.02
        sward = grass(rng, size) * (floor / blur(floor, 8)).clip(0.6, 1.5) * np.float32(rng.uniform(0.6, 1))
        cover = ramp(noise(rng, size, rng.uniform(10, 60), 6, 0.9) + rng.uniform(0.3, 3))
        backdrop = (
            over(soil(rng, size, axes(size, planting.angle)[1]), sward, cover) if rng.random() < 0.75 else None
        )
        scene = orchard(seed, size, planting, backdrop, low_sun=True)
        yield np.dstack([scene.image / np.float32(255), crown_targets(scene.crowns)])


def shaded(real: np.ndarray) -> Iterator[Example]:
    rng = np.random.default_rng(5)
    return (example(rng, tile) for tile in shaded_scenes(real, range(5000, 5000 + SHADED), CARD.tile))


def mixed(real: np.ndarray) -> Iterator[Example]:
    rng = np.random.default_rng(3)
    return (example(rng, tile) for tile in mixed_scenes(real, range(GENERATED, GENERATED + MIXED), CARD.tile))


def boxed(data: Path) -> Iterator[Example]:
    rng = np.random.default_rng(4)
    for path in sorted(data.glob("neon/*.tif")):
        tile = view(rng, pictures.boxed_plot(path), CARD.tile, rng.uniform(0.55, 1))
        yield example(rng, tile, tile[..., 5])


def firm(inputs: np.ndarray, tile: np.ndarray) -> Example:
    """The probe's labels are coarse, so they hold only well inside open ground and foliage."""
    ground, leaves = (blur(tile[..., plane] > least, 3) > 0.9 for plane, least in ((3, 0.8), (4, 0.7)))
    if leaves.any():  # The darker half may be shadow on the ground.
        light = blur(tile[..., :3].mean(2), 2)
        leaves &= light > np.percentile(light[leaves], 45)
    targets = with_background(np.dstack([leaves, leaves * np.float32(UNKNOWN)]))
    return Example(inputs, targets.astype(np.float16), (0.5 * (ground | leaves)).astype(np.float16))


def kept(network: Logits, path: Path, examples: Callable[[], Iterable[Example]]) -> list[Example]:
    """Encoding takes most of the time, so each part is saved for a second run."""
    if not path.exists():
        log.info("Encoding %s.", path.stem)
        np.savez(
            partial_file := path.with_suffix(".part.npz"),
            *map(np.stack, zip(*(encoded(network, e) for e in examples()), strict=True)),
        )
        partial_file.replace(path)
    return list(map(Example, *np.load(path).values()))


def real_tiles(network: Logits, data: Path, work: Path) -> tuple[np.ndarray, list[np.ndarray]]:
    """Tiles of red, green, blue and the probability of each kind; and their features."""
    tiles, nothing = np.stack(list(pictures.spotted_tiles(data, CARD.tile))), np.zeros(0)
    plain = (Example(np.moveaxis(tile[..., :3], 2, 0).copy(), nothing, nothing) for tile in tiles)
    features = [each.inputs for each in kept(network, work / "real.npz", lambda: plain)]
    tiles[..., 3:] = pictures.spread(tiles, features)
    return tiles, features


def pools(network: Logits, data: Path, work: Path) -> dict[str, list[Example]]:
    real, features = real_tiles(network, data, work)
    parts = {
        "generated": generated,
        "mixed": partial(mixed, real),
        "shaded": partial(shaded, real),
        "neon": partial(boxed, data),
    }
    found = {name: kept(network, work / f"{name}.npz", examples) for name, examples in parts.items()}
    return found | {"real": list(map(firm, features, real))}


def train(data: Path, work: Path) -> nn.Module:
    network = Logits(CARD, pretrained=True)
    parts = pools(network, data, work)

    def draw(rng: Generator) -> Example:
        return crops(parts[rng.choice(list(SHARES), p=list(SHARES.values()))], rng)

    fit(network.learner, draw, (1, 1), SCHEDULE, work / "trees.safetensors")
    network.state_dict()["body.head.out.1.bias"][1] += BOLDNESS
    return network


if __name__ == "__main__":
    run(CARD, train)
