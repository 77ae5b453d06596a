import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
    QgsRectangle,
    QgsVectorLayer,
)

gdal.UseExceptions()


def run(name, feedback=None, **parameters):
    import processing

    return processing.run(f"agriseg:{name}", {"OUTPUT": "TEMPORARY_OUTPUT", **parameters}, feedback=feedback)


def test_every_algorithm_and_parameter_has_help():
    algorithms = QgsApplication.processingRegistry().providerById("agriseg").algorithms()
    assert {algorithm.name() for algorithm in algorithms} == {
        *("maptrees", "measure", "rows", "compare", "summarize", "inventory", "mapweeds", "cover", "spray"),
        *("spraymap", "segment", "vectorize", "train", "assess", "export", "setup", "demo", "diagnostics"),
    }
    for algorithm in algorithms:
        assert len(algorithm.shortHelpString()) > 200 and "Example:" in algorithm.shortHelpString()
        assert all(parameter.help() for parameter in algorithm.parameterDefinitions())


def test_progress_rises_and_qgis_loads_none_of_the_engine(demo):
    feedback, seen = QgsProcessingFeedback(), []
    feedback.progressChanged.connect(seen.append)
    run("maptrees", feedback, INPUT=str(demo / "orchard.tif"), MODEL="trees-fast")
    assert len(seen) > 3 and seen == sorted(seen) and seen[-1] == 100
    assert "1 red, 2 green, 3 blue" in feedback.textLog()
    assert not {"agriseg.core", "torch", "rasterio", "openvino"} & set(sys.modules)


def test_cancel_fails_the_run_and_keeps_the_earlier_output(demo, tmp_path):
    feedback, output = QgsProcessingFeedback(), tmp_path / "trees.shp"
    feedback.progressChanged.connect(lambda _: feedback.cancel())
    output.write_text("earlier")
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run(
            "maptrees",
            feedback,
            INPUT=str(demo / "orchard.tif"),
            MODEL="trees-fast",
            RESOLUTION=3,
            OUTPUT=str(output),
        )
    # A slow machine keeps its finished blocks, to go on from.
    left = [path for path in tmp_path.rglob("*") if path.is_file() and "blocks" not in path.parts]
    assert [path.read_text() for path in left] == ["earlier"]


def test_the_area_of_interest_may_be_a_selection_of_unsaved_edits(demo):
    area = QgsProject.instance().addMapLayer(
        QgsVectorLayer("Polygon?crs=EPSG:32632&field=fid:string", "a", "memory")
    )
    area.startEditing()
    for west in (500_000, 500_040):
        feature = QgsFeature(area.fields())
        feature.setGeometry(QgsGeometry.fromRect(QgsRectangle(west, 4_499_960, west + 40, 4_500_000)))
        area.addFeature(feature)
    area.selectByExpression("x_min(@geometry) > 500001")
    assert area.selectedFeatureCount() == 1
    results = run(
        "maptrees",
        INPUT=str(demo / "orchard.tif"),
        MODEL="trees-fast",
        AREA=QgsProcessingFeatureSourceDefinition(area.id(), True),
    )
    assert results["COUNT"] > 20
    assert min(tree["x"] for tree in results["OUTPUT"].getFeatures()) >= 500_040
    assert min(tree["y"] for tree in results["OUTPUT"].getFeatures()) >= 4_499_960
    area.rollBack()


def test_a_layers_own_crs_and_no_data_are_passed_on(tmp_path):
    (tmp_path / "classes.asc").write_text(
        "ncols 3\nnrows 1\nxllcorner 500000\nyllcorner 4500000\ncellsize 2\n1 0 7\n"
    )
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(str(tmp_path / "classes.asc")))
    with pytest.raises(QgsProcessingException, match="“Pixel size"):
        run("vectorize", INPUT=layer)
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
    layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(7, 7)])
    results = run("vectorize", INPUT=layer)
    assert (results["COUNT"], results["AREA_M2"], results["COVER_PCT"]) == (1, 4, 50)
    assert results["OUTPUT"].crs().authid() == "EPSG:32632"


def test_a_layer_for_each_band(demo, expected, tmp_path):
    for band, name in ((1, "red"), (4, "nir")):
        gdal.Translate(tmp_path / f"{name}.tif", demo / "field.tif", bandList=[band])
    results = run("mapweeds", INPUT=str(tmp_path / "red.tif"), MORE_BANDS=[str(tmp_path / "nir.tif")])
    assert results["COUNT"] == expected["colourless"]


