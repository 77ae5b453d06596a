"""Pairing the pictures in a folder with their label files."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError

log = logging.getLogger(__name__)
PICTURES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp")
LAYERS = (".json", ".geojson", ".gpkg", ".shp")
LABEL_ENDING = re.compile(r"[._-](labels?|mask|gt|crowns|boxes)$", re.IGNORECASE)
LABEL_FOLDERS = re.compile(r"(labels?|masks?|annotations?|gt|segmentationclass)$", re.IGNORECASE)


class Pair(NamedTuple):
    picture: Path
    labels: Path
    area: Path | None


def pairs(pictures: Path, labels: Path) -> list[Pair]:
    """`NAME.jpg` goes with `NAME.json`, `NAME_mask.png`, `masks/NAME.png` and the like."""
    files = sorted({file for folder in (pictures, labels) for file in folder.rglob("[!.]*") if file.is_file()})

    def is_labels(file: Path) -> bool:
        if file.suffix.lower() in PICTURES:
            apart = pictures != labels and file.is_relative_to(labels) and not pictures.is_relative_to(labels)
            return apart or bool(LABEL_ENDING.search(file.stem) or LABEL_FOLDERS.match(file.parent.name))
        return file.suffix.lower() in LAYERS

    by_name: dict[str, list[Path]] = {}
    for file in filter(is_labels, files):
        by_name.setdefault(LABEL_ENDING.sub("", file.stem), []).append(file)
    shown = [file for file in files if file.suffix.lower() in PICTURES and not is_labels(file)]
    found = [
        Pair(
            picture,
            _nearest(picture, by_name[picture.stem]),
            next(iter(by_name.get(f"{picture.stem}.area", [])), None),
        )
        for picture in shown
        if picture.stem in by_name
    ]
    if not found:
        raise InputError(
            f"No picture in {pictures} has labels; beside NAME.jpg put labelme's NAME.json, or NAME_mask.png."
        )
    if len({pair.labels for pair in found}) < len(found):
        raise InputError(f"Several pictures in {pictures} have one name and one label file; rename them.")
    if len(found) < len(shown):
        log.warning("%d of %d pictures have no label file, and are not used.", len(shown) - len(found), len(shown))
    return found


def _nearest(picture: Path, candidates: list[Path]) -> Path:
    """Flights in separate folders reuse names. Outlines come before a mask that was made from them."""

    def rank(file: Path) -> tuple[int, bool]:
        return sum(part in picture.parts for part in file.parts), file.suffix.lower() in LAYERS

    return max(candidates, key=rank)
