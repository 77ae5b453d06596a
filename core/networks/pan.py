"""The Pyramid Attention Network on DenseNet-121 (Xu et al. 2022), with a full-resolution head."""

import timm
from torch import Tensor, nn

from .layers import conv, pooled, resized

WIDTH = 64
FINE_WIDTH = 16


class FeaturePyramidAttention(nn.Module):
    """A U of 7 x 7, 5 x 5 and 3 x 3 convolutions weights the input; a pooled branch is added."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.main, self.image, self.narrow = (conv(inputs, WIDTH) for _ in range(3))
        self.down = nn.ModuleList(conv(WIDTH, WIDTH, size, stride=2) for size in (7, 5, 3))
        self.across = nn.ModuleList(conv(WIDTH, WIDTH, size) for size in (7, 5, 3))

    def forward(self, x: Tensor) -> Tensor:
        level, levels = self.narrow(x), []
        for down, across in zip(self.down, self.across, strict=True):
            level = down(level)
            levels.append(across(level))
        attention = levels.pop()
        for finer in reversed(levels):
            attention = finer + resized(attention, finer)
        return self.main(x) * resized(attention, x) + self.image(pooled(x))


class GlobalAttentionUpsample(nn.Module):
    """Low-level features, weighted by the pooled high level, are added to the upsampled high level."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.low = conv(inputs, WIDTH, 3)
        self.gate = nn.Sequential(nn.Conv2d(WIDTH, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH), nn.Sigmoid())

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        return self.low(low) * self.gate(pooled(high)) + resized(high, low)


class Pan(nn.Module):
    def __init__(self, inputs: int, outputs: int, pretrained: bool) -> None:
        super().__init__()
        self.encoder = timm.create_model(
            "densenet121.ra_in1k", pretrained, in_chans=inputs, features_only=True, out_indices=(1, 2, 3, 4)
        )
        self.attention = FeaturePyramidAttention(1024)
        self.decoder = nn.ModuleList(GlobalAttentionUpsample(channels) for channels in (1024, 512, 256))
        # The paper stops at a quarter of the resolution, which blurs small weeds away.
        self.coarse = conv(WIDTH, FINE_WIDTH)
        self.fine = conv(inputs, FINE_WIDTH, 3)
        self.head = nn.Sequential(conv(FINE_WIDTH, FINE_WIDTH), nn.Conv2d(FINE_WIDTH, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        *lows, deepest = self.encoder(x)
        high = self.attention(deepest)
        for upsample, low in zip(self.decoder, reversed(lows), strict=True):
            high = upsample(low, high)
        return self.head(self.fine(x) + resized(self.coarse(high), x))
