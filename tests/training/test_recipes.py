"""Each recipe draws examples that fit its card. Nothing is trained."""

from functools import partial

import numpy as np
import pytest
import torch

from agriseg.training.fit import Example
from agriseg.training.recipes import trees, trees_fast, weeds_nir, weeds_rgb
from agriseg.training.recipes.collages import Collages
from agriseg.training.recipes.feature_cache import load_or_encode
from agriseg.training.recipes.field_examples import FieldExamples
from agriseg.training.recipes.field_pictures import SETS, generate_picture, read_pictures
from agriseg.training.recipes.pictures import cut_outlined_tiles
from agriseg.training.recipes.weednet import read_frames
from agriseg.training.synthetic.orchard_tiles import (
    generate_mixed_tiles,
    generate_plain_tiles,
    generate_shaded_tiles,
    generate_uneven_tiles,
)

SIZE = trees.CARD.tile


def check_examples(card, draw):
    rng = np.random.default_rng(0)
    for _ in range(8):
        example = draw(rng)
        assert example.inputs.shape == (3, card.tile, card.tile)
        assert np.isfinite(example.inputs).all()
        assert example.weights.shape == (card.tile, card.tile)
        # pytest.approx would compare the pixels one by one in Python, which takes seconds.
        np.testing.assert_allclose(example.targets[: len(card.classes)].sum(axis=0), 1, rtol=0, atol=1e-3)


@pytest.fixture(scope="module")
def plain_tile():
    return next(generate_plain_tiles([0], SIZE))


def test_trees_examples_fit_the_card(plain_tile):
    examples = trees.augment_tiles([plain_tile] * 8, seed=1)
    check_examples(trees.CARD, lambda _: next(examples))


def test_trees_fast_examples_fit_the_card(data, plain_tile):
    # One picture stands for a real one of each kind: open ground, foliage and hedgerow.
    rgb = plain_tile[..., :3]
    real = np.float32([np.dstack([rgb, np.broadcast_to(one_hot, rgb.shape)]) for one_hot in np.eye(3)])
    generated = [
        trees_fast.quantize_tile(tile)
        for generate in (generate_mixed_tiles, generate_shaded_tiles, generate_uneven_tiles)
        for tile in generate(real, range(3), SIZE)
    ]
    outlined = trees_fast.quantize_tile(next(cut_outlined_tiles(data, SIZE, tiles_each=1)))
    tiles = trees_fast.TreeTiles(distilled=generated, outlined=[outlined], generated=generated)
    check_examples(trees_fast.CARD, partial(trees_fast.draw_example, tiles))


def test_weeds_nir_examples_fit_the_card(data):
    coloured = Collages(*read_pictures(data, SETS[1:2]), [], weeds_nir.CARD.tile, generated_share=0)
    images = weeds_nir.NirImages(read_frames(data / "weednet/train"), coloured, [weeds_nir.generate_image(0)])
    check_examples(weeds_nir.CARD, partial(weeds_nir.draw_example, images))


def test_weeds_rgb_examples_fit_the_card(data):
    maize = [field_set for field_set in SETS if field_set.folder == "weedsgalore"]
    collages = Collages(*read_pictures(data, maize), [generate_picture(0)], weeds_rgb.CARD.tile)
    frames = {kind: [np.ones((99, 99, 4), np.float32)] for kind in (1, 2)}
    check_examples(weeds_rgb.CARD, FieldExamples(collages, frames, weeds_rgb.PIXEL_CM, weednet_share=0.3))


def test_a_second_run_reads_features_from_the_cache(tmp_path):
    class Doubler(torch.nn.Linear):
        def encode(self, batch):
            return 2 * batch

    network, path = Doubler(1, 1), tmp_path / "tiles.npz"
    examples = [Example(np.full((3, 4, 4), n, np.float32), np.ones((2, 4, 4)), np.ones((4, 4))) for n in (1, 2)]
    for given in (examples, []):
        assert [example.inputs.mean() for example in load_or_encode(network, given, path)] == [2, 4]
    assert list(tmp_path.iterdir()) == [path]
