"""Training a head on a frozen encoder, from cached features: each tile is encoded once, and serves many steps."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from ..core.models.networks.dino import PATCH
from ..core.models.networks.segmenter import Segmenter
from .fit import Example, mixed_precision

CROP_PATCHES = 20  # The side of a training crop, in the encoder's patches of PATCH pixels.


@torch.no_grad()
def encode_example(network: Segmenter, example: Example) -> Example:
    """The example with the encoder's features as its inputs, all in float16 to save memory.

    The features are channels x rows x columns of patches. Targets and weights keep their pixels.
    """
    device = next(network.parameters()).device
    batch = torch.from_numpy(example.inputs)[None].to(device)
    with mixed_precision(device):
        features = network.encode(batch)[0]
    return Example(
        inputs=features.half().cpu().numpy(),
        targets=example.targets.astype(np.float16),
        weights=example.weights.astype(np.float16),
    )


def draw_encoded_crop(pool: Sequence[Example], rng: Generator) -> Example:
    """A random square of whole patches from one of these encoded tiles, with the labels of the same pixels."""
    features, targets, weights = pool[int(rng.integers(len(pool)))]
    tile_patches = features.shape[1]
    side = min(CROP_PATCHES, tile_patches)
    top, left = rng.integers(tile_patches - side + 1, size=2)
    bottom, right = top + side, left + side
    patches = np.s_[..., top:bottom, left:right]
    pixels = np.s_[..., top * PATCH : bottom * PATCH, left * PATCH : right * PATCH]
    return Example(features[patches], targets[pixels], weights[pixels])


class FeatureCachingNetwork(nn.Module):
    """The whole network with a feature cache, for validation tiles, which come again after every round."""

    def __init__(self, network: Segmenter) -> None:
        super().__init__()
        self.network = network
        self._features: dict[bytes, Tensor] = {}  # By the hash of the tile.

    def forward(self, tile: Tensor) -> Tensor:
        key = hashlib.sha256(tile.cpu().numpy().tobytes()).digest()
        if key not in self._features:
            self._features[key] = self.network.encode(tile)
        logits = self.network.trainable(self._features[key].to(tile.device))
        return self.network.correct_outlines(logits, tile)
