"""Tiles blend without seams, and neither blocks nor an area of interest change a pixel."""

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st

from agriseg.core.inference.plan import Plan
from agriseg.core.inference.predict import predict_block
from agriseg.core.inference.stitch import MAX_SCORE, stitch
from agriseg.core.inference.tiling import Tiling
from agriseg.core.io.raster.window import Window
from agriseg.core.models import catalog
from agriseg.core.pipelines import segment
from agriseg.core.pipelines.mosaics import open_mosaic
from agriseg.jobs import SegmentJob

sides = st.integers(1, 260)


def plan_for(path, model, **options):
    job = SegmentJob(path, "out.tif", model=model, **options)
    return Plan.make(open_mosaic(job), catalog.load(model).card, job.resolution, job.area)


def predict(plan, network):
    blocks = plan.tiling.blocks(plan.window, in_strips=False)
    return stitch((predict_block(plan, network, block) for block in blocks), overlap=16)


def whole_tile_network(tiles):
    """A network whose answer depends on the whole tile, so that any slip in the tiling shows."""
    share = (tiles[:, :1] + tiles.mean((1, 2, 3), keepdims=True)) % 1
    return np.concatenate([share, 1 - share], axis=1)


def assemble(blocks, window):
    scores = np.zeros((2, *window.shape), int)
    for block in blocks:
        scores[:, *block.window.slices_in(window)] += block.scores
    return scores


@given(sides, sides, st.sampled_from([(32, 16), (64, 16), (96, 48)]), st.booleans())
def test_the_weights_of_all_tiles_add_up_to_one(height, width, size, in_strips):
    tiling, whole = Tiling(*size), Window(0, 0, width, height)
    total = np.zeros((height + 96, width + 96))
    for block in tiling.blocks(whole, in_strips):
        for tile in tiling.tiles(block):
            total[tile.slices_in(whole)] += tiling.weights(tile)
    assert total[:height, :width] == pytest.approx(1, abs=1e-6)


@given(sides, sides, st.integers(1, 4), st.integers(1, 4))
def test_scores_do_not_depend_on_the_block_size(raster, green_model, height, width, down, across):
    plan = plan_for(raster(np.random.default_rng(0).integers(1, 250, (3, height, width), np.uint8)), green_model)
    blocks = [
        predict_block(plan, whole_tile_network, window) for window in plan.window.split(48 * down, 48 * across)
    ]
    scores = assemble(stitch(blocks, 16), plan.window)
    assert np.array_equal(scores, assemble(predict(plan, whole_tile_network), plan.window))
    assert np.abs(scores.sum(0) - MAX_SCORE).max() <= 8


def test_tiles_that_disagree_leave_no_seam(raster, green_model):
    answers = iter(np.resize([0, 1, 1, 0, 1], 99))

    def changeable_network(tiles):
        return np.stack([np.full((2, 64, 64), next(answers), np.float32) for _ in tiles])

    plan = plan_for(raster(np.full((3, 200, 200), 90, np.uint8)), green_model)
    scores = (
        assemble(stitch([predict_block(plan, changeable_network, plan.window)], 16), plan.window)[0] / MAX_SCORE
    )
    assert np.ptp(scores) > 0.99
    assert max(np.abs(np.diff(scores, axis=axis)).max() for axis in (0, 1)) < 0.11


def test_empty_ground_is_skipped(raster, green_model):
    values = np.zeros((3, 480, 480), np.uint8)
    values[:, 20:40, 20:40] = 90
    batch_sizes = []

    def counting_network(tiles):
        batch_sizes.append(len(tiles))
        return whole_tile_network(tiles)

    list(predict(plan_for(raster(values), green_model), counting_network))
    assert sum(batch_sizes) == 1


def test_an_area_of_interest_changes_no_pixel_inside_it(raster, layer, toy_model, tmp_path):
    model = toy_model(("red",), ("low", "high"), [[0], [9]], [3.6, 0], context=1)
    mosaic = raster(np.random.default_rng(0).integers(1, 250, (3, 300, 300), np.uint8))
    area = layer([shapely.Point(500_019, 4_499_982).buffer(4)])
    segment.run(SegmentJob(mosaic, tmp_path / "all.tif", model=model))
    result = segment.run(SegmentJob(mosaic, tmp_path / "part.tif", model=model, area=area))
    with rasterio.open(tmp_path / "all.tif") as whole, rasterio.open(tmp_path / "part.tif") as part:
        found = part.read(1)
        expected = whole.read(1, window=whole.window(*part.bounds).round_offsets().round_lengths())
    assert set(np.unique(found)) == {0, 1, 255}
    assert np.array_equal(found[found != 255], expected[found != 255])
    assert result.mapped_m2 == pytest.approx((found != 255).sum() / 100) == pytest.approx(np.pi * 16, rel=0.01)


def test_the_class_raster_is_georeferenced_compressed_and_masked(raster, discs, green_model, tmp_path):
    values = discs((150, 130), [(60, 70, 30)])
    values[:, :10] = 0
    mosaic = raster(values)
    segment.run(SegmentJob(mosaic, tmp_path / "c.tif", model=green_model, probabilities=tmp_path / "p.tif"))
    with rasterio.open(mosaic) as source, rasterio.open(tmp_path / "c.tif") as classes:
        assert (classes.crs, classes.transform, classes.nodata) == (source.crs, source.transform, 255)
        assert classes.compression and classes.colormap(1)[1] != classes.colormap(1)[0]
        assert np.array_equal(classes.read(1), np.where(values[0] == 0, 255, values[0] == 60))
    with rasterio.open(tmp_path / "p.tif") as probabilities:
        assert probabilities.descriptions == ("background", "canopy")
        assert probabilities.read()[:, 70, 60].tolist() == pytest.approx([1, 99], abs=1)
