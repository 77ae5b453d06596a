import numpy as np
import pytest
import torch

from agriseg.core.networks import ARCHITECTURES
from agriseg.training import fit as fitting
from agriseg.training.crowns import crown_targets
from agriseg.training.fit import Example, Schedule, fit
from agriseg.training.recipes import trees, weeds_nir
from agriseg.training.scenes.field import field
from agriseg.training.scenes.orchard import Planting, orchard


def halves(rng):
    inputs = rng.normal(size=(1, 8, 8)).astype(np.float32)
    return Example(inputs, np.float32([inputs[0] <= 0, inputs[0] > 0]), np.ones((8, 8)))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_weight_of_a_network_shapes_a_full_size_output(name):
    network = ARCHITECTURES[name](4, 5, False)
    logits = network(torch.rand(2, 4, 64, 96))
    logits.sum().backward()
    assert logits.shape == (2, 5, 64, 96)
    assert all(weight.grad is not None for weight in network.parameters())


def test_fitting_learns_and_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    def draw(rng):
        drawn.append(1)
        if len(drawn) == 25:
            raise KeyboardInterrupt
        return halves(rng)

    monkeypatch.setattr(fitting, "CHECKPOINT_STEPS", 10)
    drawn, arguments = [], (draw, 2, Schedule(steps=40, batch=1, rate=0.3), tmp_path / "checkpoint.safetensors")
    with pytest.raises(KeyboardInterrupt):
        fit(torch.nn.Conv2d(1, 2, 1), *arguments)
    fit(network := torch.nn.Conv2d(1, 2, 1), *arguments)
    assert len(drawn) == 25 + 20
    assert network(torch.tensor([[[[-1.0, 1.0]]]])).argmax(1).tolist() == [[[0, 1]]]


def test_scenes_repeat_from_their_seeds():
    assert np.array_equal(orchard(5, 96).image, orchard(5, 96).image)
    assert not np.array_equal(orchard(5, 96).image, orchard(6, 96).image)
    assert np.array_equal(field(5, 96).image, field(5, 96).image)


def test_an_orchard_has_the_crowns_of_its_planting():
    crowns = orchard(1, 320, Planting(diameter=30, tree_gap=50, row_gap=60, missing=0)).crowns
    assert np.median(np.unique(crowns, return_counts=True)[1]) == pytest.approx(np.pi * 15**2, rel=0.3)
    core = crown_targets(crowns)[..., 1]
    assert all(core[crowns == number].max() == 1 for number in np.unique(crowns[100:200, 100:200])[1:])


def test_generated_plants_are_brighter_than_soil_in_the_infrared():
    scene = field(3)
    ratio = scene.image[..., 3] / scene.image[..., 0]
    assert min(np.median(ratio[scene.classes == kind]) for kind in (1, 2)) > 1.3 * np.median(
        ratio[scene.classes == 0]
    )


def test_the_recipes_draw_examples_that_fit_their_cards(data):
    rng, scene = np.random.default_rng(0), orchard(0, trees.CARD.tile)
    pool = weeds_nir.Pool(weeds_nir.real_frames(data / "weednet/train"), [weeds_nir.generated_scene(0)])
    real = trees.packed(scene.image / 255, crown_targets(scene.crowns))[None]
    scenes = [next(trees.generated(real.repeat(20, 0)))]
    for _ in range(8):
        for card, example in (
            (trees.CARD, trees.draw(real, scenes, rng)),
            (weeds_nir.CARD, weeds_nir.draw(pool, rng)),
        ):
            assert example.inputs.shape == (3, card.tile, card.tile) and np.isfinite(example.inputs).all()
            assert example.targets[: len(card.classes)].sum(0) == pytest.approx(1, abs=1e-3)
