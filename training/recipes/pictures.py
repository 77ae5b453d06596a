"""Real pictures for the tree models, cut into tiles. All of them are model-labelled.

SAM 2.1 (tiny) outlined the trees in NEON's boxes; an outline is sure if SAM rated it above 0.76. In other
pictures a vision-language model marked some hundreds of spots as open ground, foliage or hedgerow.
"""

import csv
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...core.io.raster.files import open_raster
from ...core.io.raster.radiometry import typical_level
from ...core.io.vector.shapes import equivalent_diameter
from ...core.models.card import Credit
from ...core.models.channels import CEILING
from ..augment import MIDTONE, crop_affine
from ..crowns import make_crown_targets
from ..synthetic.paint import Range, blur, log_uniform

SOURCES = (
    Credit("NEON plots", "NEON; boxes by B. Weinstein, weecology/DeepForest", "images CC0; boxes MIT"),
    Credit("facebook/sam2.1-hiera-tiny, which outlined those boxes", "Meta AI", "Apache-2.0"),
    Credit("South Tyrol, model-labelled", "Autonome Provinz Bozen", "reported as CC BY 4.0"),
    Credit("Boruszyn, model-labelled", "A. Zaborowski, OpenStreetMap-PL", "CC BY 3.0"),
    Credit("Caliterra, model-labelled", "OpenDroneMap", "CC0"),
    Credit("Brighton Beach, model-labelled", "P. Toffanin", "BSD-2-Clause"),
)
LABELS = Path(__file__).parents[2] / "resources" / "labels"
SPOTS = LABELS / "model-labelled-spots.csv"
OUTLINES = LABELS / "model-labelled-outlines.csv"  # An outline gives a column and a row for each vertex.

KNOWN_PLANE = 5  # Of an outlined tile.
CROWN_PIXELS = 45  # Outlined pictures are zoomed until their crowns are about this wide.
SPOT_KINDS = ("open", "foliage", "hedge")
SPOT_RADIUS = 5  # Pixels of the picture.


class PictureSet(NamedTuple):
    pattern: str  # In the data folder.
    tiles_each: int
    zooms: Range  # These bring its trees to the size of an orchard's.


SPOTTED_SETS = (
    PictureSet("unlabelled/southtyrol*.jpg", tiles_each=2, zooms=(0.9, 1.8)),
    PictureSet("unlabelled/boruszyn*.jpg", tiles_each=8, zooms=(0.5, 1.3)),
    PictureSet("unlabelled/brighton*.jpg", tiles_each=8, zooms=(0.4, 0.9)),
    PictureSet("unlabelled/caliterra*.jpg", tiles_each=6, zooms=(0.35, 0.8)),
)


def cut_outlined_tiles(data: Path, size: int, tiles_each: int) -> Iterator[np.ndarray]:
    """Tiles of NEON's pictures, with planes last: red, green, blue, canopy, core, and 1 where those are known."""
    rng = np.random.default_rng(7)
    for name, outlines in groupby(_read_table(OUTLINES), key=lambda outline: outline["picture"]):
        image = _read_picture(data / "neon" / name)
        crowns, sure = _rasterize_outlines(outlines, image.shape[:2])
        # Not every tree has a box, so only the ground beside a sure crown is known to be ground.
        near_sure = blur(sure, sigma=5) > 0.03
        far_from_unsure = blur((crowns > 0) & ~sure, sigma=4) < 0.03
        labels = [make_crown_targets(crowns), near_sure & far_from_unsure]

        _, areas = np.unique(crowns[sure], return_counts=True)
        diameter = equivalent_diameter(np.median(areas))
        for _ in range(tiles_each):
            zoom = float(np.clip(CROWN_PIXELS / diameter * rng.lognormal(0, 0.2), 0.4, 1.2))
            antialiased = blur(image, sigma=0.35 / zoom)
            yield crop_affine(rng, np.dstack([antialiased, *labels]), size, zoom)


def cut_spotted_tiles(data: Path, size: int) -> Iterator[np.ndarray]:
    """Tiles with planes last: red, green, blue, and one for each of SPOT_KINDS that is 1 on its spots.

    Each picture is scaled as a mosaic is for a network, so a tile serves as input just as it is.
    """
    rng = np.random.default_rng(2)
    spots = _read_table(SPOTS)
    for pattern, tiles_each, zooms in SPOTTED_SETS:
        for path in sorted(data.glob(pattern)):
            image = _read_picture(path)
            image *= np.float32(MIDTONE / typical_level(image))
            marks = _rasterize_spots([spot for spot in spots if spot["picture"] == path.name], image.shape[:2])
            planes = np.dstack([image, marks])
            for _ in range(tiles_each):
                yield crop_affine(rng, planes, size, zoom=log_uniform(rng, *zooms)).clip(0, CEILING)


def _read_table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def _read_picture(path: Path) -> np.ndarray:
    with open_raster(str(path)) as dataset:
        return np.dstack(dataset.read((1, 2, 3))) / np.float32(255)


def _rasterize_outlines(
    outlines: Iterable[dict[str, str]], shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """A raster with a number for each crown, and a mask of the crowns whose outlines are sure."""
    crowns = np.zeros(shape, np.int32)
    sure_by_number = [False]  # The ground is number 0.
    for number, outline in enumerate(outlines, start=1):
        vertices = np.array(outline["outline"].split(), np.int32).reshape(-1, 2)
        cv2.fillPoly(crowns, [vertices], color=number)
        sure_by_number.append(outline["sure"] == "1")
    return crowns, np.array(sure_by_number)[crowns]


def _rasterize_spots(spots: Iterable[dict[str, str]], shape: tuple[int, int]) -> np.ndarray:
    marks = np.zeros((*shape, len(SPOT_KINDS)), np.float32)
    for spot in spots:
        centre = int(spot["column"]), int(spot["row"])
        one_hot = [spot["kind"] == kind for kind in SPOT_KINDS]
        cv2.circle(marks, centre, SPOT_RADIUS, color=one_hot, thickness=cv2.FILLED)
    return marks
