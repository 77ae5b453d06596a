"""Band roles, empty ground, and reading a mosaic on another grid."""

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from rasterio.enums import Resampling

from agriseg import InputError
from agriseg.core.io.raster.window import Window
from agriseg.core.pipelines.mosaics import open_mosaic
from agriseg.jobs import TreesJob

RGB = ("red", "green", "blue")


def picture(bands=3, dtype="uint8", size=40):
    return np.random.default_rng(0).integers(20, 200, (bands, size, size)).astype(dtype)


def open_files(paths, **options):
    return open_mosaic(TreesJob(paths, "out.gpkg", **options))


def read(paths, **options):
    mosaic = open_files(paths, **options)
    return mosaic.read(mosaic.grid, mosaic.grid.window)


def test_names_give_the_roles_in_any_order_and_spelling(raster):
    values = picture(5, "uint16")
    bands, _ = read(raster(values, names=("NIR_842", "Red edge", "BLUE", "band 4: Red (668)", "g")))
    assert list(bands) == ["nir", "rededge", "blue", "red", "green"]
    assert np.array_equal(list(bands.values()), values)


def test_a_file_for_each_band_is_named_by_its_ending(raster):
    names = ("Red Hill_nir.tif", "Red Hill_red edge.tif", "result_Red.tif")
    assert open_files([raster(picture(1, "float32"), name) for name in names]).bands == ["nir", "rededge", "red"]


@pytest.mark.parametrize("count", [4, 5, 6])
def test_unnamed_bands_are_never_guessed_even_if_tagged_rgb(raster, count):
    path = raster(picture(count, "uint16"), photometric="rgb")
    with pytest.raises(InputError, match=rf"{count} bands.*`bands`"):
        open_files(path)
    assert open_files(path, bands=["-"] * (count - 2) + ["red", "NIR"]).sources[0].bands == {
        "red": count - 1,
        "nir": count,
    }


@pytest.mark.parametrize(
    ("bands", "cause"), [("red,green", "lists 2"), ("red,red,blue", "is red"), ("r,g,x", "'x'")]
)
def test_wrong_roles_name_their_cause(raster, bands, cause):
    with pytest.raises(InputError, match=cause):
        open_files(raster(picture()), bands=bands)


def test_bands_on_different_scales_are_not_mixed(raster):
    mosaic = open_files([raster(picture()), raster(picture(1, "float32"), "result_NIR.tif")])
    assert mosaic.select_bands(RGB).bands == list(RGB)
    with pytest.raises(InputError, match="different scales"):
        mosaic.select_bands(["nir", "red"])


@pytest.mark.parametrize(
    ("dtype", "fill", "alpha", "profile"),
    [
        ("uint8", None, True, {}),
        ("uint8", None, True, {"alpha": "unspecified", "photometric": "rgb"}),
        ("uint8", 0, False, {}),
        ("uint8", 255, False, {}),
        ("uint16", 7, False, {"nodata": 7, "photometric": "rgb"}),
        ("float32", np.nan, False, {"photometric": "rgb"}),
        ("float32", -10000, False, {"nodata": -10000, "photometric": "rgb"}),
    ],
    ids=["alpha", "untagged alpha", "black", "white", "nodata", "nan", "float nodata"],
)
def test_empty_ground_however_it_is_marked(raster, dtype, fill, alpha, profile):
    values, expected = picture(3, dtype), np.indices((40, 40))[1] >= 12
    if alpha:
        values = np.concatenate([values, [expected * np.uint8(255)]])
    else:
        values[:, ~expected] = fill
    bands, valid = read(raster(values, **profile))
    assert np.array_equal(valid, expected)
    assert np.array_equal(bands["red"], np.where(expected, values[0], 0))


def test_an_internal_mask_counts(raster):
    path, expected = raster(picture()), np.indices((40, 40))[0] > 9
    with rasterio.open(path, "r+") as dataset:
        dataset.write_mask(expected)
    assert np.array_equal(read(path)[1], expected)


def test_saturated_leaves_black_specks_and_white_roofs_stay_valid(raster):
    values = picture()
    values[1, 5:15, 5:15], values[:, 20:22, 20:22] = 255, 0
    assert read(raster(values, nodata=255))[1].all()
    values[:, 25:35, 25:35] = 255
    assert read(raster(values))[1].all()


