"""DeepLabV3+ on MobileNetV2 with CBAM attention (Chen et al. 2024), with a narrow decoder."""

import timm
import torch
from torch import Tensor, nn

from .layers import conv, pooled, resized, separable

WIDTH = 128


class Cbam(nn.Module):
    """Channel attention, then spatial attention."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // 16, 4)
        self.mlp = nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        x = x * (self.mlp(pooled(x)) + self.mlp(x.amax((2, 3), keepdim=True))).sigmoid()
        return x * self.spatial(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)).sigmoid()


class Aspp(nn.Module):
    """Atrous spatial pyramid pooling, with rates that suit tiles of about 320 px."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([conv(inputs, WIDTH), *(separable(inputs, WIDTH, r) for r in (2, 4, 6))])
        self.image = conv(inputs, WIDTH)
        self.fuse = conv(5 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        local = [branch(x) for branch in self.branches]
        return self.fuse(torch.cat([*local, self.image(pooled(x)).expand_as(local[0])], 1))


class CbamDeepLab(nn.Module):
    def __init__(self, inputs: int, outputs: int, pretrained: bool) -> None:
        super().__init__()
        self.encoder = timm.create_model(
            "mobilenetv2_100.ra_in1k",
            pretrained,
            in_chans=inputs,
            features_only=True,
            out_indices=(1, 2, 4),
            output_stride=16,
        )
        self.low = nn.Sequential(Cbam(24), conv(24, 16))
        self.high = nn.Sequential(Cbam(320), Aspp(320), conv(WIDTH, 64))
        # The paper goes straight from 1/16 to 1/4, and a small crown is one cell at 1/16.
        self.middle = nn.Sequential(conv(32 + 64, 64, 3), conv(64, 64, 3), conv(64, 32, 3))
        self.head = nn.Sequential(conv(16 + 32, 32, 3), nn.Conv2d(32, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        low, middle, high = self.encoder(x)
        middle = self.middle(torch.cat([middle, resized(self.high(high), middle)], 1))
        return resized(self.head(torch.cat([self.low(low), resized(middle, low)], 1)), x)
