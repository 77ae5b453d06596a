"""Drawing random, augmented training tiles from patches."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from ...core.models.card import Card
from ...core.models.channels import RGB
from ..augment import add_noise, crop_affine, jitter_colours, jitter_exposure, simulate_lens
from ..crowns import make_crown_targets
from ..fit import Example
from ..synthetic.paint import log_uniform
from .patch import Patch

MAX_ANCHORS = 2000  # Pixels that are kept as places for tiles, for each class of each patch.
MAX_SHIFT = 0.25  # From the anchor to the tile's centre, as a share of the tile.
MAX_ZOOM = 1.25  # In and out.
CROP_REACH = 0.8  # From a tile's centre, in tiles. A turned tile reaches 0.71, and it may be stretched a little.
MAX_BLUR_PIXELS = 1.0
RECOLOURED_SHARE = 0.3  # Of RGB tiles.
FULLY_VALID = 0.99  # Resampling mixes pixels at the mosaic's edge with empty ones. Those are blanked in the input.
# Empty pixels are taught as background, with this weight. Otherwise they may be taken for dark plants, which then
# seep over a mosaic's edge.
EMPTY_WEIGHT = 0.1


class TileSampler:
    """Class-balanced sampling: tiles lie around each class equally often, so a rare one is in most batches."""

    def __init__(self, patches: Sequence[Patch], card: Card) -> None:
        self.patches = patches
        self.card = card
        class_count = len(card.classes)
        counts = np.array([patch.count_pixels(class_count) for patch in patches]).T  # (classes, patches)
        self.present_classes = np.flatnonzero(counts.any(axis=1))
        self.patch_chances = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        self.anchors = [[_find_anchors(patch, number) for patch in patches] for number in range(class_count)]
        self.extra_targets = [_make_extra_targets(patch) for patch in patches]

    def __call__(self, rng: Generator) -> Example:
        number = rng.choice(self.present_classes)
        index = rng.choice(len(self.patches), p=self.patch_chances[number])
        zoom = log_uniform(rng, 1 / MAX_ZOOM, MAX_ZOOM)
        anchor = rng.choice(self.anchors[number][index])
        centre = anchor + rng.uniform(-MAX_SHIFT, MAX_SHIFT, 2) * self.card.tile / zoom
        tile = self._cut_tile(rng, index, centre, zoom)

        band_count = len(self.card.bands)
        image = tile[..., :band_count]
        valid, weights, *targets = np.moveaxis(tile[..., band_count:], 2, 0)
        inputs = self.card.make_input_from_image(self._change_camera(rng, image), valid > FULLY_VALID)

        has_data = valid > 0.5
        targets = [target * has_data for target in targets]
        background = 1 - np.sum(targets[: len(self.card.classes) - 1], axis=0)
        return Example(inputs, np.stack([background, *targets]), np.where(has_data, weights, EMPTY_WEIGHT))

    def _cut_tile(self, rng: Generator, index: int, centre: np.ndarray, zoom: float) -> np.ndarray:
        """A turned and zoomed square around a column and row of a patch, with all its planes resampled alike.

        The last axis holds the bands, the valid mask, the weights, each class but the background, and any core.
        """
        patch = self.patches[index]
        reach = self.card.tile * MAX_ZOOM * CROP_REACH
        left, top = np.maximum(centre - reach, 0).astype(int)
        side = int(2 * reach)
        crop = np.s_[top : top + side, left : left + side]

        one_hot = patch.classes[crop][..., None] == np.arange(1, len(self.card.classes))
        extras = [target[crop] for target in self.extra_targets[index]]
        planes = np.dstack([patch.image[crop], patch.valid[crop], patch.weights[crop], one_hot, *extras])
        centre_in_crop = centre - (left, top)
        return crop_affine(
            rng, planes.astype(np.float32), self.card.tile, zoom, centre_in_crop, cv2.BORDER_CONSTANT
        )

    def _change_camera(self, rng: Generator, image: np.ndarray) -> np.ndarray:
        """The photometric augmentations: colour, light, sharpness and noise."""
        if self.card.bands == RGB and rng.random() < RECOLOURED_SHARE:
            image = jitter_colours(rng, image)
        image = jitter_exposure(rng, image)
        image = simulate_lens(rng, image, MAX_BLUR_PIXELS)
        return add_noise(rng, image)


def _find_anchors(patch: Patch, number: int) -> np.ndarray:
    """(anchors, 2): the columns and rows of a regular sample of a class's pixels."""
    pixels = np.flatnonzero(patch.labelled & (patch.classes == number))
    stride = len(pixels) // MAX_ANCHORS + 1
    rows, columns = np.unravel_index(pixels[::stride], patch.classes.shape)
    return np.column_stack([columns, rows])


def _make_extra_targets(patch: Patch) -> list[np.ndarray]:
    """The map of the crowns' cores for a tree model, and nothing for any other."""
    if patch.crowns is None:
        return []
    core = make_crown_targets(patch.crowns)[..., 1]
    return [core.astype(np.float16)]
