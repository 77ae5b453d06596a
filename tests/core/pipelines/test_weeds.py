import geopandas
import numpy as np
import pytest
import rasterio
import shapely

from agriseg import InputError, map_weeds


@pytest.fixture
def field(raster):
    nir = np.full((100, 300), 100, np.uint16)
    nir[10:12, 20:25] = 230  # A 10 px weed.
    nir[50:53, :] = 230  # A long one.
    nir[70:90, 40:60] = 900  # Crop.
    return raster(np.stack([np.full_like(nir, 100), nir]), names=("red", "nir"))


def test_weeds_and_crop_follow_the_pixels(field, ndvi_model, tmp_path):
    paths = {"crop": tmp_path / "crop.shp", "classes": tmp_path / "classes.tif"}
    result = map_weeds(field, tmp_path / "weeds", model=ndvi_model, **paths)
    weeds = geopandas.read_file(tmp_path / "weeds.gpkg")
    assert list(weeds.columns) == ["patch_id", "area_m2", "conf", "geometry"]
    assert weeds.area_m2.tolist() == [0.1, 9.0]
    assert weeds.geometry[0].bounds == pytest.approx((500_002, 4_499_998.8, 500_002.5, 4_499_999), abs=1e-6)
    assert geopandas.read_file(paths["crop"]).area_m2.tolist() == [4.0]
    assert (result.count, result.cover_pct) == (2, pytest.approx(9.1 / 3))
    with rasterio.open(paths["classes"]) as classes:
        assert np.bincount(classes.read(1).ravel()).tolist() == [28690, 400, 910]


def test_a_speck_is_less_sure_than_a_plant_of_the_same_colour(raster, ndvi_model, tmp_path):
    nir = np.full((100, 300), 100, np.uint16)
    nir[10:12, 20:22] = nir[50:70, 100:120] = 230
    mosaic = raster(np.stack([np.full_like(nir, 100), nir]), names=("red", "nir"), cm=1)
    found = map_weeds(mosaic, tmp_path / "weeds.gpkg", model=ndvi_model, resolution=1)
    speck, plant = geopandas.read_file(found.output).conf
    assert 0 < speck < plant / 2


def test_weeds_are_cut_at_the_area_of_interest(field, ndvi_model, layer, tmp_path):
    area = layer([shapely.box(500_015, 4_499_990, 500_025, 4_499_998)])
    result = map_weeds(field, tmp_path / "weeds.gpkg", model=ndvi_model, area=area)
    assert (result.count, result.area_m2, result.mapped_m2) == (1, pytest.approx(3), pytest.approx(80))
    assert geopandas.read_file(result.output).total_bounds[[0, 2]] == pytest.approx([500_015, 500_025], abs=1e-6)


def test_the_bands_choose_the_model(raster, discs, tmp_path, caplog):
    caplog.set_level("INFO", "agriseg")
    map_weeds(raster(discs((9, 9), []), cm=1), tmp_path / "a.gpkg")
    map_weeds(raster(discs((9, 9), []), cm=1), tmp_path / "b.gpkg", bands="red,green,nir")
    assert [message.split()[1] for message in caplog.messages if "Running" in message] == [
        "weeds-rgb",
        "weeds-nir",
    ]


def test_a_missing_band_is_named_with_a_model_that_fits(raster, discs, tmp_path):
    with pytest.raises(
        InputError, match=r"needs nir, but the mosaic has only red, green, blue.*`model` weeds-rgb"
    ):
        map_weeds(raster(discs((9, 9), []), cm=1), tmp_path / "weeds.gpkg", model="weeds-nir")


def test_a_tree_model_is_refused(field, green_model, tmp_path):
    with pytest.raises(InputError, match="not weed"):
        map_weeds(field, tmp_path / "weeds.gpkg", model=green_model)
