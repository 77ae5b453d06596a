import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.features import rasterize
from scipy import ndimage
from skimage.measure import label

from agriseg.core.io.raster.window import Window
from agriseg.core.polygonize.join import join_blocks
from agriseg.core.polygonize.smooth import smooth_batches
from agriseg.core.polygonize.trace import trace_block
from agriseg.core.trees.split import split_canopy


@st.composite
def class_rasters(draw):
    """From single-pixel confetti, full of holes and corner contacts, to large blobs."""
    rng, shape = np.random.default_rng(draw(st.integers(0, 9999))), draw(st.tuples(*[st.integers(1, 40)] * 2))
    return ndimage.gaussian_filter(rng.random((3, *shape)), (0, *[draw(st.sampled_from([0, 0.8, 2]))] * 2)).argmax(
        0
    )


def batches(classes, block):
    whole, padded = Window(0, 0, *classes.shape[::-1]), np.pad(classes, 1)
    return join_blocks(
        trace_block(
            window, padded[window.grown(1).within(whole.grown(1))], {"class": classes[window.within(whole)]}
        )
        for window in whole.split(block, block + 1)
    )


def objects(classes, block):
    return pd.concat([batch.objects for batch in batches(classes, block)])


def outlines(classes, block):
    return pd.concat(list(smooth_batches(batches(classes, block), len(classes)))).geometry.to_numpy()


def canopy(discs, circles, shape=(200, 260)):
    return discs(shape, circles)[0] == 60


@settings(max_examples=100)
@given(class_rasters(), st.integers(3, 45))
def test_polygons_are_valid_whole_and_rasterize_back(classes, block):
    found = objects(classes, block)
    assert len(found) == label(classes, connectivity=1).max()
    assert (
        shapely.is_valid(found.geometry.to_numpy()).all()
        and (shapely.get_type_id(found.geometry.to_numpy()) == 3).all()
    )
    assert np.array_equal(shapely.area(found.geometry.to_numpy()), found["pixels"])
    if len(found):
        assert np.array_equal(
            rasterize(zip(found.geometry.to_numpy(), found["class"], strict=True), classes.shape), classes
        )


@given(class_rasters(), st.integers(3, 20))
def test_polygons_and_their_order_do_not_depend_on_the_block_size(classes, block):
    assert list(shapely.to_wkt(objects(classes, block).geometry.to_numpy())) == list(
        shapely.to_wkt(objects(classes, 99).geometry.to_numpy())
    )


@settings(max_examples=100)
@given(class_rasters(), st.integers(3, 20))
def test_smoothed_outlines_are_valid_apart_and_free_of_the_block_size(classes, block):
    shapes = outlines(classes, block)
    assert shapely.is_valid(shapes).all()
    first, second = shapely.STRtree(shapes).query(shapes, "intersects")
    assert shapely.touches(shapes[first], shapes[second])[first != second].all()
    assert list(shapely.to_wkb(shapes)) == list(shapely.to_wkb(outlines(classes, 99)))


@given(st.floats(4, 60), st.floats(0, 1))
def test_a_smoothed_disc_is_round_and_keeps_its_area(discs, radius, shift):
    pixels = canopy(discs, [(100 + shift, 100, radius)])
    (outline,) = outlines(pixels.astype(int), 64)
    assert outline.area == pytest.approx(pixels.sum(), rel=0.01)
    # A staircase is 27 % longer.
    assert outline.length == pytest.approx(2 * np.sqrt(np.pi * pixels.sum()), rel=0.02)


def test_one_lobed_crown_and_two_touching_crowns_are_three_trees(discs):
    lobes = [(60 + 17 * np.cos(turn), 60 + 17 * np.sin(turn), 10) for turn in np.arange(6) * 1.05]
    mask = canopy(discs, [(60, 60, 17), *lobes, (150, 120, 22), (188, 125, 20)])
    crowns = split_canopy(mask, None, (0.1, 0.1))
    assert np.array_equal(crowns > 0, mask)
    assert len(np.unique(crowns[mask])) == 3
    assert crowns[120, 150] != crowns[125, 188]


@pytest.mark.parametrize("radius", [7, 20, 55])
def test_splitting_needs_no_crown_size(discs, radius):
    mask = canopy(discs, [(70, 100, radius), (70 + 1.7 * radius, 100, radius)])
    _, sizes = np.unique(split_canopy(mask, None, (0.1, 0.1))[mask], return_counts=True)
    assert sizes == pytest.approx([mask.sum() / 2] * 2, rel=0.08)


def test_a_gap_in_a_crown_does_not_split_it(discs):
    mask = canopy(discs, [(100, 100, 25)]) & ~canopy(discs, [(100, 100, 3), (110, 92, 2)])
    assert len(np.unique(split_canopy(mask, None, (0.1, 0.1))[mask])) == 1


def test_the_core_map_splits_a_row_that_has_no_waist():
    mask = np.pad(np.ones((40, 120), bool), 10)
    core = np.uint8(255 * np.abs(np.sin((np.arange(140) - 10) * np.pi / 40))) * mask
    assert len(np.unique(split_canopy(mask, None, (0.1, 0.1))[mask])) == 1
    assert len(np.unique(split_canopy(mask, core, (0.1, 0.1))[mask])) == 3


def test_unbroken_canopy_is_handled():
    assert len(np.unique(split_canopy(np.ones((50, 50), bool), None, (0.1, 0.2)))) == 1
