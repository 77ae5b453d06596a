"""`trees`: CBAM-DeepLabV3+ on generated orchards, and on real pictures labelled by a teacher.

1. The teacher learns from generated orchards and NEON's boxes.
2. It labels tiles of real imagery.
3. The network learns from those tiles, and from orchards generated on real ground with real leaves.
"""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pyogrio.raw
import shapely
from numpy.random import Generator
from torch import nn

from ...core.model.card import CORE, Card, Source
from ...core.model.channels import level
from ...core.mosaic.files import opened
from ...core.networks import Logits
from ..augment import as_mapped, flipped, other_colours, other_lens, other_texture, view
from ..crowns import crown_targets, with_background
from ..fit import Example, Schedule, fit
from ..scenes.orchard import orchard
from ..scenes.paint import blur, log_uniform
from ..teacher import ENCODER, Teacher
from .command import run

log = logging.getLogger("agriseg.training")
CARD = Card(
    name="trees",
    description="Tree crowns in orchards and groves, from red, green and blue.",
    architecture="cbam-deeplabv3plus-lite",
    channels=("red", "green", "blue"),
    classes=("background", "canopy"),
    extras=(CORE,),
    resolution_cm=(10.0, 13.0),
    tile=320,
    overlap=48,
    training_data=(
        Source("Generated orchards", "AgriSeg", "GPL-3.0-or-later"),
        Source("NEON plots", "NEON; boxes by B. Weinstein, weecology/DeepForest", "images CC0; boxes MIT"),
        Source("South Tyrol, model-labelled", "Autonome Provinz Bozen", "reported as CC BY 4.0"),
        Source("Boruszyn, model-labelled", "A. Zaborowski, OpenStreetMap-PL", "CC BY 3.0"),
        Source("Caliterra, model-labelled", "OpenDroneMap", "CC0"),
        Source("Brighton Beach, model-labelled", "P. Toffanin", "BSD-2-Clause"),
        Source(f"timm/{ENCODER}, the teacher's encoder", "Meta AI", "Apache-2.0"),
        Source("timm/mobilenetv2_100.ra_in1k, the encoder's first weights", "Ross Wightman", "Apache-2.0"),
    ),
)
SCHEDULE = Schedule(steps=4000, batch=6, rate=4e-3, encoder_share=0.5)
TEACHER_SCENES, STUDENT_SCENES = 700, 4000
REAL_SHARE = 0.15
# Pictures, tiles cut from each, and the zoom that brings their trees to an orchard's size.
REAL = (
    ("unlabelled/southtyrol*.jpg", 3, (0.9, 1.8)),
    ("unlabelled/boruszyn*.jpg", 10, (0.4, 1.2)),
    ("unlabelled/brighton*.jpg", 10, (0.45, 0.9)),
    ("unlabelled/caliterra*.jpg", 8, (0.35, 0.8)),
    ("neon/*.tif", 2, (0.55, 1.1)),
)


def picture(path: Path) -> np.ndarray:
    with opened(str(path)) as dataset:
        return np.dstack(dataset.read((1, 2, 3))) / np.float32(255)


