"""Layers that the networks share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from ..channels import MOCK_SHARE

# About the mean and the standard deviation of ImageNet's pictures, which pretrained encoders expect.
INPUT_MEAN, INPUT_STD = 0.45, 0.225


def conv_block(inputs: int, outputs: int, size: int = 1, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    """Convolution, batch norm and ReLU. It is padded, so that only the stride changes the size of the map."""
    padding = size // 2 * dilation
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride=stride, padding=padding, dilation=dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def separable_block(inputs: int, outputs: int, size: int = 3, dilation: int = 1) -> nn.Sequential:
    """A depthwise separable convolution: one filter for each channel, then a 1 x 1 `conv_block`."""
    padding = size // 2 * dilation
    depthwise = nn.Conv2d(inputs, inputs, size, padding=padding, dilation=dilation, groups=inputs, bias=False)
    return nn.Sequential(depthwise, conv_block(inputs, outputs))


def standardize(channels: Tensor) -> Tensor:
    return (channels - INPUT_MEAN) / INPUT_STD


def replace_blue(rgb: Tensor) -> Tensor:
    """Swap blue for the stand-in that a mosaic with no blue band gets."""
    red_and_green = rgb[:, :2]
    mock_blue = torch.minimum(rgb[:, :1], rgb[:, 1:2]) * MOCK_SHARE
    return torch.cat([red_and_green, mock_blue], dim=1)


def global_average(features: Tensor) -> Tensor:
    """Global average pooling, to (batch, channels, 1, 1)."""
    return features.mean(dim=(2, 3), keepdim=True)


def resize_like(features: Tensor, other: Tensor) -> Tensor:
    """Bilinear resizing to the rows and columns of `other`."""
    return interpolate(features, other.shape[2:], mode="bilinear")
