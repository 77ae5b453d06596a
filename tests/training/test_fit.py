import time

import numpy as np
import pytest
import torch

from agriseg import InputError
from agriseg.training.checkpoint import State
from agriseg.training.fit import Example, Schedule, fit


def halves(rng):
    inputs = rng.normal(size=(1, 8, 8)).astype(np.float32)
    return Example(inputs, np.float32([inputs[0] <= 0, inputs[0] > 0]), np.ones((8, 8)))


def fresh():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Conv2d(1, 4, 3, padding=1), torch.nn.Conv2d(4, 2, 3, padding=1))


def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    def interrupt(done):
        if done > 0.55:
            raise KeyboardInterrupt

    arguments = halves, (1, 1), Schedule(batch=2, rate=0.1, steps=40)
    fit(unbroken := fresh(), *arguments, tmp_path / "a")
    with pytest.raises(KeyboardInterrupt):
        fit(fresh(), *arguments, tmp_path / "b", progress=interrupt)
    seen = []
    fit(resumed := fresh(), *arguments, tmp_path / "b", progress=seen.append)
    assert len(seen) == 17
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    example = halves(np.random.default_rng(1))
    assert (resumed(torch.tensor(example.inputs)).argmax(0).numpy() == example.targets[1]).mean() > 0.9


def test_the_best_weights_are_kept_and_not_the_last(tmp_path):
    seen = []

    def validate(network):
        seen.append(network[0].weight.clone())
        return -abs(len(seen) - 3)

    fit(network := fresh(), halves, (1, 1), Schedule(2, 0.1, steps=24), tmp_path / "a", validate=validate)
    assert len(seen) > 5 and torch.equal(network[0].weight, seen[2])


def test_a_steady_schedule_keeps_the_batch_norms_statistics(tmp_path):
    network = torch.nn.Sequential(torch.nn.BatchNorm2d(1), torch.nn.Conv2d(1, 2, 1))
    example = Example(np.full((1, 4, 4), 9, "f4"), np.full((2, 4, 4), 0.5, "f4"), np.ones((4, 4), "f4"))
    for steady in (True, False):
        fit(network, lambda _: example, (1, 1), Schedule(2, 1e-3, 3, steady=steady), tmp_path / str(steady))
        assert bool(network[0].running_mean == 0) == steady


def test_a_time_budget_ends_the_run(tmp_path, monkeypatch):
    clock, state = [0.0], State()
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    schedule = Schedule(2, 0.1, seconds=60)
    fit(
        fresh(),
        halves,
        (1, 1),
        schedule,
        tmp_path / "a",
        state=state,
        progress=lambda _: clock.insert(0, clock[0] + 2),
    )
    assert state.step == 30


def test_class_weights_do_not_inflate_a_class(tmp_path):
    def blind(rng):
        rare = rng.random((16, 16)) < 0.2
        return Example(np.zeros((1, 16, 16), np.float32), np.float32([~rare, rare]), np.ones((16, 16)))

    fit(network := torch.nn.Conv2d(1, 2, 1), blind, (0.2, 2), Schedule(2, 0.1, steps=150), tmp_path / "a")
    assert network.bias.softmax(0)[1].item() == pytest.approx(0.2, abs=0.04)


def test_a_damaged_checkpoint_gets_a_message(tmp_path):
    (tmp_path / "a").write_text("cut short")
    with pytest.raises(InputError, match="damaged"):
        State.load(tmp_path / "a")