def test_bands_from_lists_from_a_sensor_or_from_a_layer_each(demo, expected, tmp_path):
    """The demo's bands are red, green, blue and near infrared; these copies do not say so."""
    for name, bands in (("stack", [2, 1, 3, 4]), ("a", [1]), ("b", [4])):
        copy = gdal.Translate(tmp_path / f"{name}.tif", demo / "field.tif", bandList=bands)
        for number in range(len(bands)):
            copy.GetRasterBand(number + 1).SetDescription("unnamed")
            copy.GetRasterBand(number + 1).SetColorInterpretation(gdal.GCI_Undefined)
        copy.Close()
    stack, a, b = (str(tmp_path / f"{name}.tif") for name in ("stack", "a", "b"))
    with pytest.raises(QgsProcessingException, match="“Sensor”"):
        run("mapweeds", INPUT=stack)
    for picks in (
        {"INPUT": stack, "RED_BAND": 2, "NIR_BAND": 4},
        {"INPUT": stack, "SENSOR": "sequoia"},
        {"INPUT": a, "RED_LAYER": a, "NIR_LAYER": b},
    ):
        assert run("mapweeds", **picks)["COUNT"] == expected["colourless"]
    with pytest.raises(QgsProcessingException, match="another role"):
        run("mapweeds", INPUT=stack, RED_BAND=2, NIR_BAND=2)


def test_a_quick_try_on_an_extent_with_a_listed_model(demo):
    feedback, extent = QgsProcessingFeedback(), "500040,500080,4499960,4500000 [EPSG:32632]"
    results = run("maptrees", feedback, INPUT=str(demo / "orchard.tif"), EXTENT=extent, MODEL_NAME=2)
    assert results["AREA_M2"] / results["COVER_PCT"] == pytest.approx(16) and "trees-fast" in feedback.textLog()


def test_a_long_run_says_how_long_is_left(monkeypatch):
    from agriseg.agriseg_qgis.engine import run as engine

    feedback, now = QgsProcessingFeedback(), iter([0, 20])
    monkeypatch.setattr(engine, "time", SimpleNamespace(monotonic=now.__next__))
    clock = engine.Clock(feedback)
    for done in (0.5, 0.55):
        clock.at(done)
    assert "About 3 minutes left" in feedback.textLog()


def test_a_web_layer_is_refused_with_advice(tmp_path):
    layer = QgsRasterLayer(f"type=xyz&url={tmp_path.as_uri()}/{{z}}/{{x}}/{{y}}.png", "Tiles", "wms")
    with pytest.raises(QgsProcessingException, match="export it"):
        run("maptrees", INPUT=layer)


def test_a_geopackage_with_other_layers_keeps_them_and_loads_the_right_one(demo, expected, tmp_path):
    import processing

    farm = str(shutil.copy(demo / "crop.gpkg", tmp_path / "farm.gpkg"))
    processing.runAndLoadResults(
        "agriseg:maptrees", {"INPUT": str(demo / "orchard.tif"), "MODEL": "trees-fast", "OUTPUT": farm}
    )
    assert [layer.featureCount() for layer in QgsProject.instance().mapLayers().values()] == [expected["fast"]]
    run("mapweeds", INPUT=str(demo / "field.tif"), OUTPUT=f"ogr:dbname='{farm}' table=\"weeds\" (geom)")
    counts = [QgsVectorLayer(f"{farm}|layername={name}").featureCount() for name in ("crop", "farm", "weeds")]
    assert counts == [expected["crop"], expected["fast"], expected["weeds"]]


def test_the_engine_gets_none_of_qgis_library_paths(monkeypatch):
    from agriseg.agriseg_qgis.engine.python import environment

    names = {
        "PYTHONHOME",
        "PYTHONPATH",
        "PROJ_DATA",
        "PROJ_LIB",
        "GDAL_DATA",
        "GDAL_DRIVER_PATH",
        "LD_LIBRARY_PATH",
    }
    for name in names:
        monkeypatch.setenv(name, "qgis")
    assert not names & set(environment()) and "PATH" in environment()


@pytest.mark.parametrize(
    ("python", "cause"),
    [("no-such-python", "not set up"), (sys.executable, "3.14 or later"), ("bare", "No module named")],
)
def test_a_missing_or_bare_engine_is_explained(demo, monkeypatch, tmp_path, python, cause):
    if python == "bare":
        subprocess.run([os.environ["AGRISEG_PYTHON"], "-I", "-m", "venv", "--without-pip", tmp_path], check=True)
        python = str(tmp_path / "bin/python")
    monkeypatch.setenv("AGRISEG_PYTHON", python)
    with pytest.raises(QgsProcessingException, match=cause):
        run("maptrees", INPUT=str(demo / "orchard.tif"))
