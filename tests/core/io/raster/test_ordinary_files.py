"""Tiles, palettes, control points, presets and height models: the clean file's result, or the cause."""

import itertools

import cv2
import geopandas
import numpy as np
import pyproj
import pytest
import rasterio
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.control import GroundControlPoint

from agriseg import InputError, map_trees
from agriseg.core.pipelines.mosaics import open_heights, open_mosaic
from agriseg.jobs import TreesJob

PLACE = Affine(0.1, 0, 500_000, 0, -0.1, 4_500_000)


def picture(bands=3, dtype="uint8", size=60):
    return np.random.default_rng(0).integers(20, 200, (bands, size, size)).astype(dtype)


def open_files(paths, **options):
    return open_mosaic(TreesJob(paths, "out.gpkg", **options))


def assert_same(mosaic, values, valid=True):
    bands, known = mosaic.read(mosaic.grid, mosaic.grid.window)
    assert mosaic.grid.transform.almost_equals(PLACE, 1e-6) and pyproj.CRS(mosaic.grid.crs).to_epsg() == 32632
    assert (known == valid).all() and np.array_equal([*bands.values()], values * valid)


@settings(max_examples=10)
@given(st.integers(10, 50), st.integers(10, 50), st.integers(0, 4), st.permutations(range(4)))
def test_tiles_in_any_order_are_their_mosaic(raster, x, y, overlap, order):
    """Where tiles overlap, one's transparent edge does not hide the other."""
    values = picture()
    with_alpha = np.concatenate([values, np.full_like(values[:1], 255)])
    files = []
    for (top, bottom), (left, right) in itertools.product(((0, y), (y, 60)), ((0, x), (x, 60))):
        clear_rows = overlap if bottom < 60 else 0
        tile = np.pad(with_alpha[:, top:bottom, left:right], ((0, 0), (0, clear_rows), (0, 0)))
        place = PLACE @ Affine.translation(left, top)
        files.append(raster(tile, f"R&D <{len(files)}>.tif", transform=place, photometric="RGB", alpha="YES"))
    assert_same(open_files([files[number] for number in order]), values)
    assert_same(open_files(files[0].parent), values)


def test_tiles_of_separate_bands_and_a_tile_that_is_absent(raster):
    values, valid = picture(2, "float32"), np.ones((60, 60), bool)
    valid[30:, 30:] = False
    files = [
        raster(plane[y : y + 30, x : x + 30], f"{band}_{x}_{y}.tif", transform=PLACE @ Affine.translation(x, y))
        for band, plane in zip(("nir", "red"), values, strict=True)
        for x, y in ((0, 0), (30, 0), (0, 30))
    ]
    assert open_files(files).bands == ["nir", "red"]
    assert_same(open_files(files), values, valid)


def test_a_folder_of_tiles_takes_outputs_but_never_in_a_tiles_place(raster, discs, green_model, tmp_path):
    scene = discs((100, 200), [(100, 50, 20)])
    for x in (0, 100):
        raster(scene[..., x : x + 100], f"{x}.tif", transform=PLACE @ Affine.translation(x, 0))
    for _ in range(2):
        assert map_trees(tmp_path, tmp_path / "trees.gpkg", model=green_model, overwrite=True).count == 1
    with pytest.raises(InputError, match="already an input"):
        map_trees(tmp_path, tmp_path / "t.gpkg", model=green_model, classes=tmp_path / "0.tif", overwrite=True)


def test_a_palette_is_its_colours(raster):
    colours = np.random.default_rng(1).integers(20, 200, (256, 3))
    index = picture(1)
    path = raster(index)
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {number: (*colour, 255) for number, colour in enumerate(colours.tolist())})
    assert_same(open_files(path), colours[index[0]].transpose(2, 0, 1))


def test_a_world_file_with_its_prj(tmp_path):
    cv2.imwrite(tmp_path / "m.png", picture()[::-1].transpose(1, 2, 0))
    (tmp_path / "m.pgw").write_text("0.1\n0\n0\n-0.1\n500000.05\n4499999.95\n")
    (tmp_path / "m.prj").write_text(pyproj.CRS(32632).to_wkt("WKT1_ESRI"))
    assert_same(open_files(tmp_path / "m.png"), picture())


@pytest.mark.parametrize("bend", [0, 1e-3])
def test_control_points(raster, discs, green_model, tmp_path, bend):
    def place(column, row):
        return PLACE @ (column, row + bend * (column - 100) ** 2)

    points = [GroundControlPoint(y, x, *place(x, y)) for x, y in itertools.product((0, 100, 200), repeat=2)]
    mosaic = raster(discs((200, 200), [(100, 100, 20)]), transform=None, gcps=points)
    done = map_trees(mosaic, tmp_path / "trees.gpkg", model=green_model)
    tree = geopandas.read_file(done.output)
    assert np.allclose(tree[["x", "y"]], [place(100, 100)], 0, 0.1) and tree.crs == "EPSG:32632"
    assert done.area_m2 == pytest.approx(4 * np.pi, rel=0.03)