def test_shrinking_averages_only_valid_pixels(raster):
    values = np.full((3, 40, 40), 100, np.uint8)
    values[:, :, :9] = 0
    mosaic = open_files(raster(values, cm=2.5))
    grid = mosaic.grid.fit_resolution(10, 10)
    bands, valid = mosaic.read(grid, grid.window)
    assert valid[0].tolist() == [False] * 2 + [True] * 8
    assert bands["red"][valid] == pytest.approx(100)


@given(st.floats(2, 30), st.integers(1, 30), st.integers(1, 30))
def test_a_pixel_does_not_depend_on_its_window(raster, cm, height, width):
    mosaic = open_files(raster(picture(size=30), cm=cm))
    grid = mosaic.grid.fit_resolution(10, 10)
    whole = grid.window.grow(3)
    bands, valid = mosaic.read(grid, whole)
    for window in whole.split(height, width)[::7][:8]:
        part, part_valid = mosaic.read(grid, window)
        assert np.array_equal(part["red"], bands["red"][window.slices_in(whole)])
        assert np.array_equal(part_valid, valid[window.slices_in(whole)])
    assert valid.sum() == valid[grid.window.slices_in(whole)].sum() > 0


def test_overviews_give_the_same_picture_in_the_same_place(raster, discs):
    path = raster(discs((803, 805), [(500, 300, 150)]), cm=2.5)
    grid = open_files(path).grid.fit_resolution(10, 10)
    before = open_files(path).read(grid, grid.window)[0]["red"]
    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([2, 4, 8], Resampling.average)
    assert open_files(path).sources[0].choose_overview(grid) == 0
    assert np.abs(open_files(path).read(grid, grid.window)[0]["red"] - before).max() < 15


@pytest.mark.parametrize("south_up", [False, True])
def test_bands_on_different_grids_are_aligned(raster, discs, south_up):
    red = raster(discs((60, 60), [(20, 25, 12)])[0], "red.tif")
    finer = discs((140, 140), [(60, 70, 24)])[0]
    place = (0.05, 0, 499_999, 0, 0.05, 4_499_994) if south_up else (0.05, 0, 499_999, 0, -0.05, 4_500_001)
    nir = raster(finer[::-1] if south_up else finer, "nir.tif", transform=rasterio.Affine(*place))
    bands, valid = read([red, nir])
    assert valid.all()
    assert np.abs(bands["nir"] - bands["red"]).mean() < 1


def test_the_level_ignores_empty_ground_and_scales_with_the_values(raster):
    values = picture(size=200)
    sparse = np.zeros((3, 3000, 3000), np.uint8)
    sparse[:, 2700:2900, 100:300] = values
    tiny = values * np.float32(1e-5)
    mosaics = [open_files(raster(v, f"{n}.tif", RGB, tiled=True)) for n, v in enumerate((values, sparse, tiny))]
    plain, mostly_empty, scaled = (mosaic.measure_level(mosaic.grid) for mosaic in mosaics)
    assert mostly_empty == pytest.approx(plain, rel=0.01)
    assert scaled == pytest.approx(plain * 1e-5, rel=1e-4)


def test_a_window_beyond_the_file_is_empty(raster):
    mosaic = open_files(raster(picture()))
    assert not mosaic.read(mosaic.grid, Window(100, 100, 120, 120))[1].any()


def test_a_wide_white_collar_is_not_taken_for_an_alpha_band(raster):
    values = np.full((4, 400, 400), 65535, np.uint16)
    values[:, 100:140, 100:140] = picture(4)
    with pytest.raises(InputError, match="4 bands"):
        open_files(raster(values, photometric="rgb"))
    assert read(raster(values), bands="green,red,rededge,nir")[1].sum() == 1600


def test_of_several_files_the_one_that_is_cut_short_is_named(raster):
    paths = [raster(picture(1, size=300), name) for name in ("a_red.tif", "b_nir.tif")]
    mosaic = open_files(paths)
    paths[0].write_bytes(paths[0].read_bytes()[:20_000])
    with pytest.raises(InputError, match=r"a_red\.tif, since it is damaged"):
        mosaic.sample_patches(mosaic.grid)
