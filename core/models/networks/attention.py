"""Attention blocks, which reweight features and keep their shape."""

import torch
from torch import Tensor, nn

from .layers import pooled


def _bottleneck(channels: int) -> nn.Sequential:
    hidden = max(channels // 16, 4)
    return nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))


class SqueezeExcitation(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mlp = _bottleneck(channels)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.mlp(pooled(x)).sigmoid()


class Cbam(nn.Module):
    """Channel attention, then spatial attention."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mlp = _bottleneck(channels)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        x = x * (self.mlp(pooled(x)) + self.mlp(x.amax((2, 3), keepdim=True))).sigmoid()
        return x * self.spatial(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)).sigmoid()