def packed(image: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Red, green, blue, canopy and core in bytes, so that thousands of tiles fit in memory."""
    return (np.dstack([image, targets]).clip(0, 1) * 255).round().astype(np.uint8)


def example(rng: Generator, tile: np.ndarray, known: np.ndarray | float = 1.0) -> Example:
    image = other_lens(rng, other_colours(rng, tile[..., :3]), softest=1.2)
    inputs, valid = as_mapped(rng, CARD, image)
    # Canopy counts extra: on unfamiliar imagery a network's doubt otherwise eats into the crowns.
    return Example(inputs, with_background(tile[..., 3:5]), np.float32(known) * valid * (1 + 0.4 * tile[..., 3]))


def boxed_plot(path: Path) -> np.ndarray:
    """Image, targets and known pixels. A box says that its middle is canopy, and what is outside is not."""
    with opened(str(path)) as plot:
        to_pixels, image = ~plot.transform, picture(path)
    crowns, boxes = np.zeros((2, *image.shape[:2]), np.int32)
    bounds = shapely.bounds(shapely.from_wkb(pyogrio.raw.read(path.with_suffix(".boxes.gpkg"))[2]))
    for number, (west, south, east, north) in enumerate(bounds, 1):
        corner, opposite = np.array([to_pixels @ (west, north), to_pixels @ (east, south)])
        cv2.ellipse(crowns, (((corner + opposite) / 2).tolist(), (opposite - corner).tolist(), 0), number, -1)
        cv2.rectangle(boxes, corner.astype(int).tolist(), opposite.astype(int).tolist(), 1, -1)
    targets = crown_targets(crowns)
    return np.dstack([image, targets, (boxes == 0) | (targets[..., 1] > 0.25)])


def teacher_examples(data: Path) -> Iterator[Example]:
    rng = np.random.default_rng(1)
    for seed in range(TEACHER_SCENES):
        scene = orchard(seed, CARD.tile)
        yield example(rng, np.dstack([scene.image / np.float32(255), crown_targets(scene.crowns)]))
    for path in sorted(data.glob("neon/*.tif")):
        tile = view(rng, boxed_plot(path), CARD.tile, rng.uniform(0.6, 1))
        yield example(rng, tile, tile[..., 5])


def model_labelled(data: Path, teacher: Teacher) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(2)
    for pattern, tiles, zooms in REAL:
        log.info("labelling %s", pattern)
        for path in sorted(data.glob(pattern)):
            image = picture(path)
            image *= CARD.brightness / level(image)
            for _ in range(tiles):
                tile = view(rng, image, CARD.tile, log_uniform(rng, *zooms))
                yield packed(tile, teacher.label(np.moveaxis(tile, 2, 0).copy()))


def generated(real: np.ndarray) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(3)
    by_cover = real[np.argsort(real[..., 3].mean((1, 2)))]
    open_ground, woods = by_cover[: len(real) // 5], by_cover[-len(real) // 20 :]
    for seed in range(TEACHER_SCENES, TEACHER_SCENES + STUDENT_SCENES):
        floor, leaves = (flipped(rng, rng.choice(tiles)) / np.float32(255) for tiles in (open_ground, woods))
        backdrop = other_colours(rng, floor[..., :3]) if rng.random() < 0.2 else None
        scene = orchard(seed, CARD.tile, None, backdrop, leaves[..., :3] if rng.random() < 0.25 else None)
        targets = crown_targets(scene.crowns)
        yield packed(scene.image / 255, targets if backdrop is None else np.maximum(targets, floor[..., 3:]))


def draw(real: np.ndarray, scenes: list[np.ndarray], rng: Generator) -> Example:
    """One tile, or quarters of four: more variety in a small batch, and no verdict from the tile's mood."""

    def part(size: int) -> Example:
        is_real = rng.random() < REAL_SHARE
        pool, (top, left) = real if is_real else scenes, rng.integers(CARD.tile - size + 1, size=2)
        tile = flipped(rng, pool[rng.integers(len(pool))][top : top + size, left : left + size]) / np.float32(255)
        if rng.random() < 0.65:
            tile[..., :3] = other_texture(rng, tile[..., :3], real[rng.integers(len(real)), ..., :3])
        return example(rng, *trusted(tile)) if is_real else example(rng, tile)

    if rng.random() < 0.25:
        return part(CARD.tile)
    quarters = zip(*(part(CARD.tile // 2) for _ in range(4)), strict=True)
    return Example(*(np.block([[a, b], [c, d]]) for a, b, c, d in quarters))


def trusted(tile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A model-labelled tile with firm labels, and where they hold.

    The teacher is timid on real trees: a faint sign of canopy usually is one, so only ground far from
    any such sign counts as background.
    """
    canopy, near = tile[..., 3] > 0.4, blur(tile[..., 3] > 0.08, 5) > 0.15
    firm = np.dstack([tile[..., :3], canopy, tile[..., 4] * canopy])
    return firm, np.where(canopy, 0.3, ~near).astype(np.float32)


def train(data: Path, work: Path) -> nn.Module:
    labelled = work / "model-labelled.npy"
    if not labelled.exists():
        teacher = Teacher(CARD.tile)
        teacher.learn(teacher_examples(data), work / "teacher.safetensors")
        np.save(labelled, np.stack(list(model_labelled(data, teacher))))
    real = np.load(labelled)
    network = Logits(CARD, pretrained=True)
    sample = partial(draw, real, list(generated(real)))
    fit(network, sample, (1, 1), SCHEDULE, work / "trees.safetensors")
    return network


if __name__ == "__main__":
    run(CARD, train)
