"""The Pyramid Attention Network on DenseNet-121 or a ResNet (Xu et al. 2022)."""

from torch import Tensor, nn

from .layers import conv_block, global_average, resize_like

WIDTH = 64  # Channels, throughout the decoder.
FINE_WIDTH = 16  # Channels, in the head at full resolution.
PYRAMID_SIZES = (7, 5, 3)  # Of the convolutions, from the finest level to the coarsest.


class FeaturePyramidAttention(nn.Module):
    """A pyramid of three levels, summed from coarse to fine, weights the input. The image's mean is added."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.main = conv_block(inputs, WIDTH)
        self.image = conv_block(inputs, WIDTH)
        self.narrow = conv_block(inputs, WIDTH)
        self.down = nn.ModuleList(conv_block(WIDTH, WIDTH, size, stride=2) for size in PYRAMID_SIZES)
        self.across = nn.ModuleList(conv_block(WIDTH, WIDTH, size) for size in PYRAMID_SIZES)

    def forward(self, x: Tensor) -> Tensor:
        level = self.narrow(x)
        pyramid = []
        for down, across in zip(self.down, self.across, strict=True):
            level = down(level)
            pyramid.append(across(level))

        attention = pyramid.pop()
        for finer in reversed(pyramid):
            attention = finer + resize_like(attention, finer)
        attended = self.main(x) * resize_like(attention, x)
        return attended + self.image(global_average(x))


class GlobalAttentionUpsample(nn.Module):
    """Low-level features, weighted by the pooled high level, are added to the upsampled high level."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.low = conv_block(inputs, WIDTH, size=3)
        self.gate = nn.Sequential(nn.Conv2d(WIDTH, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH), nn.Sigmoid())

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        gated = self.low(low) * self.gate(global_average(high))
        return gated + resize_like(high, low)


class Pan(nn.Module):
    """The paper's form, which predicts at a quarter of the resolution."""

    def __init__(self, encoder: nn.Module, outputs: int) -> None:
        super().__init__()
        *lows, deepest = encoder.feature_info.channels()  # type: ignore[operator, union-attr]
        self.encoder = encoder
        self.attention = FeaturePyramidAttention(deepest)
        self.decoder = nn.ModuleList(GlobalAttentionUpsample(channels) for channels in reversed(lows))
        self.head: nn.Module = nn.Conv2d(WIDTH, outputs, 3, padding=1)

    def extract_features(self, x: Tensor) -> Tensor:
        """The encoder and the decoder: WIDTH channels at a quarter of the resolution."""
        *lows, deepest = self.encoder(x)
        high = self.attention(deepest)
        for upsample, low in zip(self.decoder, reversed(lows), strict=True):
            high = upsample(low, high)
        return high

    def forward(self, x: Tensor) -> Tensor:
        logits = self.head(self.extract_features(x))
        return resize_like(logits, x)


class FinePan(Pan):
    """With a head at full resolution, so that small weeds are not blurred away."""

    def __init__(self, encoder: nn.Module, inputs: int, outputs: int) -> None:
        super().__init__(encoder, outputs)
        self.coarse = conv_block(WIDTH, FINE_WIDTH)
        self.fine = conv_block(inputs, FINE_WIDTH, size=3)
        self.head = nn.Sequential(conv_block(FINE_WIDTH, FINE_WIDTH), nn.Conv2d(FINE_WIDTH, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        detail = self.fine(x)
        context = self.coarse(self.extract_features(x))
        return self.head(detail + resize_like(context, x))
