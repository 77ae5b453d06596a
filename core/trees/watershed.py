r"""The watershed transform of a landscape, and the merging of its basins.

The landscape is upright: a basin is the set of pixels that climb to one summit. Where two basins touch, the
highest way from one to the other is their pass.

             summit
               /\        summit
              /  \         /\
             /    \  pass /  \
            /      \_____/    \
    _______/          :        \_______
    ground :  basin 1 : basin 2 : ground
"""

from typing import NamedTuple

import cv2
import numpy as np


class Basins(NamedTuple):
    labels: np.ndarray  # For each pixel: the number of its basin, from 1, or 0 for the ground.
    summit_heights: np.ndarray  # For each of those numbers.


class Passes(NamedTuple):
    """One for each pair of basins that touch, the highest first."""

    pairs: np.ndarray  # Of shape (passes, 2).
    heights: np.ndarray


def find_basins(height: np.ndarray, mask: np.ndarray) -> Basins:
    """The watershed by steepest ascent: each pixel in `mask` goes to its highest neighbour until none is higher.

    Both arrays have the shape (rows, columns). `height` is above 0 in the mask and 0 outside it, and the mask
    does not reach the array's edge.
    """
    # On a block of orchard, this is 6 to 8 times as fast as skimage.segmentation.watershed.
    pixels = np.flatnonzero(mask)
    steps = _find_steps_uphill(height, pixels)

    # From here on, a pixel is known by its place in `pixels`.
    scratch = np.zeros(height.size, np.int32)
    scratch[pixels] = np.arange(len(pixels), dtype=np.int32)
    reached = _follow_to_ends(scratch.take(pixels + steps).astype(np.intp))

    summits = np.flatnonzero(steps == 0)
    summit_labels = np.zeros(len(pixels), np.int32)
    summit_labels[summits] = np.arange(len(summits)) + 1
    scratch[pixels] = summit_labels.take(reached)
    summit_heights = height.ravel()[pixels[summits]]
    return Basins(scratch.reshape(height.shape), np.r_[0, summit_heights])


def _find_steps_uphill(height: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """What to add to each of these flat indices to reach the highest pixel around it. That is 0 on a summit."""
    width = height.shape[1]
    steps = np.add.outer([-width, 0, width], [-1, 0, 1]).ravel()
    start, stop = width + 1, height.size - width - 1  # These pixels have all eight neighbours.
    highest = cv2.dilate(height, np.ones((3, 3))).ravel()[start:stop]

    choices = np.zeros(height.size, np.uint8)
    inner_choices = choices[start:stop]
    for choice, step in enumerate(steps):
        leads_up = height.ravel()[start + step : stop + step] == highest
        # The last match wins, so on level ground all pixels move one way and never in a circle.
        np.maximum(inner_choices, leads_up * np.uint8(choice), out=inner_choices)
    return steps.take(choices.take(pixels))


def _follow_to_ends(targets: np.ndarray) -> np.ndarray:
    """Where each path ends, if `targets` gives the next index on it. This is pointer jumping."""
    while True:
        further = targets.take(targets)
        if np.array_equal(further, targets):
            return targets
        targets = further.take(further)


def find_passes(labels: np.ndarray, height: np.ndarray) -> Passes:
    """A crossing is two pixels of different basins that share an edge, and is as high as the lower of them."""
    in_basin = labels > 0
    side_by_side = np.s_[:, :-1], np.s_[:, 1:]
    stacked = np.s_[:-1], np.s_[1:]
    found_pairs, found_heights = [], []
    for here, there in (side_by_side, stacked):
        is_crossing = (labels[here] != labels[there]) & in_basin[here] & in_basin[there]
        crossings = np.divmod(np.flatnonzero(is_crossing), is_crossing.shape[1])
        found_pairs.append(np.sort([labels[here][crossings], labels[there][crossings]], axis=0))
        found_heights.append(np.minimum(height[here][crossings], height[there][crossings]))
    pairs = np.concatenate(found_pairs, axis=1)
    heights = np.concatenate(found_heights)

    # With the highest crossings first, the first of each pair of basins is their pass.
    order = np.lexsort((*pairs, -heights))
    first, second = pairs[:, order]
    _, first_of_pair = np.unique(first.astype(np.int64) << 32 | second, return_index=True)
    passes = order[np.sort(first_of_pair)]
    return Passes(pairs[:, passes].T, heights[passes])


def merge_basins(summit_heights: np.ndarray, passes: Passes, deep_pass: float, low_summit: float) -> np.ndarray:
    """For each basin, the number of the highest basin in its group.

    This is merging by prominence, with a union-find. From the highest pass down, the groups on its two sides
    become one, unless the pass is deep and neither summit is low. A pass is deep up to the share `deep_pass` of
    the lower summit, and that summit is low below the share `low_summit` of the higher one.
    """
    heights = summit_heights.tolist()
    parents = list(range(len(heights)))

    def find_root(basin: int) -> int:
        while parents[basin] != basin:
            parents[basin] = parents[parents[basin]]
            basin = parents[basin]
        return basin

    for (first, second), pass_height in zip(passes.pairs.tolist(), passes.heights.tolist(), strict=True):
        lower, higher = find_root(first), find_root(second)
        if heights[lower] > heights[higher]:
            lower, higher = higher, lower
        is_shallow = pass_height > deep_pass * heights[lower]
        is_low = heights[lower] < low_summit * heights[higher]
        if is_shallow or is_low:
            parents[lower] = higher
    return np.array([find_root(basin) for basin in range(len(parents))], np.int32)
