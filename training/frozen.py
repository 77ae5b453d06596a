"""Training a head on a frozen encoder. Each tile is encoded once, and then serves many steps."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from ..core.models.networks import Logits
from ..core.models.networks.dino import PATCH
from .fit import Example, mixed_precision

CROP = 20  # Patches a side.


@torch.no_grad()
def encoded(network: Logits, example: Example) -> Example:
    device = next(network.parameters()).device
    with mixed_precision(device):
        features = network.encoded(torch.from_numpy(example.inputs)[None].to(device))[0]
    return Example(features.half().cpu().numpy(), *(part.astype(np.float16) for part in example[1:]))


def crops(pool: Sequence[Example], rng: Generator) -> Example:
    """A part of one of these encoded tiles."""
    features, targets, weights = pool[int(rng.integers(len(pool)))]
    side = min(CROP, features.shape[1])
    y, x = rng.integers(features.shape[1] - side + 1, size=2)
    patches, pixels = (np.s_[..., y * k : (y + side) * k, x * k : (x + side) * k] for k in (1, PATCH))
    return Example(features[patches], targets[pixels], weights[pixels])


class Remembering(nn.Module):
    """The whole network, for tiles that come again and again."""

    def __init__(self, network: Logits) -> None:
        super().__init__()
        self.network = network
        self.seen: dict[bytes, Tensor] = {}

    def forward(self, tile: Tensor) -> Tensor:
        key = hashlib.sha256(tile.cpu().numpy().tobytes()).digest()
        if key not in self.seen:
            self.seen[key] = self.network.encoded(tile)
        return self.network.corrected(self.network.learner(self.seen[key].to(tile.device)), tile)
