import pytest
import torch

from agriseg import jobs
from agriseg.core.models.card import CORE, Card
from agriseg.core.models.channels import RGB
from agriseg.core.models.networks import ARCHITECTURES, Logits
from agriseg.core.models.networks.attention import Cbam, SqueezeExcitation
from agriseg.core.models.networks.fcn import MultiScale


def network(name, channels=("red", "green", "blue"), classes=2):
    return Logits(Card("", "", name, channels, tuple(map(str, range(classes))), (1, 1), 64, 16))


def millions(name):
    with torch.device("meta"):
        return sum(weight.numel() for weight in network(name).parameters()) / 1e6


def test_the_train_job_offers_every_network():
    assert list(jobs.ARCHITECTURES) == list(ARCHITECTURES)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_weight_shapes_a_full_size_output_for_any_channels_and_classes(name):
    channels = ("green", "red", "nir", "ndvi")[name.startswith("dinov2") :]  # Its frozen encoder takes three.
    built = network(name, channels, 5)
    logits = built(torch.rand(2, len(channels), 64, 96))
    logits.sum().backward()
    assert logits.shape == (2, 5, 64, 96)
    assert all(weight.grad is not None for weight in built.learner.parameters())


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
    assert sum(isinstance(module, block) for module in network(name).modules()) == count


def test_sizes_are_the_papers():
    assert millions("improved-fcn8s") == pytest.approx(5.37, rel=0.12)
    assert millions("fcn8s") == pytest.approx(134.3, rel=0.01)
    assert millions("se-deeplabv3plus") - millions("deeplabv3plus") == pytest.approx(0.02, abs=0.01)


def test_blue_reaches_the_fast_tree_network_only_through_the_correction():
    card = Card("", "", "cbam-deeplabv3plus-lite-colours", RGB, ("background", "canopy"), (1, 1), 64, 16, (CORE,))
    built, tile = Logits(card).eval(), torch.rand(1, 3, 64, 64)
    first, second = built(tile), built(torch.cat([tile[:, :2], tile[:, 2:].flip(2)], 1))
    assert [torch.equal(first[0, plane], second[0, plane]) for plane in range(3)] == [True, False, True]
