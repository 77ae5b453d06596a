"""The algorithms from the toolbox, in batch, in a model and from qgis_process."""

import json
import os
import subprocess
import time

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterRasterLayer,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.core import QgsProcessingModelChildParameterSource as Source

BLANK = QgsProcessingOutputLayerDefinition("")  # An empty cell of the batch table.


def algorithm(name):
    return QgsApplication.processingRegistry().createAlgorithmById(f"agriseg:{name}")


def count(path):
    return QgsVectorLayer(str(path)).featureCount()


def wait_for(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        QgsApplication.processEvents()
        time.sleep(0.02)


@pytest.fixture
def toolbox(qgis_iface):
    """Opens an algorithm's dialog, fills it in, presses Run and returns the results."""
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    def run(name, **parameters):
        dialog = AlgorithmDialog(algorithm(name), parent=qgis_iface.mainWindow())
        dialog.setParameters(parameters)
        dialog.runButton().click()
        wait_for(dialog.wasExecuted)
        results = dialog.results()
        dialog.close()
        return results

    return run


def added(path):
    return QgsProject.instance().addMapLayer(QgsRasterLayer(str(path), path.stem)).id()


def loaded(name):
    (layer,) = QgsProject.instance().mapLayersByName(name)
    return layer


def test_toolbox_trees_with_the_defaults_are_loaded_named_and_styled(toolbox, demo, expected):
    results = toolbox("maptrees", INPUT=added(demo / "orchard.tif"))
    trees = loaded("orchard trees")
    assert trees.featureCount() == results["COUNT"] == expected["trees"] > 100
    assert trees.fields().names()[:2] == ["tree_id", "area_m2"] and trees.crs().authid() == "EPSG:32632"
    assert sum(tree["area_m2"] for tree in trees.getFeatures()) == pytest.approx(results["AREA_M2"])
    assert results["COVER_PCT"] == pytest.approx(results["AREA_M2"] / 64)
    assert trees.renderer().symbol().color().getRgb() == (255, 235, 60, 30)
    assert len(QgsProject.instance().mapLayers()) == 2


def test_toolbox_weeds_segment_and_vectorize(toolbox, demo, expected, tmp_path):
    field = added(demo / "field.tif")
    toolbox("mapweeds", INPUT=field, OUTPUT=str(tmp_path / "weeds.shp"), CROP="TEMPORARY_OUTPUT")
    assert loaded("field weeds").featureCount() == expected["weeds"]
    assert loaded("field weeds").renderer().symbol().color().getRgb() == (255, 50, 140, 110)
    assert loaded("field crop").featureCount() == expected["crop"]

    toolbox("segment", INPUT=field, MODEL="weeds-nir")
    classes = loaded("field class raster")
    assert (classes.renderer().type(), classes.opacity()) == ("paletted", pytest.approx(0.6))
    assert toolbox("vectorize", INPUT=classes.id())["COUNT"] == expected["patches"]


@pytest.mark.parametrize(
    ("name", "source", "more", "extension"),
    [
        ("maptrees", "orchard.tif", {"MODEL": "trees-fast"}, "shp"),
        ("mapweeds", "field.tif", {"CROP": BLANK, "CLASSES": BLANK, "AREA": None, "MODEL": ""}, "gpkg"),
        ("segment", "orchard.tif", {"MODEL": "trees-fast"}, "tif"),
        ("vectorize", "classes.tif", {}, "geojson"),
    ],
)
def test_batch_goes_on_after_a_bad_row(qgis_iface, demo, classes, tmp_path, name, source, more, extension):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    dialog = BatchAlgorithmDialog(algorithm(name), parent=qgis_iface.mainWindow())
    rows = [{"INPUT": str(demo / source), "OUTPUT": str(tmp_path / f"{n}.{extension}"), **more} for n in range(3)]
    rows[1]["INPUT"] = str(tmp_path / "missing.tif")
    dialog.processingContext()
    dialog.execute(rows)
    wait_for((tmp_path / f"2.{extension}").exists)
    wait_for(lambda: dialog.runButton().isEnabled() and not QgsApplication.taskManager().countActiveTasks())
    assert sorted(path.stem for path in tmp_path.glob(f"*.{extension}")) == ["0", "2"]
    assert QgsRasterLayer(rows[2]["OUTPUT"]).width() == 800 if name == "segment" else count(rows[2]["OUTPUT"]) > 20
    dialog.close()


@pytest.fixture(scope="module")
def classes(demo):
    import processing

    parameters = {"INPUT": str(demo / "orchard.tif"), "MODEL": "trees-fast", "OUTPUT": str(demo / "classes.tif")}
    return processing.run("agriseg:segment", parameters)["OUTPUT"]


def chain(*steps):
    """A model whose steps each take the output of the one before."""
    model = QgsProcessingModelAlgorithm("chain")
    model.addModelParameter(QgsProcessingParameterRasterLayer("mosaic"), QgsProcessingModelParameter("mosaic"))
    source = Source.fromModelParameter("mosaic")
    for number, (name, values) in enumerate(steps):
        step = QgsProcessingModelChildAlgorithm(name)
        step.setChildId(f"step{number}")
        step.addParameterSources("INPUT", [source])
        for key, value in values.items():
            step.addParameterSources(key, [Source.fromStaticValue(value)])
        if number == len(steps) - 1:
            output = QgsProcessingModelOutput("result", "result")
            output.setChildOutputName("OUTPUT")
            step.setModelOutputs({"result": output})
        model.addChildAlgorithm(step)
        source = Source.fromChildOutput(step.childId(), "OUTPUT")
    model.updateDestinationParameters()
    return model


@pytest.mark.parametrize(
    ("mosaic", "steps", "found"),
    [
        ("orchard", [("agriseg:maptrees", {"MODEL": "trees-fast"}), ("native:centroids", {})], "fast"),
        ("field", [("agriseg:mapweeds", {}), ("native:buffer", {"DISTANCE": 0.1})], "weeds"),
        (
            "field",
            [
                ("agriseg:segment", {"MODEL": "weeds-nir"}),
                ("agriseg:vectorize", {}),
                ("native:extractbyexpression", {"EXPRESSION": '"class" = 1'}),
            ],
            "ones",
        ),
    ],
)
def test_chained_with_native_algorithms_in_a_model(demo, expected, mosaic, steps, found):
    import processing

    results = processing.run(chain(*steps), {"mosaic": str(demo / f"{mosaic}.tif"), "result": "TEMPORARY_OUTPUT"})
    assert results["result"].featureCount() == expected[found]


@pytest.fixture(scope="module")
def qgis_process(profile):
    def run(*words):
        variables = {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(profile)}
        return subprocess.run(["qgis_process", *words], env=variables, capture_output=True, text=True)

    assert run("plugins", "enable", "agriseg").returncode == 0
    return lambda name, **values: run("run", name, "--json", "--", *(f"{k}={v}" for k, v in values.items()))


def test_qgis_process(qgis_process, demo, expected, tmp_path):
    def results(name, **values):
        done = qgis_process(name, **values)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["results"]

    trees = results(
        "agriseg:maptrees", INPUT=demo / "orchard.tif", MODEL="trees-fast", OUTPUT=tmp_path / "trees.shp"
    )
    assert trees["COUNT"] == count(tmp_path / "trees.shp") == expected["fast"]
    assert (
        results("agriseg:mapweeds", INPUT=demo / "field.tif", OUTPUT=tmp_path / "w.gpkg")["COUNT"]
        == expected["weeds"]
    )
    results(
        "agriseg:segment", INPUT=demo / "field.tif", MODEL="weeds-nir", DEVICE="cpu", OUTPUT=tmp_path / "c.tif"
    )
    results("agriseg:vectorize", INPUT=tmp_path / "c.tif", VALUES=1, OUTPUT=tmp_path / "crop.fgb")
    assert count(tmp_path / "crop.fgb") == expected["ones"]


def test_qgis_process_fails_on_bad_input(qgis_process, demo, tmp_path):
    done = qgis_process(
        "agriseg:mapweeds", INPUT=demo / "orchard.tif", MODEL="weeds-nir", OUTPUT=tmp_path / "weeds.gpkg"
    )
    assert done.returncode != 0 and "needs nir" in done.stdout + done.stderr
    assert not list(tmp_path.iterdir())
