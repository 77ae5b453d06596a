import time

import numpy as np
import pytest
import torch
from torch import nn

from agriseg import InputError
from agriseg.training.checkpoint import TrainingState
from agriseg.training.fit import UNKNOWN, Example, Schedule, compute_loss, fit

EQUAL_WEIGHTS = (1, 1)


def draw_signs(rng):
    """An easy task: the class of a pixel is the sign of its value."""
    inputs = rng.normal(size=(1, 8, 8)).astype(np.float32)
    positive = inputs[0] > 0
    return Example(inputs, targets=np.float32([~positive, positive]), weights=np.ones((8, 8)))


def make_network():
    """A tiny network, with the same weights every time."""
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.Conv2d(4, 2, 3, padding=1))


def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    def interrupt(done):
        if done > 0.55:
            raise KeyboardInterrupt

    schedule = Schedule(batch_size=2, learning_rate=0.1, steps=40)
    unbroken = make_network()
    fit(unbroken, draw_signs, EQUAL_WEIGHTS, schedule, tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        fit(make_network(), draw_signs, EQUAL_WEIGHTS, schedule, tmp_path / "broken", progress=interrupt)
    resumed = make_network()
    later_steps = []
    fit(resumed, draw_signs, EQUAL_WEIGHTS, schedule, tmp_path / "broken", progress=later_steps.append)

    assert len(later_steps) == 17
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    example = draw_signs(np.random.default_rng(1))
    predicted = resumed(torch.tensor(example.inputs)).argmax(dim=0).numpy()
    assert (predicted == example.targets[1]).mean() > 0.9


def test_the_best_weights_are_kept_and_not_the_last(tmp_path):
    scored = []

    def favour_third_round(network):
        scored.append(network[0].weight.clone())
        return -abs(len(scored) - 3)

    network = make_network()
    schedule = Schedule(batch_size=2, learning_rate=0.1, steps=24)
    fit(network, draw_signs, EQUAL_WEIGHTS, schedule, tmp_path / "checkpoint", validate=favour_third_round)
    assert len(scored) > 5
    assert torch.equal(network[0].weight, scored[2])


@pytest.mark.parametrize("frozen", [True, False])
def test_batch_norm_statistics_can_be_frozen(tmp_path, frozen):
    network = nn.Sequential(nn.BatchNorm2d(1), nn.Conv2d(1, 2, 1))
    example = Example(np.full((1, 4, 4), 9, "f4"), np.full((2, 4, 4), 0.5, "f4"), np.ones((4, 4), "f4"))
    schedule = Schedule(batch_size=2, learning_rate=1e-3, steps=3, freeze_batch_norm=frozen)
    fit(network, lambda _: example, EQUAL_WEIGHTS, schedule, tmp_path / "checkpoint")
    assert bool(network[0].running_mean == 0) == frozen


def test_a_time_budget_ends_the_run(tmp_path, monkeypatch):
    now = 0.0
    monkeypatch.setattr(time, "monotonic", lambda: now)

    def wait_2_s(_):
        nonlocal now
        now += 2

    state = TrainingState()
    schedule = Schedule(batch_size=2, learning_rate=0.1, seconds=60)
    fit(make_network(), draw_signs, EQUAL_WEIGHTS, schedule, tmp_path / "a", state=state, progress=wait_2_s)
    assert state.step == 30


def test_class_weights_do_not_inflate_a_class(tmp_path):
    def draw_blank(rng):
        """With nothing to see, a network can learn only how common each class is."""
        rare = rng.random((16, 16)) < 0.2
        return Example(np.zeros((1, 16, 16), np.float32), np.float32([~rare, rare]), np.ones((16, 16)))

    network = nn.Conv2d(1, 2, 1)
    fit(
        network,
        draw_blank,
        (0.2, 2),
        Schedule(batch_size=2, learning_rate=0.1, steps=150),
        tmp_path / "checkpoint",
    )
    assert network.bias.softmax(dim=0)[1].item() == pytest.approx(0.2, abs=0.04)


def test_an_unknown_extra_map_adds_nothing_to_the_loss():
    logits = torch.tensor([1.0, 2.0, 3.0]).view(1, 3, 1, 1)
    targets = torch.tensor([0.0, 1.0, UNKNOWN]).view(1, 3, 1, 1)
    weights = torch.ones(1, 1, 1), torch.ones(2)
    assert compute_loss(logits, targets, *weights) == compute_loss(logits[:, :2], targets[:, :2], *weights)


def test_a_damaged_checkpoint_gets_a_message(tmp_path):
    (tmp_path / "checkpoint").write_text("cut short")
    with pytest.raises(InputError, match="damaged"):
        TrainingState.load(tmp_path / "checkpoint")
