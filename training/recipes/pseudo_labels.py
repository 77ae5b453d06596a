"""Pseudo-labels for real tiles, from a few marked spots.

A linear probe, which is a logistic regression on DINOv2's features, learns from the patches that lie on a spot.
It then labels every patch of every tile as open ground, foliage or hedgerow.
"""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from ...core.models.networks.dino import LAYERS, PATCH, WIDTH
from ...core.models.networks.segmenter import Segmenter
from ..crowns import stack_tree_targets
from ..fit import UNKNOWN, Example
from ..synthetic.orchard_tiles import FOLIAGE_PLANE, OPEN_PLANE
from ..synthetic.paint import blur
from .feature_cache import load_or_encode
from .pictures import SPOT_KINDS, cut_spotted_tiles

DEEP_CHANNELS = slice(WIDTH, WIDTH * len(LAYERS))  # The features of all the encoder's layers but the first.
PATCH_CENTRES = slice(PATCH // 2, None, PATCH)
ON_SPOT = 0.9  # Resampling softens the edge of a spot. A pixel with more than this lies on it.
PROBE_STEPS = 300

SURE_OPEN, SURE_FOLIAGE = 0.8, 0.7  # The probabilities above which the probe is believed.
SHADOW_PERCENTILE = 45  # Of the brightness of a tile's foliage. Anything darker may be shadow on the ground.
PSEUDO_LABEL_WEIGHT = 0.5  # In the loss, against 1 for an exact label.


def label_real_tiles(network: Segmenter, data: Path, work: Path, size: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Pseudo-labelled tiles, and the features of each, as channels x rows x columns of patches.

    The tiles are tiles x rows x columns x planes: red, green, blue, and the probability of each of SPOT_KINDS.
    """
    tiles = np.stack(list(cut_spotted_tiles(data, size)))
    no_labels = np.zeros(0)
    inputs = (Example(np.moveaxis(tile[..., :3], 2, 0).copy(), no_labels, no_labels) for tile in tiles)
    features = [example.inputs for example in load_or_encode(network, inputs, work / "real.npz")]

    label_planes = tiles[..., 3:]  # They hold the spots until the probe's probabilities replace them.
    probe = _fit_probe(features, spots=label_planes)
    for planes, tile_features in zip(label_planes, features, strict=True):
        planes[:] = cv2.resize(_apply_probe(probe, tile_features), (size, size))
    return tiles, features


def make_confident_example(features: np.ndarray, tile: np.ndarray) -> Example:
    """An encoded example with hard labels. The probe is coarse, so they hold only well inside its regions."""
    is_ground = _shrink_mask(tile[..., OPEN_PLANE] > SURE_OPEN)
    is_canopy = _shrink_mask(tile[..., FOLIAGE_PLANE] > SURE_FOLIAGE)
    if is_canopy.any():
        brightness = blur(tile[..., :3].mean(axis=2), sigma=2)
        is_canopy &= brightness > np.percentile(brightness[is_canopy], SHADOW_PERCENTILE)
    canopy = is_canopy.astype(np.float16)
    core = canopy * UNKNOWN  # Nothing says where one crown ends and the next begins.
    weights = PSEUDO_LABEL_WEIGHT * (is_ground | is_canopy)
    return Example(features, stack_tree_targets(canopy, core), weights.astype(np.float16))


def _shrink_mask(mask: np.ndarray) -> np.ndarray:
    """Take about 4 pixels off every edge."""
    return blur(mask, sigma=3) > 0.9


def _fit_probe(features: list[np.ndarray], spots: np.ndarray) -> nn.Linear:
    """Learn the kind of each patch whose centre lies on a spot. `spots` is tiles x rows x columns x kinds."""
    one_hot = spots[:, PATCH_CENTRES, PATCH_CENTRES]
    on_spot = one_hot.max(axis=3) > ON_SPOT
    by_tile = [tile[DEEP_CHANNELS][:, marked].T for tile, marked in zip(features, on_spot, strict=True)]
    inputs = torch.tensor(np.concatenate(by_tile)).float()  # Patches x channels.
    kinds = torch.tensor(one_hot[on_spot].argmax(axis=1))

    probe = nn.Linear(inputs.shape[1], len(SPOT_KINDS))
    optimizer = torch.optim.Adam(probe.parameters(), lr=1e-3, weight_decay=0.3)
    for _ in range(PROBE_STEPS):
        optimizer.zero_grad()
        cross_entropy(probe(inputs), kinds).backward()
        optimizer.step()
    return probe


@torch.no_grad()
def _apply_probe(probe: nn.Linear, features: np.ndarray) -> np.ndarray:
    """The probability of each kind, last, for each patch of one tile."""
    channels_last = torch.tensor(features[DEEP_CHANNELS]).float().permute(1, 2, 0)
    return probe(channels_last).softmax(dim=2).numpy()
