"""Letting a tile's own colours correct its outlines.

On a strange site a network finds the crowns, but is a little off at their rims. The middles of those crowns
and the ground between them show what both look like here, and that says to which a pixel on a rim belongs.

This is histogram back-projection. Crowns and ground each get a colour histogram, and the log ratio of the two at a
pixel's colour is added to the network's log odds. The bins are soft, so that counting and looking up are both
products of matrices, which every runtime has.
"""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from .layers import resize_like

BINS = 10  # Along each of the three axes of colour.
SPREAD = 2.7  # Standard deviations that the bins cover, on each side of the tile's mean colour.
RARE_SHARE = 1e-4  # It is added to every bin, so that a colour with a smaller share says nothing.
LARGEST_SHIFT = 3.0  # Log odds. Colour alone neither makes a tree nor removes one that the network is sure of.
LEAST_VARIANCE = 1e-4  # Keeps a tile of one colour from dividing by zero.
# NoData is black, which is -2 once it is standardized.
DARKEST_VALID = -1.99
LOG_OFFSET = 3  # Brings black to 1, whose logarithm is 0.


def correct_by_colour(logits: Tensor, image: Tensor) -> Tensor:
    """Shift the canopy's logits. `logits` are of background, canopy and core, and `image` is standardized RGB."""
    canopy_odds = logits[:, 1:2] - logits[:, :1]
    core_logit = logits[:, 2:]
    canopy = canopy_odds.sigmoid()
    core = core_logit.sigmoid()

    # The colours are compared at half of the resolution.
    canopy = avg_pool2d(canopy, 2)
    core = avg_pool2d(core, 2)
    colours = avg_pool2d(image, 2)
    valid = colours.mean(dim=1, keepdim=True) > DARKEST_VALID

    surely_crown = canopy * core
    surely_ground = (1 - canopy) ** 2
    weights = torch.cat([surely_crown, surely_ground], dim=1) * valid
    evidence = _back_project(colours, weights, valid).clamp(-LARGEST_SHIFT, LARGEST_SHIFT)
    smoothed = avg_pool2d(evidence, 3, stride=1, padding=1, count_include_pad=False)
    shift = resize_like(smoothed, image)
    return torch.cat([logits[:, :1], logits[:, 1:2] + shift, core_logit], dim=1)


def _back_project(image: Tensor, weights: Tensor, valid: Tensor) -> Tensor:
    """The log of how much commoner each pixel's colour is under the first of two `weights` than the second.

    `weights` is (batch, 2, rows, columns). `valid` and the result are (batch, 1, rows, columns).
    """
    axes = _standardize_axes(_to_colour_axes(image), valid)
    light, redness, blueness = _assign_soft_bins(axes).unbind(dim=1)  # Each is (batch, BINS, pixels).
    hue = (redness[:, :, None] * blueness[:, None]).flatten(1, 2)  # (batch, BINS * BINS, pixels)

    shares = _to_shares(weights.flatten(2))  # (batch, 2, pixels)
    shares_by_light = (shares[:, :, None] * light[:, None]).flatten(1, 2)  # (batch, 2 * BINS, pixels)
    histograms = shares_by_light @ hue.mT  # (batch, 2 * BINS, BINS * BINS): the first above the second.
    log_histograms = (histograms + RARE_SHARE).log()
    log_ratio = log_histograms[:, :BINS] - log_histograms[:, BINS:]

    # Each pixel looks its colour up, first by hue and then by light.
    by_pixel = (log_ratio @ hue * light).sum(dim=1)
    return by_pixel.reshape(valid.shape) * valid


def _to_colour_axes(image: Tensor) -> Tensor:
    """Log-opponent colours, (batch, 3, pixels): lightness, green against red, and green against blue."""
    logarithms = (image.flatten(2) + LOG_OFFSET).clamp(min=1.0).log()
    red, green, blue = logarithms.unbind(dim=1)
    return torch.stack([red + green + blue, green - red, green - blue], dim=1)


def _standardize_axes(axes: Tensor, valid: Tensor) -> Tensor:
    """Each axis in standard deviations from its mean over the valid pixels, and no further than SPREAD."""
    shares = _to_shares(valid.flatten(2).float())
    centred = axes - (axes * shares).sum(dim=2, keepdim=True)
    variance = (centred * centred * shares).sum(dim=2, keepdim=True)
    deviation = (variance + LEAST_VARIANCE).sqrt()
    return (centred / deviation).clamp(-SPREAD, SPREAD)


def _assign_soft_bins(axes: Tensor) -> Tensor:
    """Share each value between its two nearest bins, linearly. The result is (batch, 3, BINS, pixels)."""
    bins_per_deviation = (BINS - 1) / (2 * SPREAD)
    positions = (axes[:, :, None] + SPREAD) * bins_per_deviation
    centres = torch.linspace(0, BINS - 1, BINS, device=axes.device)[:, None]
    distances = (positions - centres).abs()
    return (1 - distances).clamp(min=0.0)


def _to_shares(weights: Tensor) -> Tensor:
    """Weights of (batch, maps, pixels), scaled to sum to about 1. One more pixel keeps an empty map at 0."""
    return weights / (weights.sum(dim=2, keepdim=True) + 1)
