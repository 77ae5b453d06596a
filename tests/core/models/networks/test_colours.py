import torch

from agriseg.core.models.networks.colours import MOST, with_colours
from agriseg.core.models.networks.layers import standardized

LEAF, SOIL = torch.tensor([[0.2, 0.35, 0.15], [0.55, 0.45, 0.35]])[..., None, None]


def crown(radius):
    """How far each pixel lies inside a crown in the middle of the tile."""
    return radius - torch.hypot(*torch.meshgrid([torch.arange(96.0) - 47.5] * 2, indexing="ij"))


def picture(radius):
    grain = 0.02 * torch.randn(1, 3, 96, 96, generator=torch.Generator().manual_seed(0))
    return torch.where(crown(radius) > 0, LEAF, SOIL) + grain


def logits(radius):
    return torch.stack([torch.zeros(96, 96), crown(radius) / 2, crown(radius / 2)])[None]


def canopy(logits):
    return logits[0, 1] > logits[0, 0]


def test_an_outline_moves_to_where_the_colour_changes():
    truth = crown(24) > 0
    for seen in (21, 27):
        corrected = with_colours(logits(seen), standardized(picture(24)))
        assert (canopy(corrected) ^ truth).sum() < (canopy(logits(seen)) ^ truth).sum() / 2


def test_colour_does_not_overrule_a_sure_network():
    corrected = with_colours(logits(10), standardized(picture(40)))
    assert (corrected - logits(10)).abs().max() <= MOST + 1e-4


def test_empty_ground_changes_nothing():
    assert torch.equal(with_colours(logits(24), standardized(torch.zeros(1, 3, 96, 96))), logits(24))
