"""Layers that the networks share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from ..channels import MOCK_SHARE


def conv(inputs: int, outputs: int, size: int = 1, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    """Convolution, batch norm and ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2 * dilation, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def separable(inputs: int, outputs: int, size: int = 3, dilation: int = 1) -> nn.Sequential:
    """A depthwise convolution, then a pointwise `conv`."""
    depthwise = nn.Conv2d(inputs, inputs, size, 1, size // 2 * dilation, dilation, groups=inputs, bias=False)
    return nn.Sequential(depthwise, conv(inputs, outputs))


def standardized(channels: Tensor) -> Tensor:
    """About the mean and spread that pretrained encoders expect."""
    return (channels - 0.45) / 0.225


def without_blue(rgb: Tensor) -> Tensor:
    """With the stand-in that a mosaic with no blue band gets."""
    return torch.cat([rgb[:, :2], torch.minimum(rgb[:, :1], rgb[:, 1:2]) * MOCK_SHARE], 1)


def pooled(features: Tensor) -> Tensor:
    return features.mean((2, 3), keepdim=True)


def resized(features: Tensor, like: Tensor) -> Tensor:
    return interpolate(features, like.shape[2:], mode="bilinear")
