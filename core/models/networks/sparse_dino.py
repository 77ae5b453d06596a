"""DINOv2 on only the patches that hold plants, which are a small part of a field.

A transformer takes any set of patches, as long as each has its position. Without the soil, it loses little.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from ..describer import TRAITS, WINDOW
from .dino import ENCODER_PATCH, LAYERS, WIDTH, Dino
from .layers import standardize

DEPTH = 8  # Blocks. Later ones tell plants apart no better.
FEATURES = WIDTH * sum(layer <= DEPTH for layer in LAYERS)


class SparseDino(nn.Module):
    """From patches to their features, and from those by one linear layer to log odds of crop, and traits."""

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        dino = Dino(DEPTH)
        if pretrained:
            dino.load_published_weights()
        self.body = nn.ModuleDict({"frozen": dino})
        self.probe = nn.Linear(FEATURES, 1 + TRAITS)

    def encode(self, patches: Tensor, places: Tensor) -> Tensor:
        """`patches` are (count, 3, PATCH, PATCH), and `places` their flat indices in a square of WINDOW a side."""
        dino = self.body["frozen"]
        assert isinstance(dino, Dino)
        enlarged = interpolate(standardize(patches), (ENCODER_PATCH, ENCODER_PATCH), mode="bilinear")
        positions = dino.resize_positions([WINDOW, WINDOW]).flatten(2)[0].T[places]
        embedded = dino.embeddings.patch_embeddings.projection(enlarged).flatten(1) + positions
        return torch.cat(dino.transform(embedded[None]), dim=2)[0]

    def forward(self, patches: Tensor, places: Tensor) -> Tensor:
        return self.probe(self.encode(patches, places))
