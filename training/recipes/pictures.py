"""Real pictures for the tree models, all of them model-labelled.

SAM 2.1 (tiny) outlined the trees in NEON's boxes; an outline is sure if SAM rated it above 0.76. In other
pictures a vision-language model marked some hundreds of spots as open ground, foliage or hedgerow, and a
linear probe on DINOv2's features spreads those marks over whole tiles.
"""

import csv
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import torch

from ...core.io.raster.files import open_raster
from ...core.io.raster.radiometry import typical_level
from ...core.models.card import Credit
from ...core.models.networks.dino import LAYERS, PATCH, WIDTH
from ..augment import view
from ..crowns import crown_targets
from ..synthetic.paint import blur, log_uniform

SOURCES = (
    Credit("NEON plots", "NEON; boxes by B. Weinstein, weecology/DeepForest", "images CC0; boxes MIT"),
    Credit("facebook/sam2.1-hiera-tiny, which outlined those boxes", "Meta AI", "Apache-2.0"),
    Credit("South Tyrol, model-labelled", "Autonome Provinz Bozen", "reported as CC BY 4.0"),
    Credit("Boruszyn, model-labelled", "A. Zaborowski, OpenStreetMap-PL", "CC BY 3.0"),
    Credit("Caliterra, model-labelled", "OpenDroneMap", "CC0"),
    Credit("Brighton Beach, model-labelled", "P. Toffanin", "BSD-2-Clause"),
)
SPOTS = Path(__file__).parents[2] / "resources" / "labels" / "model-labelled-spots.csv"
OUTLINES = SPOTS.with_name("model-labelled-outlines.csv")  # Columns and rows in turn.
CROWN_PIXELS = 45
KINDS = ("open", "foliage", "hedge")
# Pictures, tiles cut from each, and the zoom that brings their trees to an orchard's size.
UNLABELLED = (
    ("unlabelled/southtyrol*.jpg", 2, (0.9, 1.8)),
    ("unlabelled/boruszyn*.jpg", 8, (0.5, 1.3)),
    ("unlabelled/brighton*.jpg", 8, (0.4, 0.9)),
    ("unlabelled/caliterra*.jpg", 6, (0.35, 0.8)),
)


def picture(path: Path) -> np.ndarray:
    with open_raster(str(path)) as dataset:
        return np.dstack(dataset.read((1, 2, 3))) / np.float32(255)


def outlined_tiles(data: Path, size: int, each: int) -> Iterator[np.ndarray]:
    """Image, targets and known pixels. Not every tree has a box, so only the ground beside a crown is known."""
    rng, rows = np.random.default_rng(7), csv.DictReader(OUTLINES.read_text().splitlines())
    for name, trees in groupby(rows, lambda row: row["picture"]):
        image, sure = picture(data / "neon" / name), [False]
        crowns = np.zeros(image.shape[:2], np.int32)
        for number, tree in enumerate(trees, 1):
            cv2.fillPoly(crowns, [np.array(tree["outline"].split(), np.int32).reshape(-1, 2)], number)
            sure.append(tree["sure"] == "1")
        good = np.array(sure)[crowns]
        known = (blur(good, 5) > 0.03) & (blur((crowns > 0) & ~good, 4) < 0.03)
        width = 2 * np.sqrt(np.median(np.unique(crowns[good], return_counts=True)[1]) / np.pi)
        targets = crown_targets(crowns)
        for _ in range(each):
            zoom = float(np.clip(CROWN_PIXELS / width * rng.lognormal(0, 0.2), 0.4, 1.2))
            yield view(rng, np.dstack([blur(image, 0.35 / zoom), targets, known]), size, zoom)


def spotted_tiles(data: Path, size: int) -> Iterator[np.ndarray]:
    """Red, green, blue, and a plane for each kind that is 1 on its spots."""
    rng, spots = np.random.default_rng(2), list(csv.DictReader(SPOTS.read_text().splitlines()))
    for pattern, tiles, zooms in UNLABELLED:
        for path in sorted(data.glob(pattern)):
            image = picture(path)
            marks = np.zeros_like(image)
            for spot in (spot for spot in spots if spot["picture"] == path.name):
                cv2.circle(
                    marks, (int(spot["column"]), int(spot["row"])), 5, [spot["kind"] == k for k in KINDS], -1
                )
            planes = np.dstack([image * np.float32(0.4 / typical_level(image)), marks])
            for _ in range(tiles):
                yield view(rng, planes, size, log_uniform(rng, *zooms)).clip(0, 2)


def spread(tiles: np.ndarray, encoded: list[np.ndarray]) -> np.ndarray:
    """The probability of each kind, last, at every pixel of every tile."""
    deep, middle = slice(WIDTH, WIDTH * len(LAYERS)), slice(PATCH // 2, None, PATCH)
    marks = tiles[:, middle, middle, 3:]
    marked = marks.max(3) > 0.9
    inputs = torch.tensor(
        np.concatenate([e[deep][:, at].T for e, at in zip(encoded, marked, strict=True)])
    ).float()
    probe, kinds = torch.nn.Linear(inputs.shape[1], len(KINDS)), torch.tensor(marks[marked].argmax(1))
    optimizer = torch.optim.Adam(probe.parameters(), 1e-3, weight_decay=0.3)
    for _ in range(300):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(probe(inputs), kinds).backward()
        optimizer.step()
    with torch.no_grad():
        maps = (probe(torch.tensor(e[deep]).float().permute(1, 2, 0)).softmax(2).numpy() for e in encoded)
        return np.stack([cv2.resize(each, tiles.shape[1:3]) for each in maps])
