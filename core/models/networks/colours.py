"""Letting a tile's own colours correct its outlines.

On a strange site a network finds the crowns, but is a little off at their rims. The middles of those crowns
and the ground between them show what both look like here, and that says to which a pixel on a rim belongs.
"""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from .layers import resized

BINS, SPREAD = 10, 2.7  # Along each axis of colour, over this many standard deviations each way.
RARE = 1e-4  # A colour with a smaller share than this says nothing.
MOST = 3.0  # Log odds. Colour alone neither makes a tree nor removes one that the network is sure of.


def with_colours(logits: Tensor, image: Tensor) -> Tensor:
    """`logits` are of background, canopy and core, and `image` is standardized red, green and blue."""
    odds, core = logits[:, 1:2] - logits[:, :1], logits[:, 2:]
    canopy, middle, small = (avg_pool2d(planes, 2) for planes in (odds.sigmoid(), core.sigmoid(), image))
    valid = small.mean(1, keepdim=True) > -1.99  # Empty ground is black.
    evidence = _log_ratio(small, torch.cat([canopy * middle, (1 - canopy) ** 2], 1) * valid, valid)
    shift = resized(avg_pool2d(evidence.clamp(-MOST, MOST), 3, 1, 1, count_include_pad=False), image)
    return torch.cat([logits[:, :1], logits[:, 1:2] + shift, core], 1)


def _log_ratio(image: Tensor, weights: Tensor, valid: Tensor) -> Tensor:
    """How much commoner each pixel's colour is under the first of two weightings than under the second."""
    red, green, blue = (image.flatten(2) + 3).clamp(min=1.0).log().unbind(1)
    axes, share = torch.stack([red + green + blue, green - red, green - blue], 1), valid.flatten(2).float()
    share = share / (share.sum(2, keepdim=True) + 1)
    axes = axes - (axes * share).sum(2, keepdim=True)
    axes = (axes / ((axes * axes * share).sum(2, keepdim=True) + 1e-4).sqrt()).clamp(-SPREAD, SPREAD)
    # A histogram with soft bins is a product of matrices, which every runtime has.
    places = (axes[:, :, None] + SPREAD) * ((BINS - 1) / (2 * SPREAD))
    bins = torch.linspace(0, BINS - 1, BINS, device=image.device)[:, None]
    light, first, second = (1 - (places - bins).abs()).clamp(min=0.0).unbind(1)
    hues, weights = (first[:, :, None] * second[:, None]).flatten(1, 2), weights.flatten(2)
    weights = weights / (weights.sum(2, keepdim=True) + 1)
    counts = ((weights[:, :, None] * light[:, None]).flatten(1, 2) @ hues.mT + RARE).log()
    ratios = ((counts[:, :BINS] - counts[:, BINS:]) @ hues * light).sum(1)
    return ratios.reshape(valid.shape) * valid
