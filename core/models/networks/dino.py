"""A small head on a frozen DINOv2 (Oquab et al. 2023).

A network that is trained whole on generated orchards learns their texture. A head on these features
learns what a crown is, and so carries over to real ones.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, interpolate, pixel_shuffle, pixel_unshuffle, scaled_dot_product_attention

from .layers import conv, resized

WIDTH, HEADS = 384, 6
LAYERS = (4, 8, 12)  # Those that the head reads.
PATCH = 8  # Pixels of ours to each 14 px patch of the encoder's.
TRAINED_PATCHES = 37


def _named(**parts: nn.Module | nn.Parameter) -> Any:
    """Nesting only to give weights the names that they have in the published file."""
    holder = nn.Module()
    for name, part in parts.items():
        setattr(holder, name, part)
    return holder


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(WIDTH, 1e-6) for _ in range(2))
        query, key, value, dense = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.attention = _named(attention=_named(query=query, key=key, value=value), output=_named(dense=dense))
        self.mlp = _named(fc1=nn.Linear(WIDTH, 4 * WIDTH), fc2=nn.Linear(4 * WIDTH, WIDTH))
        self.layer_scale1, self.layer_scale2 = (_named(lambda1=nn.Parameter(torch.ones(WIDTH))) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm1(x)
        heads = (
            part(normed).unflatten(2, (HEADS, -1)).transpose(1, 2) for part in self.attention.attention.children()
        )
        attended = scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        x = x + self.layer_scale1.lambda1 * self.attention.output.dense(attended)
        return x + self.layer_scale2.lambda1 * self.mlp.fc2(gelu(self.mlp.fc1(self.norm2(x))))


class Dino(nn.Module):
    """For each patch, the features of `LAYERS` and then its own pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.embeddings = _named(
            cls_token=nn.Parameter(torch.zeros(1, 1, WIDTH)),
            position_embeddings=nn.Parameter(torch.zeros(1, 1 + TRAINED_PATCHES**2, WIDTH)),
            patch_embeddings=_named(projection=nn.Conv2d(3, WIDTH, 14, 14)),
        )
        self.encoder = _named(layer=nn.ModuleList(Block() for _ in range(max(LAYERS))))
        self.layernorm = nn.LayerNorm(WIDTH, 1e-6)
        self.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        grid, places = [side // PATCH for side in x.shape[2:]], self.embeddings.position_embeddings
        patches = self.embeddings.patch_embeddings.projection(
            interpolate(x, [14 * n for n in grid], mode="bilinear")
        )
        # Bicubic resizing as two products, since OpenVINO takes seconds to fold the operator itself.
        eye = torch.eye(TRAINED_PATCHES, device=x.device)[None, None]
        down, across = (interpolate(eye, (side, TRAINED_PATCHES), mode="bicubic")[0, 0] for side in grid)
        patches = patches + down @ places[:, 1:].mT.unflatten(2, (TRAINED_PATCHES, -1)) @ across.T
        first = (self.embeddings.cls_token + places[:, :1]).expand(len(x), -1, -1)
        tokens, features = torch.cat([first, patches.flatten(2).mT], 1), []
        for depth, block in enumerate(self.encoder.layer, 1):
            tokens = block(tokens)
            if depth in LAYERS:
                features.append(self.layernorm(tokens[:, 1:]).mT.unflatten(2, grid))
        return torch.cat([*features, pixel_unshuffle(x, PATCH)], 1)


class Head(nn.Module):
    """The features say what is where, and the pixels place the outlines."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Dropout2d(0.2), conv(WIDTH * len(LAYERS), 96))
        self.context = nn.ModuleList(conv(96, 96, 3, dilation=rate) for rate in (1, 2, 1))
        self.up = nn.Sequential(nn.Conv2d(96, 8 * 16, 1), nn.PixelShuffle(4))
        self.fine = conv(3, 8, 3, stride=2)
        self.out = nn.Sequential(conv(16, 16, 3), nn.Conv2d(16, outputs, 1))

    def forward(self, encoded: Tensor) -> Tensor:
        features, image = (
            encoded[:, : WIDTH * len(LAYERS)],
            pixel_shuffle(encoded[:, WIDTH * len(LAYERS) :], PATCH),
        )
        x = self.narrow(features)
        for layer in self.context:
            x = x + layer(x)
        return resized(self.out(torch.cat([self.up(x), self.fine(image)], 1)), image)


class DinoSegmenter(nn.Module):
    def __init__(self, encoder: nn.Module, outputs: int) -> None:
        super().__init__()
        self.frozen, self.head = encoder, Head(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.frozen(x))
