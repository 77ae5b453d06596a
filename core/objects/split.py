"""Splitting canopy into single crowns.

Canopy is seen as a landscape that is highest deep inside a crown. Every pixel climbs to a summit.
Two summits are one tree unless the pass between them is well below both, which is a ratio, and so
holds for saplings and old trees alike.
"""

import cv2
import numpy as np
from scipy import ndimage

from .spacing import spaced

DEEP_PASS = 0.9  # A pass below this share of the lower summit parts two trees.
BOUGH = 0.5  # A summit below this share of its neighbour is only a part of it.
BLUR_M = 0.2
# A network's cores are noisy, so they get more blur, which in turn makes every pass shallow.
CORE_BLUR_M, CORE_PASS, CORE_POWER = 0.58, 0.98, 0.6
USUAL_PIXEL = (0.11, 0.11)  # A network sees crowns of one size in pixels, whatever they are on the ground.
FAINTEST_CORE = 68  # Of 255. Leaves with no middle to them are rough grass or scrub.
GAP_M2 = 1.0  # Smaller holes are gaps in a crown, not ground between crowns.


def split(
    canopy: np.ndarray,
    core: np.ndarray | None = None,
    pixel_size: tuple[float, float] = USUAL_PIXEL,
    spacing: float = 0,
) -> np.ndarray:
    """A number for each crown, 0 elsewhere. `core`, in bytes, is a network's idea of the crowns' middles.

    `spacing` is the planting distance in pixels, if it is known.
    """
    # A rim of ground lets every canopy pixel look at its neighbours without bounds checks.
    canopy = np.pad(canopy, 1)
    height = _landscape(canopy, None if core is None else np.pad(core, 1), pixel_size)
    basins, summits = _basins(height, np.flatnonzero(canopy))
    trees = _trees(summits, *_passes(basins, height), DEEP_PASS if core is None else CORE_PASS)
    crowns = trees[basins[1:-1, 1:-1]]
    return spaced(crowns, spacing) if spacing else crowns


def _landscape(canopy: np.ndarray, core: np.ndarray | None, pixel_size: tuple[float, float]) -> np.ndarray:
    across, down = pixel_size
    _, holes, stats, _ = cv2.connectedComponentsWithStats((~canopy).view(np.uint8), connectivity=4)
    solid = canopy | (stats[:, cv2.CC_STAT_AREA] * across * down < GAP_M2)[np.asarray(holes, np.int32)]
    solid[0] = False
    if abs(across / down - 1) < 0.05:
        depth = cv2.distanceTransform(solid.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    else:
        depth = ndimage.distance_transform_edt(solid, (down / across, 1)).astype(np.float32)
    height, blur = np.sqrt(depth), BLUR_M
    if core is not None:
        height, blur = np.zeros_like(depth), CORE_BLUR_M
        height[canopy] = depth[canopy] ** (1 - CORE_POWER) * (core[canopy] + np.float32(8)) ** CORE_POWER
    return cv2.GaussianBlur(height, (0, 0), blur / across, sigmaY=blur / down) * canopy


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
    step = offsets[way[pixels]]
    basins = np.zeros(height.size, np.int32)
    basins[pixels] = np.arange(len(pixels))
    goal = basins[pixels + step]
    while not np.array_equal(further := goal[goal], goal):
        goal = further
    basins[pixels] = np.cumsum(step == 0, dtype=np.int32)[goal]
    return basins.reshape(height.shape), np.r_[0, flat[pixels[step == 0]]]


def _passes(basins: np.ndarray, height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of basins that touch and the highest crossing between them, highest first."""
    pairs, crossings = [], []
    for here, there in ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])):
        border = ((basins[here] != basins[there]) & (basins[here] > 0) & (basins[there] > 0)).nonzero()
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
