import pytest
import torch

from agriseg import choices
from agriseg.core.models.card import CORE, Card
from agriseg.core.models.channels import RGB
from agriseg.core.models.networks.architectures import ARCHITECTURES
from agriseg.core.models.networks.attention import Cbam, SqueezeExcitation
from agriseg.core.models.networks.fcn import MultiScale
from agriseg.core.models.networks.segmenter import Segmenter


def build_network(name, channels=("red", "green", "blue"), classes=2):
    return Segmenter(Card("", "", name, channels, tuple(map(str, range(classes))), (1, 1), 64, 16))


def million_parameters(name):
    with torch.device("meta"):
        return sum(weight.numel() for weight in build_network(name).parameters()) / 1e6


def test_the_train_job_offers_every_network():
    assert list(choices.ARCHITECTURES) == list(ARCHITECTURES)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_weight_shapes_a_full_size_output_for_any_channels_and_classes(name):
    channels = ("green", "red", "nir", "ndvi")
    if name.startswith("dinov2"):  # Its frozen encoder takes three.
        channels = channels[1:]
    built = build_network(name, channels, 5)
    logits = built(torch.rand(2, len(channels), 64, 96))
    logits.sum().backward()
    assert logits.shape == (2, 5, 64, 96)
    assert all(weight.grad is not None for weight in built.trainable.parameters())


@pytest.mark.parametrize(
    ("name", "block", "count"),
    [
        ("deeplabv3plus", (Cbam, SqueezeExcitation), 0),
        ("se-deeplabv3plus", SqueezeExcitation, 2),
        ("cbam-deeplabv3plus", Cbam, 2),
        ("improved-fcn8s", MultiScale, 13),
        ("improved-fcn8s-fine", MultiScale, 13),
    ],
)
def test_the_papers_blocks_are_there(name, block, count):
    assert sum(isinstance(module, block) for module in build_network(name).modules()) == count


def test_sizes_are_the_papers():
    assert million_parameters("improved-fcn8s") == pytest.approx(5.37, rel=0.12)
    assert million_parameters("fcn8s") == pytest.approx(134.3, rel=0.01)
    added_by_attention = million_parameters("se-deeplabv3plus") - million_parameters("deeplabv3plus")
    assert added_by_attention == pytest.approx(0.02, abs=0.01)


def test_blue_reaches_the_fast_tree_network_only_through_the_correction():
    card = Card("", "", "cbam-deeplabv3plus-lite-colours", RGB, ("background", "canopy"), (1, 1), 64, 16, (CORE,))
    network = Segmenter(card).eval()
    tile = torch.rand(1, 3, 64, 64)
    with_other_blue = torch.cat([tile[:, :2], tile[:, 2:].flip(2)], dim=1)
    first, second = network(tile), network(with_other_blue)
    assert [torch.equal(first[0, plane], second[0, plane]) for plane in range(3)] == [True, False, True]
