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

ONE_BLOCK = 99  # A block size that holds any of the random rasters whole.


@st.composite
def class_rasters(draw):
    """From single-pixel confetti, full of holes and corner contacts, to large blobs."""
    rng = np.random.default_rng(draw(st.integers(0, 9999)))
    height, width = draw(st.integers(1, 40)), draw(st.integers(1, 40))
    sigma = draw(st.sampled_from([0, 0.8, 2]))
    scores = ndimage.gaussian_filter(rng.random((3, height, width)), (0, sigma, sigma))
    return scores.argmax(axis=0)


def trace_batches(classes, block_size):
    height, width = classes.shape
    whole = Window(0, 0, width, height)
    padded = np.pad(classes, 1)
    blocks = []
    for window in whole.split(block_size, block_size + 1):
        regions = padded[window.grow(1).slices_in(whole.grow(1))]
        blocks.append(trace_block(window, regions, {"class": classes[window.slices_in(whole)]}))
    return list(join_blocks(blocks))


def join_objects(batches):
    return pd.concat([batch.objects for batch in batches])


def smooth_outlines(batches, height):
    return np.concatenate([layer.geometry.to_numpy() for layer in smooth_batches(batches, height)])


def assert_valid_whole_and_exact(objects, classes):
    shapes = objects.geometry.to_numpy()
    assert len(objects) == label(classes, connectivity=1).max()
    assert shapely.is_valid(shapes).all()
    assert (shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON).all()
    assert np.array_equal(shapely.area(shapes), objects["pixels"])
    if len(objects):
        assert np.array_equal(rasterize(zip(shapes, objects["class"], strict=True), classes.shape), classes)


def assert_valid_and_apart(shapes):
    assert shapely.is_valid(shapes).all()
    first, second = shapely.STRtree(shapes).query(shapes, "intersects")
    is_pair = first != second
    assert shapely.touches(shapes[first[is_pair]], shapes[second[is_pair]]).all()


def assert_same_shapes(shapes, expected):
    assert list(shapely.to_wkb(shapes)) == list(shapely.to_wkb(expected))


@settings(max_examples=100)
@given(class_rasters(), st.integers(3, 20))
def test_polygons_and_smoothed_outlines_are_sound_and_free_of_the_block_size(classes, block_size):
    """Small blocks are slow to trace, so each raster is traced once for all these checks."""
    in_blocks = trace_batches(classes, block_size)
    in_one = trace_batches(classes, ONE_BLOCK)

    objects = join_objects(in_blocks)
    assert_valid_whole_and_exact(objects, classes)
    assert_same_shapes(objects.geometry, join_objects(in_one).geometry)

    outlines = smooth_outlines(in_blocks, len(classes))
    assert_valid_and_apart(outlines)
    assert_same_shapes(outlines, smooth_outlines(in_one, len(classes)))


@settings(max_examples=60)
@given(class_rasters(), st.integers(21, 45))
def test_polygons_from_large_blocks_are_valid_whole_and_rasterize_back(classes, block_size):
    assert_valid_whole_and_exact(join_objects(trace_batches(classes, block_size)), classes)


@pytest.mark.parametrize("count", [2**15 - 1, 2**15])
def test_more_regions_than_16_bits_hold_get_a_label_each(count):
    stripes = 1 + np.arange(count)[None] % 2
    traced = trace_block(Window(0, 0, *stripes.shape[::-1]), np.pad(stripes, 1), {})
    assert np.array_equal(traced.pieces.index, np.arange(count)) and traced.pieces.geometry.notna().all()


@given(st.floats(4, 60), st.floats(0, 1))
def test_a_smoothed_disc_is_round_and_keeps_its_area(discs, radius, shift):
    pixels = discs((200, 260), [(100 + shift, 100, radius)])[0] == 60
    (outline,) = smooth_outlines(trace_batches(pixels.astype(int), 64), len(pixels))
    assert outline.area == pytest.approx(pixels.sum(), rel=0.01)
    # A staircase is 27 % longer.
    assert outline.length == pytest.approx(2 * np.sqrt(np.pi * pixels.sum()), rel=0.02)
