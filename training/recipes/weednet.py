"""weedNet's training frames, and collages of them that hold both crop and weed.

Each frame holds crop or weed, never both, so a network could tell them apart by the frame alone. Plants are
therefore cut out and laid over other frames: copy-paste augmentation (Ghiasi et al. 2021).
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rasterio
from numpy.random import Generator

from ...core.io.legend import UNLABELLED
from ...core.models.channels import compute_index
from ..augment import crop_affine
from ..synthetic.field import LEAF_COLOURS
from ..synthetic.paint import blend, blur, log_uniform, make_noise, soft_step
from ..synthetic.plants import CROP, SOIL, WEED
from ..synthetic.soil import BROWN_SOIL

# A frame is rows x columns x 4. Each band is a multiple of its value on soil, so that any two frames can be mixed.
NIR_PLANE, RED_PLANE, PLANT_PLANE, KNOWN_PLANE = range(4)
type Frames = dict[int, list[np.ndarray]]  # By the class of their plants, CROP or WEED.

SMALLEST_CROP = 60  # Pixels of area.
PLANT_NDVI = 0.23  # Where the crop frames' labels end.
LEAF_RATIO = 3.1  # NIR over red on a leaf, as a multiple of that on soil.
RAW_NIR_GAIN = 0.8  # NIR over red on soil, in the camera's raw counts.
WEED_DIMMING = np.array([1, 0.6], np.float32)  # Of NIR and red, in proportion.
ONE_HOT = np.eye(3, dtype=np.float32)  # A row of class probabilities for each class.

# The frames of a collage from the bottom up, and the probability of each stack. Either kind is laid on either, so
# that a cut edge says nothing about the class.
STACK_ODDS = {
    (CROP,): 0.08,
    (WEED,): 0.04,
    (WEED, CROP): 0.3,
    (WEED, CROP, CROP): 0.2,
    (CROP, WEED, CROP): 0.3,
    (CROP, CROP, WEED): 0.08,
}


class NirTile(NamedTuple):
    bands: np.ndarray  # Rows x columns x NIR and red.
    classes: np.ndarray  # Rows x columns x the probabilities of soil, crop and weed.
    known: np.ndarray  # 1 where the classes hold.


def read_frames(folder: Path) -> Frames:
    """Read each NAME.tif with its NAME.labels.tif, and leave out what those labels get wrong."""
    frames: Frames = {CROP: [], WEED: []}
    for path in sorted(folder.glob("*.labels.tif")):
        with (
            rasterio.open(path) as labels,
            rasterio.open(path.with_stem(path.stem.removesuffix(".labels"))) as image,
        ):
            classes = labels.read(1)
            bands = image.read(out_dtype="float32")
        on_soil = np.median(bands[:, classes == SOIL], axis=1)
        nir, red = bands / on_soil[:, None, None]
        plants = np.isin(classes, (CROP, WEED))
        kind = int(np.median(classes[plants]))

        # Grass on the margins is labelled as soil.
        looks_alive = (nir > 2 * red) & (nir > 1)
        grass = blur(~plants & looks_alive, sigma=5) > 0.4
        far_from_grass = blur(grass, sigma=4) < 0.1
        known = (classes != UNLABELLED) & (plants | far_from_grass)
        if kind == CROP:
            # Specks between the rows are labelled as crop, but are seedling weeds.
            specks = _find_specks(plants)
            plants &= ~specks
            known &= blur(specks, sigma=1.5) < 0.05
        frames[kind].append(np.dstack([nir, red, plants, known]))
    return frames


def draw_collage(rng: Generator, frames: Frames, size: int) -> NirTile:
    """A part of one frame, under the plants of up to two others."""
    zoom = log_uniform(rng, 0.4, 0.8) if rng.random() < 0.25 else rng.uniform(0.8, 1.2)
    stacks = list(STACK_ODDS)
    base_kind, *pasted_kinds = stacks[rng.choice(len(stacks), p=list(STACK_ODDS.values()))]

    base = _cut_frame(rng, frames, base_kind, size, zoom)
    bands = base[..., :2]
    if base_kind == WEED:  # Low weeds are dimmer than the crop that stands over them.
        weeds = blur(base[..., PLANT_PLANE], sigma=1)
        bands = bands * (1 - weeds[..., None] * WEED_DIMMING * rng.uniform(0, 0.3))
    classes = blend(ONE_HOT[SOIL], ONE_HOT[base_kind], base[..., PLANT_PLANE])
    collage = NirTile(bands, classes, base[..., KNOWN_PLANE])
    for kind in pasted_kinds:
        collage = _paste_plants(rng, collage, _cut_frame(rng, frames, kind, size, zoom), kind, zoom)
    return collage


def draw_coloured_collage(rng: Generator, frames: Frames, size: int) -> np.ndarray:
    """A collage as the planes of a `FieldPicture`, with made-up colours. It lends its shapes to the RGB models."""
    bands, classes, known = draw_collage(rng, frames, size)
    raw = bands * np.array([RAW_NIR_GAIN, 1], np.float32)
    plants = redraw_outlines(raw, classes, RAW_NIR_GAIN, contrast=1)[..., CROP:]
    nir, red = np.moveaxis(raw, 2, 0)
    soil = red[..., None] * BROWN_SOIL.draw(rng)
    leaves = nir[..., None] * LEAF_COLOURS.draw(rng)
    leafiness = soft_step((compute_index("ndvi", {"nir": nir, "red": red}) - PLANT_NDVI) / 0.15)
    return np.dstack([blend(soil, leaves, leafiness), plants, known])


def redraw_outlines(bands: np.ndarray, classes: np.ndarray, nir_gain: float, contrast: float) -> np.ndarray:
    """The class probabilities, with one rule for where a plant ends.

    weedNet's labels were cut from NDVI frame by frame, far more loosely for weed than for crop. `bands` are those
    of a collage after they were raised to the power `contrast`, and NIR was multiplied by `nir_gain`.
    """
    soil_ndvi = _convert_ratio_to_ndvi(nir_gain)
    leaf_ndvi = _convert_ratio_to_ndvi(nir_gain * LEAF_RATIO**contrast)
    span = leaf_ndvi - soil_ndvi
    threshold = np.clip(PLANT_NDVI, soil_ndvi + 0.35 * span, soil_ndvi + 0.72 * span)
    ndvi = blur(compute_index("ndvi", {"nir": bands[..., NIR_PLANE], "red": bands[..., RED_PLANE]}), sigma=0.8)
    is_plant = soft_step((ndvi - threshold) / 0.02)

    # A plant pixel is crop or weed as the labels beside it are, and soil if there are none.
    nearby = blur(classes[..., CROP:], sigma=1.0)
    nearby_cover = nearby.sum(axis=2, keepdims=True)
    shares = nearby / np.maximum(nearby_cover, 1e-3)
    plants = shares * is_plant[..., None] * (nearby_cover > 0.1)
    return np.dstack([1 - plants.sum(axis=2), plants]).astype(np.float32)


def _convert_ratio_to_ndvi(nir_over_red: float) -> float:
    return np.tanh(np.log(nir_over_red) / 2)  # This equals (ratio - 1) / (ratio + 1).


def _find_specks(plants: np.ndarray) -> np.ndarray:
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(plants.view(np.uint8))
    is_small = statistics[:, cv2.CC_STAT_AREA] < SMALLEST_CROP
    return plants & is_small[np.asarray(patches, np.int32)]


def _cut_frame(rng: Generator, frames: Frames, kind: int, size: int, zoom: float) -> np.ndarray:
    """A part of one frame, magnified further to stand for another stage of growth."""
    growth = log_uniform(rng, 0.8, 1.5 if kind == CROP else 1.7)
    frame = frames[kind][rng.integers(len(frames[kind]))]
    return crop_affine(rng, frame, size, zoom * growth)


def _paste_plants(rng: Generator, below: NirTile, frame: np.ndarray, kind: int, zoom: float) -> NirTile:
    """Lay the plants of a frame on a collage, with a drop shadow and a tint of their own."""
    plants = frame[..., PLANT_PLANE]
    if kind == WEED:
        patches = make_noise(rng, len(frame), grain=70 * zoom, octaves=4) > rng.uniform(-0.7, 0.9)
        cover = plants * patches
        casting_shade = cover
    else:
        # Only the lit leaves hide the weeds. Between them, the weeds show in the plant's shade.
        nir = blur(frame[..., NIR_PLANE], sigma=1.2)
        lit = soft_step((nir - rng.uniform(0.8, 1.2)) / 0.05)
        cover = plants * np.maximum(blur(lit, sigma=1), 1 - below.classes[..., WEED])
        casting_shade = plants

    shadow_offset = rng.integers(-5, 6, size=2)  # Rows and columns.
    shade = np.roll(blur(casting_shade, sigma=3), shadow_offset, axis=(0, 1))
    shade *= rng.uniform(0, 0.55)
    shaded = below.bands * (1 - shade[..., None])

    brightness = rng.lognormal(0, 0.08)
    tint = (brightness * rng.lognormal(0, 0.05, size=2)).astype(np.float32)
    if kind == WEED:
        tint *= 1 - WEED_DIMMING * rng.uniform(0, 0.3)
    return NirTile(
        bands=blend(shaded, frame[..., :2] * tint, opacity=blur(cover, sigma=0.7)),
        classes=blend(below.classes, ONE_HOT[kind], opacity=cover),
        known=np.maximum(below.known, cover),
    )
