"""Bands out of register, and the sample of patches that they are measured on."""

import logging
import pickle

import numpy as np
import pytest
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from agriseg.core.io.raster.mosaic import Mosaic
from agriseg.core.io.raster.patches import Patch, collect_patches
from agriseg.core.io.raster.registration import measure_shifts
from agriseg.core.io.raster.window import Window

SIZE = 160
CORNER = Affine(0.01, 0, 500_000, 0, -0.01, 4_500_000)


def field():
    """Plants in rows, which are bright in NIR and dark in red, on soil that is alike in all bands."""
    random = np.random.default_rng(0)
    soil = 100 + 40 * ndimage.gaussian_filter(random.normal(size=(SIZE, SIZE)), 1)
    rows = 0.08 * np.sin(np.arange(SIZE) * 2 * np.pi / 10)
    is_plant = ndimage.gaussian_filter(random.normal(size=(SIZE, SIZE)), 2) + rows > 0.08
    leaves = {"nir": 200, "red": 30, "green": 130}
    return {
        role: ndimage.gaussian_filter(np.where(is_plant, leaf, soil), 0.7).astype("float32")
        for role, leaf in leaves.items()
    }


FIELD = field()


def moved(role, across, down):
    return ndimage.shift(FIELD[role], (down, across), mode="grid-wrap")


def measure(**bands):
    return measure_shifts([Patch(bands, np.ones_like(bands["red"], bool))])


def read(mosaic):
    return mosaic.read(mosaic.grid, mosaic.grid.window)


@pytest.fixture
def stack(raster):
    def write(name="mosaic.tif", transform=CORNER, **bands):
        return str(raster(np.stack(list(bands.values())), name, names=tuple(bands), transform=transform))

    return write


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(1.2, 11), st.floats(0, 2 * np.pi))
def test_a_shift_is_measured_to_a_fraction_of_a_pixel(length, angle):
    shift = length * np.cos(angle), length * np.sin(angle)
    assert measure(nir=moved("nir", *shift), red=FIELD["red"]) == {"nir": pytest.approx(shift, abs=0.2)}


@pytest.mark.parametrize("odd", FIELD)
def test_the_band_that_disagrees_with_the_others_moves(odd):
    assert measure(**FIELD | {odd: moved(odd, -4, 2)}) == {odd: pytest.approx((-4, 2), abs=0.2)}


