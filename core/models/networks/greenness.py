"""Letting each pixel's own colour have a say in what is plant and what is soil.

On bands that are calibrated on the soil, greenness finds plants on any soil, and in closed stands too. A network
compares a pixel with those around it. That keeps out noise, but it blurs thin leaves, takes shadows for plants,
and fails where no soil is in view. So the two are added up, as log odds.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from ..channels import RGB
from .layers import resize_like

# With near infrared, NDVI has the larger say.
PLANT_NDVI = 0.2  # Above it, NDVI speaks for a plant.
NDVI_PER_ODDS = 0.03
NETWORK_SAY = 3.0  # The most that the network adds, in log odds.

# Without it, the network has.
PLANT_GREENNESS = 0.05
GREENNESS_PER_ODDS = 0.067
GREENNESS_SAY = 3.0
# Soil of another tone can be faintly green, and the network may take it for a closed stand.
LEAF_GREENNESS = 0.09
SEEDLING_CONTRAST = 0.028
VETO_GREENNESS_PER_ODDS = 0.003
NEARBY = 5  # Squares of two pixels.
AROUND = 16  # Pixels.
DARK_OFFSET = 0.1  # Added to the sum of two bands, so that noise in the shade is not green.


def correct_by_greenness(logits: Tensor, channels: Tensor, names: Sequence[str]) -> Tensor:
    """Change the logit of the soil, which is the first class. `names` are those of the `channels`."""
    soil, kinds = logits[:, :1], logits[:, 1:]
    plant = kinds.logsumexp(dim=1, keepdim=True)
    planes = dict(zip(names, channels.split(1, dim=1), strict=True))
    if "ndvi" in planes:
        plant_odds = NETWORK_SAY * ((plant - soil) / NETWORK_SAY).tanh() + _weigh_ndvi(2 * planes["ndvi"] - 1)
    else:
        plant_odds = plant - soil + _weigh_colour(*(planes[role] for role in RGB))
    return torch.cat([plant - plant_odds, kinds], dim=1)


def _weigh_ndvi(ndvi: Tensor) -> Tensor:
    smoothed = avg_pool2d(ndvi, 3, stride=1, padding=1)
    return (smoothed - PLANT_NDVI) / NDVI_PER_ODDS


def _weigh_colour(red: Tensor, green: Tensor, blue: Tensor) -> Tensor:
    """Greenness is the normalized difference between green and the brighter of red and blue."""
    other = torch.maximum(red, blue)
    greenness = (green - other) / (green + other + DARK_OFFSET)
    own = ((greenness - PLANT_GREENNESS) / GREENNESS_PER_ODDS).clamp(-GREENNESS_SAY, GREENNESS_SAY)
    return own + _veto_soil_tones(greenness)


def _veto_soil_tones(greenness: Tensor) -> Tensor:
    """Log odds of 0 or less. Near a plant, some pixel is clearly green, or greener than the ground around it."""
    squares = avg_pool2d(greenness, 2)
    greenest = max_pool2d(squares, NEARBY, stride=1, padding=NEARBY // 2)
    around = resize_like(avg_pool2d(greenness, AROUND), squares)
    margin = torch.maximum(greenest - LEAF_GREENNESS, greenest - around - SEEDLING_CONTRAST)
    return resize_like(margin / VETO_GREENNESS_PER_ODDS, greenness).clamp(max=0)
