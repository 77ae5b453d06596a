"""FCN-8s: plain (Long et al. 2015), and with multi-scale modules (Xue et al. 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from .layers import conv, resized, separable

DEPTHS = (2, 2, 3, 3, 3)  # VGG-16's convolutions in each stage.


class MultiScale(nn.Module):
    """1 x 1, 3 x 3 and separable 5 x 5 branches, concatenated and fused by a 1 x 1 convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [conv(inputs, outputs), conv(inputs, outputs, 3), separable(inputs, outputs, 5)]
        )
        self.fuse = conv(3 * outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.fuse(torch.cat([branch(x) for branch in self.branches], 1))


def _stages(inputs: int, widths: Sequence[int]) -> nn.ModuleList:
    return nn.ModuleList(
        nn.Sequential(*(MultiScale(width if n else before, width) for n in range(depth)))
        for before, width, depth in zip((inputs, *widths), widths, DEPTHS, strict=False)
    )


def _upsampling(channels: int, factor: int) -> nn.ConvTranspose2d:
    """Learned, and bilinear at first."""
    layer = nn.ConvTranspose2d(channels, channels, 2 * factor, factor, factor // 2, bias=False)
    tent = 1 - (torch.arange(2 * factor) + 0.5 - factor).abs() / factor
    layer.weight.data = torch.eye(channels)[..., None, None] * tent.outer(tent)
    return layer


class Skips(nn.Module):
    """Class scores: up 2 and added to pool 4's, up 2 and added to pool 3's, then up 8."""

    def __init__(self, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.scores = nn.ModuleList(nn.Conv2d(width, outputs, 1) for width in widths)
        self.up = nn.ModuleList(_upsampling(outputs, factor) for factor in (8, 2, 2))

    def forward(self, pools: Sequence[Tensor]) -> Tensor:
        total = self.up[2](self.scores[2](pools[2]))
        for level in (1, 0):
            total = self.up[level](total + self.scores[level](pools[level]))
        return total


class Fcn(nn.Module):
    """The plain form, on VGG-16 with its two wide layers as convolutions."""

    def __init__(self, encoder: nn.Module, outputs: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.wide = nn.Sequential(conv(512, 4096, 7), nn.Dropout2d(), conv(4096, 4096), nn.Dropout2d())
        self.skips = Skips((256, 512, 4096), outputs)

    def forward(self, x: Tensor) -> Tensor:
        third, fourth, fifth = (max_pool2d(stage, 2) for stage in self.encoder(x))
        return self.skips([third, fourth, self.wide(fifth)])


class ImprovedFcn(nn.Module):
    """The paper's form."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.stages = _stages(inputs, (32, 64, 128, 256, 256))
        self.skips = Skips((128, 256, 256), outputs)

    def forward(self, x: Tensor) -> Tensor:
        pools = []
        for stage in self.stages:
            pools.append(x := max_pool2d(stage(x), 2))
        return self.skips(pools[2:])


class FineFcn(nn.Module):
    """Narrower stages that start at half resolution, and skips from all of them, for weeds of a few pixels."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        widths, decoder = (16, 32, 64, 96, 96), (16, 32, 48, 64, 96)
        self.stem = conv(inputs, 16, 3, stride=2)
        self.stages = _stages(16, widths)
        self.up = nn.ModuleList(conv(decoder[n + 1], decoder[n]) for n in range(4))
        self.merge = nn.ModuleList(conv(widths[n] + decoder[n], decoder[n], 3) for n in range(4))
        self.head = nn.Sequential(nn.Conv2d(16, 4 * outputs, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.stages[0](self.stem(x))]
        for stage in list(self.stages)[1:]:
            levels.append(stage(max_pool2d(levels[-1], 2)))
        high = levels.pop()
        for n, low in reversed(list(enumerate(levels))):
            high = self.merge[n](torch.cat([low, resized(self.up[n](high), low)], 1))
        return self.head(high)
