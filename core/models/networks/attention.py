"""Attention blocks, which reweight features and keep their shape."""

import torch
from torch import Tensor, nn

from .layers import global_average

REDUCTION = 16  # The hidden layer of the channel attention has this many times fewer channels.
NARROWEST = 4  # But at least this many.


def _make_bottleneck(channels: int) -> nn.Sequential:
    hidden = max(channels // REDUCTION, NARROWEST)
    return nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))


class SqueezeExcitation(nn.Module):
    """Weights each channel by what the means of all channels say (Hu et al. 2018)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mlp = _make_bottleneck(channels)

    def forward(self, x: Tensor) -> Tensor:
        channel_weights = self.mlp(global_average(x)).sigmoid()
        return x * channel_weights


class Cbam(nn.Module):
    """The convolutional block attention module: it weights the channels, then the pixels (Woo et al. 2018)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mlp = _make_bottleneck(channels)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        from_means = self.mlp(global_average(x))
        from_peaks = self.mlp(x.amax(dim=(2, 3), keepdim=True))
        x = x * (from_means + from_peaks).sigmoid()

        mean_and_peak = torch.cat([x.mean(dim=1, keepdim=True), x.amax(dim=1, keepdim=True)], dim=1)
        return x * self.spatial(mean_and_peak).sigmoid()
