"""Splitting canopy into single crowns.

Canopy is seen as a landscape that is highest deep inside a crown. Every pixel climbs to a summit.
Two summits are one tree unless the pass between them is well below both, which is a ratio, and so
holds for saplings and old trees alike.
"""

import math

import cv2
import numpy as np

from .spacing import enforce_spacing

DEEP_PASS = 0.9  # A pass below this share of the lower summit parts two trees.
BOUGH = 0.45  # A summit below this share of its neighbour is only a part of it.
BLUR_M = 0.2
# A network's cores are noisy, so they get more blur, which in turn makes every pass shallow.
CORE_BLUR_M, CORE_PASS, CORE_POWER = 0.58, 0.98, 0.7
USUAL_PIXEL = (0.11, 0.11)  # A network sees crowns of one size in pixels, whatever they are on the ground.
FAINTEST_CORE = 68  # Of 255. Leaves with no middle to them are rough grass or scrub.
GAP_M2 = 1.0  # Smaller holes are gaps in a crown, not ground between crowns.


def split_canopy(
    canopy: np.ndarray,
    core: np.ndarray | None = None,
    pixel_size: tuple[float, float] = USUAL_PIXEL,
    spacing: float = 0,
) -> np.ndarray:
    """A number for each crown, 0 elsewhere. `core`, in bytes, is a network's idea of the crowns' middles.

    `spacing` is the planting distance in pixels, if it is known.
    """
    if not canopy.any():
        return np.zeros(canopy.shape, np.int32)
    # A rim of ground lets every canopy pixel look at its neighbours without bounds checks.
    canopy = np.pad(canopy, 1)
    height = _landscape(canopy, None if core is None else np.pad(core, 1), pixel_size)
    basins, summits = _basins(height, np.flatnonzero(canopy))
    trees = _trees(summits, *_passes(basins, height), DEEP_PASS if core is None else CORE_PASS)
    crowns = trees.take(basins)[1:-1, 1:-1]
    return enforce_spacing(crowns, spacing) if spacing else crowns


def _landscape(canopy: np.ndarray, core: np.ndarray | None, pixel_size: tuple[float, float]) -> np.ndarray:
    across, down = pixel_size
    solid = canopy.copy()
    rings, nesting = cv2.findContours(canopy.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for ring, (*_, outer) in zip(rings, nesting[0], strict=True):
        # A hole's ring runs through the pixels around it.
        if outer >= 0 and (cv2.contourArea(ring) - cv2.arcLength(ring, True) / 2.3) * across * down < GAP_M2:
            cv2.fillPoly(solid.view(np.uint8), [ring], 1)
    if abs(across / down - 1) < 0.05:
        depth = cv2.distanceTransform(solid.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    else:
        from scipy import ndimage

        depth = ndimage.distance_transform_edt(solid, (down / across, 1)).astype(np.float32)
    if core is None:
        height, blur = np.sqrt(depth), BLUR_M
    else:
        # Powers are slow, so they come from tables.
        steps = np.arange(256, dtype=np.float32)
        deep = cv2.LUT(cv2.convertScaleAbs(depth, alpha=3), (steps / 3) ** (1 - CORE_POWER))
        height = deep * cv2.LUT(core, (steps + 8) ** CORE_POWER) * canopy
        blur = CORE_BLUR_M
    size = [2 * math.ceil(3 * blur / pixel) + 1 for pixel in pixel_size]
    height = cv2.GaussianBlur(height, size, blur / across, sigmaY=blur / down)
    height *= canopy
    return height


def _basins(height: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The summit that each pixel climbs to, numbered from 1, and the height of each number."""
    flat, width = height.ravel(), height.shape[1]
    highest = cv2.dilate(height, np.ones((3, 3))).ravel()
    offsets = np.add.outer([-width, 0, width], [-1, 0, 1]).ravel()
    way, start, stop = np.zeros(height.size, np.uint8), width + 1, height.size - width - 1
    # The last match wins, so on level ground all pixels move one way and never in a circle.
    for number, offset in enumerate(offsets):
        leads_up = flat[start + offset : stop + offset] == highest[start:stop]
        np.maximum(way[start:stop], leads_up * np.uint8(number), out=way[start:stop])
    step = offsets.take(way.take(pixels))
    basins = np.zeros(height.size, np.int32)
    basins[pixels] = np.arange(len(pixels), dtype=np.int32)
    goal = basins.take(pixels + step).astype(np.intp)
    while not np.array_equal(further := goal.take(goal), goal):
        goal = further.take(further)
    summits = np.flatnonzero(step == 0)
    numbers = np.zeros(len(pixels), np.int32)
    numbers[summits] = np.arange(len(summits)) + 1
    basins[pixels] = numbers.take(goal)
    return basins.reshape(height.shape), np.r_[0, flat[pixels[summits]]]


def _passes(basins: np.ndarray, height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of basins that touch and the highest crossing between them, highest first."""
    pairs, crossings, canopy = [], [], basins > 0
    for here, there in ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])):
        differ = (basins[here] != basins[there]) & canopy[here] & canopy[there]
        border = np.divmod(np.flatnonzero(differ), differ.shape[1])
        pairs.append(np.sort([basins[here][border], basins[there][border]], axis=0))
        crossings.append(np.minimum(height[here][border], height[there][border]))
    pair, crossing = np.concatenate(pairs, axis=1), np.concatenate(crossings)
    order = np.lexsort((*pair, -crossing))
    first = np.sort(np.unique(pair[0, order].astype(np.int64) << 32 | pair[1, order], return_index=True)[1])
    return pair[:, order[first]].T, crossing[order[first]]


def _trees(summits: np.ndarray, pairs: np.ndarray, crossings: np.ndarray, deep: float) -> np.ndarray:
    """The tree that each basin belongs to, numbered by its highest summit."""
    parent, heights = list(range(len(summits))), summits.tolist()

    def top(basin: int) -> int:
        while parent[basin] != basin:
            parent[basin] = parent[parent[basin]]
            basin = parent[basin]
        return basin

    for pair, crossing in zip(pairs.tolist(), crossings.tolist(), strict=True):
        lower, higher = sorted(map(top, pair), key=heights.__getitem__)
        if crossing > deep * heights[lower] or heights[lower] < BOUGH * heights[higher]:
            parent[lower] = higher
    return np.array([top(basin) for basin in range(len(parent))], np.int32)
