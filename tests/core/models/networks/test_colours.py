import torch

from agriseg.core.models.networks.colours import LARGEST_SHIFT, correct_by_colour
from agriseg.core.models.networks.layers import standardize

LEAF = torch.tensor([0.2, 0.35, 0.15])[:, None, None]
SOIL = torch.tensor([0.55, 0.45, 0.35])[:, None, None]


def crown(radius):
    """How far each pixel lies inside a crown in the middle of the tile."""
    from_middle = torch.arange(96.0) - 47.5
    return radius - torch.hypot(from_middle[:, None], from_middle[None, :])


def picture(radius):
    grain = 0.02 * torch.randn(1, 3, 96, 96, generator=torch.Generator().manual_seed(0))
    return torch.where(crown(radius) > 0, LEAF, SOIL) + grain


def logits(radius):
    """Of background, canopy and core, from a network that sees a crown of this radius."""
    return torch.stack([torch.zeros(96, 96), crown(radius) / 2, crown(radius / 2)])[None]


def canopy(logits):
    return logits[0, 1] > logits[0, 0]


def test_an_outline_moves_to_where_the_colour_changes():
    truth = crown(24) > 0
    for seen in (21, 27):
        corrected = correct_by_colour(logits(seen), standardize(picture(24)))
        assert (canopy(corrected) ^ truth).sum() < (canopy(logits(seen)) ^ truth).sum() / 2


def test_colour_does_not_overrule_a_sure_network():
    corrected = correct_by_colour(logits(10), standardize(picture(40)))
    assert (corrected - logits(10)).abs().max() <= LARGEST_SHIFT + 1e-4


def test_empty_ground_changes_nothing():
    assert torch.equal(correct_by_colour(logits(24), standardize(torch.zeros(1, 3, 96, 96))), logits(24))
