"""DeepLabV3+ on MobileNetV2, with attention before the ASPP and on the low-level features (Chen et al. 2024)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from .attention import Cbam
from .layers import conv_block, global_average, resize_like, separable_block

# The channels of MobileNetV2's features, at 1/4, 1/8 and 1/16 of the resolution.
LOW, MIDDLE, HIGH = 24, 32, 320


class Aspp(nn.Module):
    """Atrous spatial pyramid pooling: a 1 x 1 branch, the `atrous` ones and the whole image's mean, fused."""

    def __init__(self, inputs: int, width: int, atrous: list[nn.Module]) -> None:
        super().__init__()
        self.branches = nn.ModuleList([conv_block(inputs, width), *atrous])
        self.image = conv_block(inputs, width)
        self.fuse = conv_block((len(self.branches) + 1) * width, width)

    def forward(self, x: Tensor) -> Tensor:
        local = [branch(x) for branch in self.branches]
        whole_image = self.image(global_average(x)).expand_as(local[0])
        return self.fuse(torch.cat([*local, whole_image], dim=1))


class DeepLab(nn.Module):
    """The paper's form. `attention` makes a block for a number of channels."""

    def __init__(self, attention: Callable[[int], nn.Module], encoder: nn.Module, outputs: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.low = nn.Sequential(attention(LOW), conv_block(LOW, 48))
        atrous: list[nn.Module] = [conv_block(HIGH, 256, size=3, dilation=rate) for rate in (6, 12, 18)]
        self.high = nn.Sequential(attention(HIGH), Aspp(HIGH, 256, atrous))
        self.head = nn.Sequential(
            conv_block(48 + 256, 256, size=3),
            conv_block(256, 256, size=3),
            nn.Conv2d(256, outputs, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        low, _, high = self.encoder(x)
        detail = self.low(low)
        context = resize_like(self.high(high), low)
        logits = self.head(torch.cat([detail, context], dim=1))
        return resize_like(logits, x)


class LiteDeepLab(nn.Module):
    """CBAM with a narrow decoder, and atrous rates that suit tiles of about 320 px."""

    def __init__(self, encoder: nn.Module, outputs: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.low = nn.Sequential(Cbam(LOW), conv_block(LOW, 16))
        atrous: list[nn.Module] = [separable_block(HIGH, 128, dilation=rate) for rate in (2, 4, 6)]
        self.high = nn.Sequential(Cbam(HIGH), Aspp(HIGH, 128, atrous), conv_block(128, 64))
        # The paper goes straight from 1/16 to 1/4, and a small crown is one cell at 1/16.
        self.middle = nn.Sequential(
            conv_block(MIDDLE + 64, 64, size=3),
            conv_block(64, 64, size=3),
            conv_block(64, 32, size=3),
        )
        self.head = nn.Sequential(conv_block(16 + 32, 32, size=3), nn.Conv2d(32, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        low, middle, high = self.encoder(x)
        context = resize_like(self.high(high), middle)
        context = self.middle(torch.cat([middle, context], dim=1))
        detail = self.low(low)
        logits = self.head(torch.cat([detail, resize_like(context, low)], dim=1))
        return resize_like(logits, x)
