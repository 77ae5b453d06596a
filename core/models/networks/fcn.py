"""FCN-8s: plain (Long et al. 2015), and with multi-scale modules (Xue et al. 2021)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from .layers import conv_block, resize_like, separable_block

DEPTHS = (2, 2, 3, 3, 3)  # VGG-16's convolutions in each stage.


class MultiScale(nn.Module):
    """1 x 1, 3 x 3 and separable 5 x 5 branches, concatenated and fused by a 1 x 1 convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        branches = [
            conv_block(inputs, outputs, size=1),
            conv_block(inputs, outputs, size=3),
            separable_block(inputs, outputs, size=5),
        ]
        self.branches = nn.ModuleList(branches)
        self.fuse = conv_block(len(branches) * outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.fuse(torch.cat([branch(x) for branch in self.branches], dim=1))


def _make_stages(inputs: int, widths: Sequence[int]) -> nn.ModuleList:
    """VGG-16's five stages at these widths, with a multi-scale module in place of each convolution."""
    stages = nn.ModuleList()
    for (previous, width), depth in zip(pairwise([inputs, *widths]), DEPTHS, strict=True):
        first = MultiScale(previous, width)
        others = [MultiScale(width, width) for _ in range(depth - 1)]
        stages.append(nn.Sequential(first, *others))
    return stages


def _make_upsampling(channels: int, factor: int) -> nn.ConvTranspose2d:
    """A transposed convolution that starts as bilinear interpolation of each channel, and is then learned."""
    size = 2 * factor
    layer = nn.ConvTranspose2d(channels, channels, size, stride=factor, padding=factor // 2, bias=False)
    from_centre = (torch.arange(size) + 0.5 - factor).abs()
    tent = 1 - from_centre / factor
    layer.weight.data = torch.eye(channels)[..., None, None] * tent.outer(tent)
    return layer


class SkipDecoder(nn.Module):
    """FCN-8s's decoder. It scores the pooled features at 1/8, 1/16 and 1/32, and sums them from coarse to fine."""

    def __init__(self, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.scores = nn.ModuleList(nn.Conv2d(width, outputs, 1) for width in widths)
        self.up = nn.ModuleList(_make_upsampling(outputs, factor) for factor in (8, 2, 2))

    def forward(self, pool3: Tensor, pool4: Tensor, pool5: Tensor) -> Tensor:
        at_sixteenth = self.up[2](self.scores[2](pool5))
        at_eighth = self.up[1](at_sixteenth + self.scores[1](pool4))
        return self.up[0](at_eighth + self.scores[0](pool3))


class Fcn(nn.Module):
    """The plain form, on VGG-16 with its two fully connected layers as convolutions."""

    def __init__(self, encoder: nn.Module, outputs: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.wide = nn.Sequential(
            conv_block(512, 4096, size=7),
            nn.Dropout2d(),
            conv_block(4096, 4096),
            nn.Dropout2d(),
        )
        self.skips = SkipDecoder((256, 512, 4096), outputs)

    def forward(self, x: Tensor) -> Tensor:
        pool3, pool4, pool5 = [max_pool2d(stage, 2) for stage in self.encoder(x)]
        return self.skips(pool3, pool4, self.wide(pool5))


class ImprovedFcn(nn.Module):
    """The form of Xue et al."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        widths = (32, 64, 128, 256, 256)
        self.stages = _make_stages(inputs, widths)
        self.skips = SkipDecoder(widths[-3:], outputs)

    def forward(self, x: Tensor) -> Tensor:
        pools = []
        for stage in self.stages:
            x = max_pool2d(stage(x), 2)
            pools.append(x)
        return self.skips(*pools[-3:])


class FineFcn(nn.Module):
    """For weeds of a few pixels: narrower stages that start at half resolution, and a decoder as in U-Net."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        encoder_widths = (16, 32, 64, 96, 96)
        decoder_widths = (16, 32, 48, 64, 96)
        self.stem = conv_block(inputs, 16, size=3, stride=2)
        self.stages = _make_stages(16, encoder_widths)
        # Level 0 is the finest. The coarsest has no skip connection, so it needs neither of these.
        self.up = nn.ModuleList(conv_block(coarser, finer) for finer, coarser in pairwise(decoder_widths))
        self.merge = nn.ModuleList(
            conv_block(skip + width, width, size=3)
            for skip, width in zip(encoder_widths[:-1], decoder_widths[:-1], strict=True)
        )
        self.head = nn.Sequential(nn.Conv2d(16, outputs * 2**2, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, x: Tensor) -> Tensor:
        first_stage, *later_stages = self.stages
        features = first_stage(self.stem(x))
        skips = []
        for stage in later_stages:
            skips.append(features)
            features = stage(max_pool2d(features, 2))

        for level in reversed(range(len(skips))):
            upsampled = resize_like(self.up[level](features), skips[level])
            features = self.merge[level](torch.cat([skips[level], upsampled], dim=1))
        return self.head(features)
