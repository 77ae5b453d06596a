"""Matching the pictures in a folder with their label files."""

import logging
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError

log = logging.getLogger(__name__)
PICTURE_EXTENSIONS = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp")
VECTOR_EXTENSIONS = (".json", ".geojson", ".gpkg", ".shp")
LABEL_ENDING = re.compile(r"[._-](labels?|mask|gt|crowns|boxes)$", re.IGNORECASE)
LABEL_FOLDER = re.compile(r"(labels?|masks?|annotations?|gt|segmentationclass)$", re.IGNORECASE)


class PictureFiles(NamedTuple):
    picture: Path
    labels: Path
    area: Path | None


def find_labelled_pictures(picture_folder: Path, label_folder: Path) -> list[PictureFiles]:
    """`NAME.jpg` goes with `NAME.json`, `NAME_mask.png`, `masks/NAME.png` and the like, and with `NAME.area.gpkg`.

    The two folders may be the same. Their subfolders are searched too.
    """
    pictures, label_files = _sort_files(picture_folder, label_folder)
    found = []
    for picture in pictures:
        if picture.stem in label_files:
            labels = _choose_nearest(picture, label_files[picture.stem])
            areas = label_files.get(f"{picture.stem}.area")
            found.append(PictureFiles(picture, labels, areas[0] if areas else None))

    if not found:
        raise InputError(
            f"No picture in {picture_folder} has labels; "
            "beside NAME.jpg put labelme's NAME.json, or NAME_mask.png."
        )
    if len({files.labels for files in found}) < len(found):
        raise InputError(f"Several pictures in {picture_folder} have one name and one label file; rename them.")
    if len(found) < len(pictures):
        unused = len(pictures) - len(found)
        log.warning("%d of %d pictures have no label file, and are not used.", unused, len(pictures))
    return found


def _sort_files(picture_folder: Path, label_folder: Path) -> tuple[list[Path], dict[str, list[Path]]]:
    """The pictures, and the label files by the name of the picture that they would belong to."""
    visible = {*picture_folder.rglob("[!.]*"), *label_folder.rglob("[!.]*")}
    labels_lie_apart = not picture_folder.is_relative_to(label_folder)

    def is_mask(image: Path) -> bool:
        if labels_lie_apart and image.is_relative_to(label_folder):
            return True
        return bool(LABEL_ENDING.search(image.stem) or LABEL_FOLDER.match(image.parent.name))

    pictures = []
    label_files = defaultdict(list)
    for file in sorted(filter(Path.is_file, visible)):
        is_image = file.suffix.lower() in PICTURE_EXTENSIONS
        if is_image and not is_mask(file):
            pictures.append(file)
        elif is_image or file.suffix.lower() in VECTOR_EXTENSIONS:
            label_files[LABEL_ENDING.sub("", file.stem)].append(file)
    return pictures, label_files


def _choose_nearest(picture: Path, candidates: list[Path]) -> Path:
    """Flights in separate folders reuse names. Outlines come before a mask that was made from them."""

    def rank(file: Path) -> tuple[int, bool]:
        shared_folders = sum(part in picture.parts for part in file.parts)
        return shared_folders, file.suffix.lower() in VECTOR_EXTENSIONS

    return max(candidates, key=rank)
