"""Real pictures for the tree models: NEON's boxed plots, and tiles that are model-labelled from a few spots.

A vision-language model marked some hundreds of spots as open ground, foliage or hedgerow. A linear
probe on DINOv2's features spreads those marks over whole tiles.
"""

import csv
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pyogrio.raw
import shapely
import torch

from ...core.model.card import Source
from ...core.model.channels import level
from ...core.mosaic.files import opened
from ...core.networks.dino import LAYERS, PATCH, WIDTH
from ..augment import view
from ..crowns import crown_targets
from ..scenes.paint import log_uniform

SOURCES = (
    Source("NEON plots", "NEON; boxes by B. Weinstein, weecology/DeepForest", "images CC0; boxes MIT"),
    Source("South Tyrol, model-labelled", "Autonome Provinz Bozen", "reported as CC BY 4.0"),
    Source("Boruszyn, model-labelled", "A. Zaborowski, OpenStreetMap-PL", "CC BY 3.0"),
    Source("Caliterra, model-labelled", "OpenDroneMap", "CC0"),
    Source("Brighton Beach, model-labelled", "P. Toffanin", "BSD-2-Clause"),
)
SPOTS = Path(__file__).parents[2] / "resources" / "labels" / "model-labelled-spots.csv"
KINDS = ("open", "foliage", "hedge")
# Pictures, tiles cut from each, and the zoom that brings their trees to an orchard's size.
UNLABELLED = (
    ("unlabelled/southtyrol*.jpg", 2, (0.9, 1.8)),
    ("unlabelled/boruszyn*.jpg", 8, (0.5, 1.3)),
    ("unlabelled/brighton*.jpg", 8, (0.4, 0.9)),
    ("unlabelled/caliterra*.jpg", 6, (0.35, 0.8)),
)


def picture(path: Path) -> np.ndarray:
    with opened(str(path)) as dataset:
        return np.dstack(dataset.read((1, 2, 3))) / np.float32(255)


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
            planes = np.dstack([image * np.float32(0.4 / level(image)), marks])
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
