import numpy as np
import pytest

from agriseg.training.crowns import crown_targets
from agriseg.training.recipes import pictures, trees, trees_fast, weeds_nir, weeds_rgb
from agriseg.training.synthetic.field import field
from agriseg.training.synthetic.mixed import mixed_scenes, shaded_scenes, uneven_scenes
from agriseg.training.synthetic.orchard import Planting, orchard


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
    real = np.float32(
        [np.dstack([scene.image / 255, np.broadcast_to(kind, scene.image.shape)]) for kind in np.eye(3)]
    )
    made = (kind(real, range(3), trees.CARD.tile) for kind in (mixed_scenes, shaded_scenes, uneven_scenes))
    scenes = [trees_fast.packed(tile) for tiles in made for tile in tiles]
    outlined = [trees_fast.packed(next(pictures.outlined_tiles(data, trees.CARD.tile, 1)))]
    maize = weeds_rgb.real_site(data / "weedsgalore/2023-06-06_0161.labels.tif")
    fields = [weeds_rgb.generated_site(seed, [maize]) for seed in range(3)]
    for _ in range(8):
        for card, example in (
            (trees.CARD, next(trees.generated())),
            (trees_fast.CARD, trees_fast.draw(scenes, outlined, scenes, rng)),
            (weeds_nir.CARD, weeds_nir.draw(pool, rng)),
            (weeds_rgb.CARD, weeds_rgb.draw(maize, [maize], np.ones(1), fields, rng)),
        ):
            assert example.inputs.shape == (3, card.tile, card.tile) and np.isfinite(example.inputs).all()
            assert example.targets[: len(card.classes)].sum(0) == pytest.approx(1, abs=1e-3)