def test_nothing_moves_without_clear_evidence():
    assert not measure(nir=moved("nir", 0.5, 0), red=FIELD["red"])
    assert not measure(nir=moved("nir", 20, 0), red=FIELD["red"])
    assert not measure(nir=np.ones((SIZE, SIZE), "float32"), red=FIELD["red"])
    assert not measure(nir=np.where(FIELD["nir"] > 190, np.float32(3e38), 0), red=FIELD["red"])
    two_shifts = np.vstack([moved("nir", 5, 0)[: SIZE // 2], moved("nir", -5, 0)[SIZE // 2 :]])
    assert not measure(nir=two_shifts, red=FIELD["red"])

    random = np.random.default_rng(0)
    for size in range(1, 60):
        nir, red = ndimage.gaussian_filter(random.random((2, size, size), "float32"), (0, 1, 1))
        assert not measure(nir=nir, red=red)


def test_the_rim_of_the_valid_ground_does_not_hide_a_shift():
    valid = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(SIZE, SIZE)), 3) > 0
    bands = {"nir": moved("nir", 4, 0) * valid, "red": FIELD["red"] * valid}
    assert measure_shifts([Patch(bands, valid)]) == {"nir": pytest.approx((4, 0), abs=0.3)}


def test_a_mosaic_that_is_in_register_or_blank_is_left_alone(stack):
    for bands in (FIELD, {role: band * 0 for role, band in FIELD.items()}, {"red": FIELD["red"]}):
        mosaic = Mosaic.open([stack(**bands)])
        assert mosaic.register_bands(mosaic.grid) is mosaic


def test_reading_undoes_a_shift_and_leaves_out_ground_that_lacks_a_band(stack, caplog):
    bands = {"nir": moved("nir", 3, -2), "red": FIELD["red"].copy()}
    for band in bands.values():
        band[60:80, 60:80] = np.nan
    mosaic = Mosaic.open([stack(**bands)])
    with caplog.at_level(logging.INFO):
        registered = mosaic.register_bands(mosaic.grid)
    assert "moving nir by 3.6 cm" in caplog.text
    assert repr(pickle.loads(pickle.dumps(registered))) == repr(mosaic.register_bands(mosaic.grid))
    assert registered.register_bands(mosaic.grid) is registered

    expected = np.ones((SIZE, SIZE), bool)
    expected[:2] = expected[:, -3:] = expected[60:80, 60:80] = expected[62:82, 57:77] = False
    values, valid = read(registered)
    assert np.array_equal(valid, expected)
    for role in bands:
        assert np.allclose(values[role], FIELD[role] * expected, atol=1e-3)


def test_a_band_that_needs_no_resampling_is_not_blurred(stack):
    nir = moved("nir", 2.3, 0)
    mosaic = Mosaic.open([stack(nir=nir, red=FIELD["red"])])
    values, _ = read(mosaic.register_bands(mosaic.grid))
    assert np.array_equal(values["nir"][:, :-2], nir[:, 2:])


@pytest.mark.parametrize("scale", [0.3, 1, 1.6])
def test_any_grid_and_any_window_is_read_in_register(stack, scale):
    clean = Mosaic.open([stack("clean.tif", **FIELD)])
    mosaic = Mosaic.open([stack(**FIELD | {"nir": moved("nir", 9, -4)})])
    grid = mosaic.grid.scale_pixels(scale, scale)
    registered = mosaic.register_bands(grid)
    values, valid = registered.read(grid, grid.window)
    expected, _ = clean.read(grid, grid.window)
    assert np.abs(values["nir"] - expected["nir"])[valid].mean() < 2

    window = Window(17, 0, 58, 33)
    part, part_valid = registered.read(grid, window)
    assert np.array_equal(part["nir"], values["nir"][window.slices_in(grid.window)])
    assert np.array_equal(part_valid, valid[window.slices_in(grid.window)])


@pytest.mark.parametrize("layout", ["finer", "flipped"])
def test_a_band_in_a_file_with_another_grid_is_moved_too(stack, layout):
    nir = moved("nir", 4, 3)
    if layout == "finer":
        nir, change = nir.repeat(2, 0).repeat(2, 1), Affine.scale(0.5)
    else:
        nir, change = nir[::-1], Affine.translation(0, SIZE) @ Affine.scale(1, -1)
    mosaic = Mosaic.open([stack("a.tif", red=FIELD["red"]), stack("b.tif", CORNER @ change, nir=nir)])
    values, valid = read(mosaic.register_bands(mosaic.grid))
    assert valid.sum() == (SIZE - 4) * (SIZE - 3)
    assert np.abs(values["nir"] - FIELD["nir"])[valid].mean() < 1


def sample(whole, ground, in_strips):
    """The corners of the patches from a mosaic that is valid only on `ground`, and the pixels that were read."""
    windows = []

    def read_places(window):
        windows.append(window)
        rows, columns = np.ogrid[window.top : window.bottom, window.left : window.right]
        valid = np.zeros(window.shape, bool)
        valid[ground.clip(window).slices_in(window)] = True
        places = {"x": np.broadcast_to(columns, valid.shape), "y": np.broadcast_to(rows, valid.shape)}
        return places, valid

    patches = collect_patches(read_places, whole, in_strips)
    assert all(patch.valid.any() for patch in patches)
    corners = np.array([(patch.bands["x"][0, 0], patch.bands["y"][0, 0]) for patch in patches])
    return corners, sum(np.prod(window.shape) for window in windows)


@pytest.mark.parametrize("in_strips", [False, True])
def test_the_sample_is_bounded_and_finds_the_ground(in_strips):
    whole = Window(0, 0, 8000, 8000)
    corners, pixels_read = sample(whole, whole, in_strips)
    assert pixels_read < 10_000_000
    assert np.histogram2d(*corners.T, bins=2, range=[(0, 8000)] * 2)[0].min() >= len(corners) / 8

    corners, pixels_read = sample(whole, Window(6000, 500, 6800, 1300), in_strips)
    assert len(corners) >= 4
    assert pixels_read < 32_000_000

    tiny = Window(0, 0, 3, 2)
    assert len(sample(tiny, tiny, in_strips)[0]) == 1
