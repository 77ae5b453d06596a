"""The bundled weed models give the same map whatever the camera, and whatever else the mosaic holds."""

import cv2
import numpy as np
import pytest
import rasterio
from rasterio.windows import Window

from agriseg import InputError, map_weeds
from agriseg.core.pipelines import weeds
from agriseg.core.weeds import close_look

NIR, RGB = ("nir", "red"), ("red", "green", "blue")


@pytest.fixture
def classify(raster, tmp_path):
    def run(bands, names, cm):
        mosaic = raster(np.float32(bands), names=names, cm=cm)
        map_weeds(mosaic, tmp_path / "weeds.gpkg", classes=tmp_path / "classes.tif", overwrite=True)
        with rasterio.open(tmp_path / "classes.tif") as classes:
            return classes.read(1)

    return run


def read(path, window=None):
    with rasterio.open(path) as mosaic, rasterio.open(path.with_suffix(".labels.tif")) as labels:
        return np.float32(mosaic.read(window=window)), labels.read(1, window=window)


@pytest.fixture
def beet(data):
    bands, labels = read(data / "weedmap/field_001.tif", Window(2400, 2600, 480, 480))
    return bands[[0, 2]], labels


@pytest.fixture
def maize(data):
    return read(data / "weedsgalore/2023-06-06_0736.tif")


def assert_alike(found, expected, labels):
    f1 = [
        2 * ((each == 2) & (labels == 2)).sum() / ((each == 2).sum() + (labels == 2).sum())
        for each in (found, expected)
    ]
    assert f1[0] == pytest.approx(f1[1], abs=0.03) and f1[1] > 0.4
    assert (found == 2).sum() == pytest.approx((expected == 2).sum(), rel=0.1)


def test_gains_offsets_and_shifts_of_near_infrared(classify, beet):
    (nir, red), labels = beet
    expected = classify([nir, red], NIR, 1)
    assert_alike(classify([2 * nir, red + 40], NIR, 1), expected, labels)
    assert_alike(classify([np.roll(nir, 3, axis=1), red], NIR, 1), expected, labels)


def test_white_balance_and_linear_colours(classify, maize):
    bands, labels = maize
    expected = classify(bands, RGB, 0.25)
    assert_alike(classify(bands * np.reshape([0.7, 1.5, 1], (3, 1, 1)) + 9, RGB, 0.25), expected, labels)
    assert_alike(classify((bands / 255) ** 2.2, RGB, 0.25), expected, labels)


def test_linear_colours_on_smooth_soil(classify, data):
    bands, labels = read(data / "potato/field.tif", Window(0, 2400, 512, 512))
    assert_alike(classify((bands / 255) ** 2.2, RGB, 0.56), classify(bands, RGB, 0.56), labels)


def test_a_lake_beside_the_field(classify, beet):
    bands, labels = beet
    lake = np.random.default_rng(0).normal(np.reshape([18, 35], (2, 1, 1)), 1.2, bands.shape)
    assert_alike(classify(np.dstack([bands, lake]), NIR, 1)[:, :480], classify(bands, NIR, 1), labels)


def test_a_closed_stand_is_no_soil(classify, beet):
    bands, labels = beet
    leaves = bands[:, cv2.erode(np.uint8(labels == 1), np.ones((3, 3))) > 0]
    texture = leaves[:, np.random.default_rng(0).integers(leaves.shape[1], size=(160, 160))]
    stand = np.stack([cv2.resize(band, (480, 480)) for band in texture])
    found = classify(np.dstack([bands, stand]), NIR, 1)
    assert (found[:, 500:] == 0).mean() < 0.05


def test_the_describer_sees_the_colours_of_a_multispectral_mosaic(classify, maize, monkeypatch):
    bands, labels = maize
    nir = np.where(labels > 0, 2 * bands[1], bands[0])
    counts = []
    describe = close_look.describe_patches
    monkeypatch.setattr(
        close_look,
        "describe_patches",
        lambda *inputs, threads: counts.append(len(inputs[0])) or describe(*inputs, threads),
    )
    monkeypatch.setattr(close_look, "MOST_SQUARES", 1)
    classify([nir, *bands], ("nir", *RGB), 0.4)
    assert len(counts) == 1  # The sample is bounded too.


def test_without_the_encoder_the_map_is_still_made(classify, maize, monkeypatch, caplog):
    def refuse(threads):
        raise InputError("No connection.")

    monkeypatch.setattr(weeds, "start_describer", refuse)
    assert (classify(maize[0], RGB, 0.25) == 2).any()
    assert "encoder cannot be fetched" in caplog.text


def test_bare_soil_is_reported(classify, caplog):
    soil = np.random.default_rng(0).lognormal(0, 0.1, (200, 200))
    assert not classify([90 * soil, 100 * soil], NIR, 1).any()
    assert "Hardly any crop" in caplog.text