def roles(mosaic):
    return {role: band for source in mosaic.sources for role, band in source.bands.items()}


def test_a_sensor_never_overrules_names_nor_takes_transparency(raster):
    named = raster(picture(4, "uint16"), names=("Red", "Green", "NIR", "RedEdge"))
    assert roles(open_files(named, sensor="mavic-3m")) == {"red": 1, "green": 2, "nir": 3, "rededge": 4}
    with_alpha = raster(np.r_[picture(), np.full((1, 60, 60), 255, np.uint8)], photometric="RGB", alpha="YES")
    with pytest.raises(InputError, match="transparency, not nir"):
        open_files(with_alpha, sensor="mavic-3m")
    assert roles(open_files(raster(picture(4), photometric="RGB", alpha="YES"), sensor="mavic-3m"))["nir"] == 4


def test_opendronemap_sorts_every_camera_alike(raster):
    path, expected = raster(picture(4, "uint16")), {"red": 1, "green": 2, "nir": 3, "rededge": 4}
    assert roles(open_files(path, sensor="opendronemap")) == expected
    with rasterio.open(path, "r+") as file:
        file.update_tags(TIFFTAG_SOFTWARE="ODM 3.5.4")
    assert roles(open_files(path, sensor="mavic-3m")) == expected


def test_a_panchromatic_band_is_not_taken_for_red(raster):
    values = picture(6, "uint16")
    assert roles(open_files(raster(values), sensor="micasense-thermal"))["nir"] == 5
    values[5] = 2 * values[4] + values[5] // 4
    with pytest.raises(InputError, match="rededge-p"):
        open_files(raster(values), sensor="micasense-thermal")
    assert roles(open_files(raster(values), sensor="rededge-p")) == {
        "blue": 1,
        "green": 2,
        "red": 4,
        "rededge": 5,
        "nir": 6,
    }


def test_false_colour_is_refused_and_true_colour_never(raster, data):
    with rasterio.open(data / "weedmap/field_000.tif") as field:
        nir, green, red = field.read(window=((2400, 3000), (2400, 3000)))
    for bands in ([red, green, nir], [nir, red, green]):
        path = raster(np.stack(bands), photometric="RGB")
        with pytest.raises(InputError, match="`bands` red,green,nir"):
            open_files(path)
        assert open_files(path, sensor="rgb").bands == ["red", "green", "blue"]
    for name in ("potato/field.tif", "citrus/block_05.tif"):
        assert open_files(data / name).bands == ["red", "green", "blue"]


def test_one_index_band_asks_for_the_bands(raster):
    with pytest.raises(InputError, match="index or a grey picture is not enough"):
        open_files(raster(picture(1, "float32"), "ndvi.tif"))


@pytest.fixture
def tallest(raster, discs):
    """The greatest height that is read in an orchard of 3 m trees, whose heights are scaled and shifted."""
    scene = discs((660, 660), list(itertools.product(range(30, 660, 60), range(30, 660, 60), [18])))
    mosaic, canopy = raster(scene), (scene[0] == 60) * np.float32(3)

    def run(times=1, plus=0, unit=None, dtm=None):
        surface = raster(np.float32(canopy * times + plus), "surface.tif")
        with rasterio.open(surface, "r+") as file:
            file.units = [unit]
        if dtm is None:
            models = {"chm": surface}
        else:
            models = {"dsm": surface, "dtm": raster(np.full_like(canopy, dtm), "dtm.tif")}
        grid = open_files(mosaic).grid
        heights, _ = open_heights(TreesJob(mosaic, "out.gpkg", **models), grid).read(grid, grid.window)
        return heights.max()

    return run


@pytest.mark.parametrize(
    ("unit", "times"), [("centimetre", 100), ("Millimeters", 1000), ("US survey foot", 3.2808), ("m", 1)]
)
def test_heights_in_any_unit(tallest, unit, times):
    assert tallest(times, unit=unit) == pytest.approx(3, abs=0.001)


def test_open_ground_is_at_zero_or_the_job_says_why_not(tallest):
    slope = 1000 + np.linspace(0, 6, 660)
    assert [tallest(plus=slope, dtm=slope + offset) for offset in (-30, 0, 30)] == pytest.approx([3] * 3, abs=0.05)
    with pytest.raises(InputError, match=r"Open ground is at 100\d.* `dsm`"):
        tallest(plus=slope)
    with pytest.raises(InputError, match="300 m tall"):
        tallest(100)


@pytest.mark.parametrize("colour", [(255, 0, 255), (128, 128, 128)])
def test_a_collar_of_grey_or_of_a_pure_colour_is_empty(raster, colour):
    valid = np.pad(np.ones((40, 40), bool), 10)
    assert_same(open_files(raster(np.where(valid, picture(), np.uint8(colour)[:, None, None]))), picture(), valid)
