"""`trees`: a head on a frozen DINOv2, from generated orchards and from real ground and foliage.

No openly licensed orchard has crown outlines. So generated orchards teach what one crown is, and real
pictures teach which textures are leaves, and which are grass, roofs and shadows.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ...core.models.card import CORE, Card, Credit
from ...core.models.channels import mock_blue
from ...core.models.networks import FrozenDino, Logits
from ..augment import as_mapped, other_colours, other_lens
from ..crowns import with_background
from ..fit import UNKNOWN, Example, Schedule, fit
from ..frozen import crops, encoded
from ..synthetic.mixed import mixed_scenes, plain_scenes, shaded_scenes, uneven_scenes
from ..synthetic.paint import blur
from . import pictures
from .command import Trained, run

log = logging.getLogger("agriseg.training")
CARD = Card(
    name="trees",
    description="Tree crowns in orchards and groves in leaf. It is not made for forest, vines or trellised rows.",
    architecture="dinov2-small-colours",
    channels=("red", "green", "blue"),
    optional=("blue",),
    classes=("background", "canopy"),
    extras=(CORE,),
    resolution_cm=(10.0, 13.0),
    crown_pixels=40,
    tile=256,
    overlap=32,
    training_data=(
        Credit("Generated orchards", "AgriSeg", "GPL-3.0-or-later"),
        *pictures.SOURCES,
        FrozenDino.source,
    ),
)
SCHEDULE = Schedule(steps=4000, batch=8, rate=3e-3)
GENERATED, MIXED, SHADED, UNEVEN = 600, 800, 400, 400
BOLDNESS = 0.2  # Log odds for canopy, since doubt on real imagery shrinks crowns.
SHARES = {"generated": 0.27, "mixed": 0.22, "shaded": 0.15, "uneven": 0.15, "real": 0.09, "outlined": 0.12}


def example(rng: Generator, tile: np.ndarray, known: np.ndarray | float = 1.0) -> Example:
    """From red, green, blue, canopy and core."""
    image = other_lens(rng, other_colours(rng, tile[..., :3]), softest=1.0)
    if rng.random() < 0.2:
        image[..., 2] = mock_blue(image[..., 0], image[..., 1])
    inputs, valid = as_mapped(rng, CARD, image)
    return Example(inputs, with_background(tile[..., 3:5]), np.float32(known) * valid)


def generated() -> Iterator[Example]:
    rng = np.random.default_rng(1)
    return (example(rng, tile) for tile in plain_scenes(range(GENERATED), CARD.tile))


def shaded(real: np.ndarray) -> Iterator[Example]:
    rng = np.random.default_rng(5)
    return (example(rng, tile) for tile in shaded_scenes(real, range(5000, 5000 + SHADED), CARD.tile))


def mixed(real: np.ndarray) -> Iterator[Example]:
    rng = np.random.default_rng(3)
    return (example(rng, tile) for tile in mixed_scenes(real, range(GENERATED, GENERATED + MIXED), CARD.tile))


def uneven(real: np.ndarray) -> Iterator[Example]:
    rng = np.random.default_rng(6)
    return (example(rng, tile) for tile in uneven_scenes(real, range(6000, 6000 + UNEVEN), CARD.tile))


def outlined(data: Path) -> Iterator[Example]:
    rng = np.random.default_rng(4)
    return (example(rng, tile, tile[..., 5]) for tile in pictures.outlined_tiles(data, CARD.tile, 4))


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
    return list(map(Example, *np.load(path).values(), strict=True))


def real_tiles(network: Logits, data: Path, work: Path) -> tuple[np.ndarray, list[np.ndarray]]:
    """Tiles of red, green, blue and the probability of each kind; and their features."""
    tiles, nothing = np.stack(list(pictures.spotted_tiles(data, CARD.tile))), np.zeros(0)
    plain = (Example(np.moveaxis(tile[..., :3], 2, 0).copy(), nothing, nothing) for tile in tiles)
    features = [each.inputs for each in kept(network, work / "real.npz", lambda: plain)]
    tiles[..., 3:] = pictures.spread(tiles, features)
    return tiles, features


def pools(network: Logits, data: Path, work: Path) -> dict[str, list[Example]]:
    real, features = real_tiles(network, data, work)
    parts: dict[str, Callable[[], Iterable[Example]]] = {
        "generated": generated,
        "mixed": partial(mixed, real),
        "shaded": partial(shaded, real),
        "uneven": partial(uneven, real),
        "outlined": partial(outlined, data),
    }
    found = {name: kept(network, work / f"{name}.npz", examples) for name, examples in parts.items()}
    return found | {"real": list(map(firm, features, real, strict=True))}


def train(data: Path, work: Path) -> Trained:
    network = Logits(CARD, pretrained=True)
    parts = pools(network, data, work)

    def draw(rng: Generator) -> Example:
        return crops(parts[str(rng.choice(list(SHARES), p=list(SHARES.values())))], rng)

    fit(network.learner, draw, (1, 1), SCHEDULE, work / "trees.safetensors")
    network.state_dict()["body.head.out.1.bias"][1] += BOLDNESS
    return network, draw


if __name__ == "__main__":
    run(CARD, train)
