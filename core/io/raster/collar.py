"""The collar: the plain colour that fills a mosaic around the imagery, often with no NoData value to say so.

Its colour is found once, from the file's corners. Its pixels are then found in each window that is read.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from rasterio.io import DatasetReader

from .sampling import sample_patches
from .window import Window, full_window

# White in reflectance, and in 8, 12, 15 and 16 bits. A file of any type may have been converted from any of them.
WHITES = (1.0, 255.0, 4095.0, 32767.0, 65535.0)
MAX_NEGATIVE_NODATA = -999  # A plain corner at or below this, such as -10000, has an unstated NoData value.
CORNER_PIXELS = 4  # The side of the square that is looked at in each corner.
MIN_COLLAR_PIXELS = 5  # A patch of the collar's colour is imagery, unless a square of this side fits in it.
JPEG_NOISE = 6  # How far lossy compression moves a plain colour, in levels out of 255.
FRINGE_PIXELS = 5  # How far it stains the imagery beside a collar.


def jpeg_noise(dataset: DatasetReader) -> int:
    """JPEG_NOISE for a file with lossy compression, and 0 for any other."""
    encoding = str(dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")) + dataset.driver
    is_lossy = "JPEG" in encoding or "WEBP" in encoding
    return JPEG_NOISE if is_lossy and dataset.dtypes[0] == "uint8" else 0


def find_collar_levels(dataset: DatasetReader, bands: list[int]) -> tuple[float, ...]:
    """The values that mean empty ground when all bands have them.

    Black always does. So do white and a large negative number, if one fills a corner.
    """
    levels = {0.0}
    noise = jpeg_noise(dataset)
    for corner in _read_corners(dataset, bands):
        for white in WHITES:
            tolerance = noise if white == 255 else 0
            if (np.abs(corner - white) <= tolerance).all():
                levels.add(white)
        is_plain = corner.min() == corner.max()
        if is_plain and -np.inf < corner.max() <= MAX_NEGATIVE_NODATA:
            levels.add(float(corner.max()))
    return tuple(sorted(levels))


def find_collar_colour(dataset: DatasetReader, bands: list[int], levels: tuple[float, ...]) -> dict[int, float]:
    """The colour of a collar that has none of the known `levels`, by band number. Empty if there is none.

    It must fill two corners exactly, be a grey or a pure colour such as magenta, and lie around real texture.
    """
    corners = _read_corners(dataset, bands)
    plain_colours = [tuple(corner[:, 0, 0]) for corner in corners if not np.ptp(corner, axis=(1, 2)).any()]
    repeated_colours = [colour for colour in plain_colours if plain_colours.count(colour) > 1]
    if not repeated_colours or len(bands) < 2:
        return {}

    colour = repeated_colours[0]
    is_grey = len(set(colour)) == 1
    is_new_grey = is_grey and colour[0] not in levels and colour[0].is_integer()
    is_pure = not is_grey and set(colour) <= {0, *WHITES}
    if (is_new_grey or is_pure) and _has_texture(dataset, bands, colour):
        return dict(zip(bands, colour, strict=True))
    return {}


def _read_corners(dataset: DatasetReader, bands: list[int]) -> list[np.ndarray]:
    """Four arrays of (bands, rows, columns)."""
    whole = full_window(dataset)
    points = [Window(x, y, x, y) for x in (0, whole.right) for y in (0, whole.bottom)]
    corners = [point.grow(CORNER_PIXELS).clip(whole) for point in points]
    return [dataset.read(bands, window=corner.as_rasterio).astype(float) for corner in corners]


def _has_texture(dataset: DatasetReader, bands: list[int], collar_colour: Sequence[float]) -> bool:
    """Whether most pixels of other colours differ from their left neighbour, as in a photograph."""
    others = 0
    flat_others = 0
    for patch in next(sample_patches(dataset)):
        values = dataset.read(bands, window=patch.as_rasterio)
        pixels, left_neighbours = values[..., 1:], values[..., :-1]
        is_other = (pixels != np.reshape(collar_colour, (-1, 1, 1))).any(axis=0)
        is_flat = (pixels == left_neighbours).all(axis=0)
        others += int(is_other.sum())
        flat_others += int((is_other & is_flat).sum())
    return flat_others < others / 2


def collar_context(noise: int) -> int:
    """How many pixels `mask_collar` must see around a window, to give there what it would on the whole file."""
    opening_reach = MIN_COLLAR_PIXELS - 1
    return opening_reach + FRINGE_PIXELS if noise else opening_reach


def mask_collar(values: np.ndarray, valid: np.ndarray, colour: Sequence[int], noise: int) -> np.ndarray | None:
    """The pixels of a collar among the `valid` ones, or None if no pixel has its colour.

    `values` is (bands, rows, columns), and `colour` has a level for each band. A morphological opening drops the
    specks that have that colour by chance. In a file with `noise`, the stained fringe counts as collar too.
    """
    has_colour = _is_near(values[0], colour[0], noise) & valid
    if not has_colour.any():  # One band rules out most imagery.
        return None
    for band, level in zip(values[1:], colour[1:], strict=True):
        has_colour &= _is_near(band, level, noise)
    if not has_colour.any():
        return None

    collar = cv2.morphologyEx(has_colour.view(np.uint8), cv2.MORPH_OPEN, _square(MIN_COLLAR_PIXELS))
    if noise:
        collar = cv2.dilate(collar, _square(2 * FRINGE_PIXELS + 1))
    return collar.view(bool)


def _is_near(band: np.ndarray, level: int, noise: int) -> np.ndarray:
    if not noise:
        return band == level
    return (band >= level - noise) & (band <= level + noise)


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)
