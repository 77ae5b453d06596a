"""The Pyramid Attention Network on DenseNet-121 or a ResNet (Xu et al. 2022)."""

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
    """The paper's form, which predicts at a quarter of the resolution."""

    def __init__(self, encoder: nn.Module, outputs: int) -> None:
        super().__init__()
        *lows, deepest = encoder.feature_info.channels()  # type: ignore[operator, union-attr]
        self.encoder = encoder
        self.attention = FeaturePyramidAttention(deepest)
        self.decoder = nn.ModuleList(GlobalAttentionUpsample(channels) for channels in reversed(lows))
        self.head: nn.Module = nn.Conv2d(WIDTH, outputs, 3, padding=1)

    def decoded(self, x: Tensor) -> Tensor:
        *lows, deepest = self.encoder(x)
        high = self.attention(deepest)
        for upsample, low in zip(self.decoder, reversed(lows), strict=True):
            high = upsample(low, high)
        return high

    def forward(self, x: Tensor) -> Tensor:
        return resized(self.head(self.decoded(x)), x)


class FinePan(Pan):
    """With a head at full resolution, so that small weeds are not blurred away."""

    def __init__(self, encoder: nn.Module, inputs: int, outputs: int) -> None:
        super().__init__(encoder, outputs)
        self.coarse = conv(WIDTH, FINE_WIDTH)
        self.fine = conv(inputs, FINE_WIDTH, 3)
        self.head = nn.Sequential(conv(FINE_WIDTH, FINE_WIDTH), nn.Conv2d(FINE_WIDTH, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.fine(x) + resized(self.coarse(self.decoded(x)), x))
