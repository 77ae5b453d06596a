"""DINOv2 on only the patches that hold plants, which are a small part of a field.

A transformer takes any set of patches, as long as each has its position. Without the soil, it loses little.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from ..describer import TRAITS, WINDOW
from .dino import ENCODER_PATCH, WIDTH, Dino
from .layers import standardize

LAYERS = (4, 8)  # The blocks whose features are read, counted from 1. Later ones tell plants apart no better.
FEATURES = WIDTH * len(LAYERS)


class SparseDino(nn.Module):
    """From patches to their features, and from those by one linear layer to log odds of crop, and traits."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.ModuleDict({"frozen": Dino(depth=max(LAYERS))})
        self.probe = nn.Linear(FEATURES, 1 + TRAITS)

    def encode(self, patches: Tensor, places: Tensor) -> Tensor:
        """`patches` are (count, 3, PATCH, PATCH), and `places` their flat indices in a square of WINDOW a side."""
        dino = self.body["frozen"]
        assert isinstance(dino, Dino)
        embeddings = dino.embeddings
        enlarged = interpolate(standardize(patches), (ENCODER_PATCH, ENCODER_PATCH), mode="bilinear")
        positions = dino.resize_positions([WINDOW, WINDOW]).flatten(2)[0].T[places]
        embedded = embeddings.patch_embeddings.projection(enlarged).flatten(1) + positions
        class_token = embeddings.cls_token + embeddings.position_embeddings[:, :1]
        tokens = torch.cat([class_token, embedded[None]], dim=1)

        features = []
        for depth, block in enumerate(dino.encoder.layer, start=1):
            tokens = block(tokens)
            if depth in LAYERS:
                features.append(dino.layernorm(tokens[0, 1:]))
        return torch.cat(features, dim=1)

    def forward(self, patches: Tensor, places: Tensor) -> Tensor:
        return self.probe(self.encode(patches, places))
