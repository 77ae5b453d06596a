"""DeepLabV3+ on MobileNetV2, with attention before the ASPP and on the low-level features (Chen et al. 2024)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from .attention import Cbam
from .layers import conv, pooled, resized, separable


class Aspp(nn.Module):
    """Atrous spatial pyramid pooling around the given atrous branches."""

    def __init__(self, inputs: int, width: int, atrous: list[nn.Module]) -> None:
        super().__init__()
        self.branches = nn.ModuleList([conv(inputs, width), *atrous])
        self.image = conv(inputs, width)
        self.fuse = conv(5 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        local = [branch(x) for branch in self.branches]
        return self.fuse(torch.cat([*local, self.image(pooled(x)).expand_as(local[0])], 1))


class DeepLab(nn.Module):
    """The paper's form."""

    def __init__(self, attention: Callable[[int], nn.Module], encoder: nn.Module, outputs: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.low = nn.Sequential(attention(24), conv(24, 48))
        atrous: list[nn.Module] = [conv(320, 256, 3, dilation=rate) for rate in (6, 12, 18)]
        self.high = nn.Sequential(attention(320), Aspp(320, 256, atrous))
        self.head = nn.Sequential(conv(48 + 256, 256, 3), conv(256, 256, 3), nn.Conv2d(256, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        low, _, high = self.encoder(x)
        return resized(self.head(torch.cat([self.low(low), resized(self.high(high), low)], 1)), x)


class LiteDeepLab(nn.Module):
    """CBAM with a narrow decoder, and atrous rates that suit tiles of about 320 px."""

    def __init__(self, encoder: nn.Module, outputs: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.low = nn.Sequential(Cbam(24), conv(24, 16))
        atrous: list[nn.Module] = [separable(320, 128, dilation=rate) for rate in (2, 4, 6)]
        self.high = nn.Sequential(Cbam(320), Aspp(320, 128, atrous), conv(128, 64))
        # The paper goes straight from 1/16 to 1/4, and a small crown is one cell at 1/16.
        self.middle = nn.Sequential(conv(32 + 64, 64, 3), conv(64, 64, 3), conv(64, 32, 3))
        self.head = nn.Sequential(conv(16 + 32, 32, 3), nn.Conv2d(32, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        low, middle, high = self.encoder(x)
        middle = self.middle(torch.cat([middle, resized(self.high(high), middle)], 1))
        return resized(self.head(torch.cat([self.low(low), resized(middle, low)], 1)), x)
