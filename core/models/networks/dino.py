"""A small head on a frozen DINOv2 (Oquab et al. 2023), which is a vision transformer of the size ViT-S/14.

A network that is trained whole on generated orchards learns their texture. A head on these features
learns what a crown is, and so carries over to real ones.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, interpolate, pixel_shuffle, pixel_unshuffle, scaled_dot_product_attention

from ..encoders import DINOV2
from .layers import conv_block, resize_like

# These are fixed by the published weights.
WIDTH = 384  # Channels of a token.
HEADS = 6
ENCODER_PATCH = 14  # Pixels a side.
TRAINED_PATCHES = 37  # A side of the grid that the position embeddings were learned on.
NORM_EPSILON = 1e-6

LAYERS = (4, 8, 12)  # The blocks whose features the head reads, counted from 1.
FEATURE_CHANNELS = WIDTH * len(LAYERS)
PATCH = 8  # Pixels a side. A tile is enlarged until this many fill one of the encoder's patches.


def _group(**parts: nn.Module | nn.Parameter) -> Any:
    """A module that only nests its parts, to give weights the names that they have in the published file."""
    holder = nn.Module()
    for name, part in parts.items():
        setattr(holder, name, part)
    return holder


class TransformerBlock(nn.Module):
    """A pre-norm block with LayerScale: self-attention, then an MLP. Tokens are (batch, tokens, WIDTH)."""

    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH, eps=NORM_EPSILON)
        self.norm2 = nn.LayerNorm(WIDTH, eps=NORM_EPSILON)
        projections = {name: nn.Linear(WIDTH, WIDTH) for name in ("query", "key", "value")}
        self.attention = _group(attention=_group(**projections), output=_group(dense=nn.Linear(WIDTH, WIDTH)))
        self.mlp = _group(fc1=nn.Linear(WIDTH, 4 * WIDTH), fc2=nn.Linear(4 * WIDTH, WIDTH))
        self.layer_scale1 = _group(lambda1=nn.Parameter(torch.ones(WIDTH)))
        self.layer_scale2 = _group(lambda1=nn.Parameter(torch.ones(WIDTH)))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.layer_scale1.lambda1 * self._attend(self.norm1(tokens))
        hidden = gelu(self.mlp.fc1(self.norm2(tokens)))
        return tokens + self.layer_scale2.lambda1 * self.mlp.fc2(hidden)

    def _attend(self, tokens: Tensor) -> Tensor:
        projections = self.attention.attention
        query = _split_heads(projections.query(tokens))
        key = _split_heads(projections.key(tokens))
        value = _split_heads(projections.value(tokens))
        attended = scaled_dot_product_attention(query, key, value)
        return self.attention.output.dense(_merge_heads(attended))


def _split_heads(tokens: Tensor) -> Tensor:
    """From (batch, tokens, WIDTH) to (batch, HEADS, tokens, WIDTH / HEADS)."""
    return tokens.unflatten(2, (HEADS, -1)).transpose(1, 2)


def _merge_heads(heads: Tensor) -> Tensor:
    return heads.transpose(1, 2).flatten(2)


class Dino(nn.Module):
    """The encoder. It gives each patch the features of `LAYERS`, and then the patch's own pixels.

    So (batch, 3, rows, columns) becomes (batch, FEATURE_CHANNELS + 3 * PATCH**2, rows / PATCH, columns / PATCH).

    timm has the same transformer, and takes 0.95 times as long on a CPU. But it names every weight differently
    from the published file and from our model files, and from the same weights its features differ by 2 %.
    """

    def __init__(self, depth: int = max(LAYERS)) -> None:
        super().__init__()
        self.embeddings = _group(
            cls_token=nn.Parameter(torch.zeros(1, 1, WIDTH)),
            # The first is the class token's, and the others are the patches', row by row.
            position_embeddings=nn.Parameter(torch.zeros(1, 1 + TRAINED_PATCHES**2, WIDTH)),
            patch_embeddings=_group(projection=nn.Conv2d(3, WIDTH, ENCODER_PATCH, stride=ENCODER_PATCH)),
        )
        self.encoder = _group(layer=nn.ModuleList(TransformerBlock() for _ in range(depth)))
        self.layernorm = nn.LayerNorm(WIDTH, eps=NORM_EPSILON)
        self.requires_grad_(False)

    def forward(self, image: Tensor) -> Tensor:
        grid = [side // PATCH for side in image.shape[2:]]
        enlarged = interpolate(image, [ENCODER_PATCH * patches for patches in grid], mode="bilinear")
        patches = self.embeddings.patch_embeddings.projection(enlarged) + self.resize_positions(grid)
        features = [tokens.mT.unflatten(2, grid) for tokens in self.transform(patches.flatten(2).mT)]
        return torch.cat([*features, pixel_unshuffle(image, PATCH)], dim=1)

    def transform(self, patches: Tensor) -> list[Tensor]:
        """From embedded patches, as (batch, patches, WIDTH), to their features at each of `LAYERS` that it has."""
        class_token = self.embeddings.cls_token + self.embeddings.position_embeddings[:, :1]
        tokens = torch.cat([class_token.expand(len(patches), -1, -1), patches], dim=1)
        features = []
        for depth, block in enumerate(self.encoder.layer, start=1):
            tokens = block(tokens)
            if depth in LAYERS:
                features.append(self.layernorm(tokens[:, 1:]))
        return features

    def load_published_weights(self) -> None:
        weights = DINOV2.fetch_weights()
        self.load_state_dict({name: torch.tensor(weights[name]) for name in self.state_dict()})

    def resize_positions(self, grid: list[int]) -> Tensor:
        """The patches' position embeddings, as (1, WIDTH, *grid).

        The bicubic resizing is written as two matrix products, since OpenVINO takes seconds to fold the operator.
        """
        positions = self.embeddings.position_embeddings
        rows, columns = grid
        identity = torch.eye(TRAINED_PATCHES, device=positions.device)[None, None]
        resize_rows = interpolate(identity, (rows, TRAINED_PATCHES), mode="bicubic")[0, 0]
        resize_columns = interpolate(identity, (columns, TRAINED_PATCHES), mode="bicubic")[0, 0]
        trained = positions[:, 1:].mT.unflatten(2, (TRAINED_PATCHES, -1))
        return resize_rows @ trained @ resize_columns.T


class DinoHead(nn.Module):
    """From what `Dino` gives to logits. The features say what is where, and the pixels place the outlines."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Dropout2d(0.2), conv_block(FEATURE_CHANNELS, 96))
        self.context = nn.ModuleList(conv_block(96, 96, size=3, dilation=rate) for rate in (1, 2, 1))
        # Each of these two gives 8 channels at half of the tile's resolution.
        self.up = nn.Sequential(nn.Conv2d(96, 8 * 4**2, 1), nn.PixelShuffle(4))
        self.fine = conv_block(3, 8, size=3, stride=2)
        self.out = nn.Sequential(conv_block(8 + 8, 16, size=3), nn.Conv2d(16, outputs, 1))

    def forward(self, encoded: Tensor) -> Tensor:
        features = encoded[:, :FEATURE_CHANNELS]
        image = pixel_shuffle(encoded[:, FEATURE_CHANNELS:], PATCH)
        features = self.narrow(features)
        for layer in self.context:
            features = features + layer(features)
        logits = self.out(torch.cat([self.up(features), self.fine(image)], dim=1))
        return resize_like(logits, image)


class DinoSegmenter(nn.Module):
    def __init__(self, encoder: nn.Module, outputs: int) -> None:
        super().__init__()
        self.frozen = encoder
        self.head = DinoHead(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.frozen(x))
