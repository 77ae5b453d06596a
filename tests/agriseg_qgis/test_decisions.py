"""The inventory and spraying algorithms, and the ready models."""

from pathlib import Path

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)

TEMPORARY = "TEMPORARY_OUTPUT"


def run(name, load=False, **parameters):
    import processing

    return (processing.runAndLoadResults if load else processing.run)(name, {"OUTPUT": TEMPORARY, **parameters})


def loaded(name):
    (layer,) = QgsProject.instance().mapLayersByName(name)
    return layer


@pytest.fixture
def field():
    return run("native:extenttolayer", INPUT="499990,499994.8,4499995.2,4500000 [EPSG:32632]")["OUTPUT"]


def test_edited_trees_are_measured_numbered_compared_and_summarized(demo, expected, tmp_path):
    trees = run("native:fixgeometries", INPUT=str(demo / "trees.gpkg"))["OUTPUT"]
    QgsProject.instance().addMapLayer(trees).startEditing()
    middle = next(trees.getFeatures(QgsRectangle(500_038, 4_499_958, 500_042, 4_499_962)))
    trees.deleteFeature(middle.id())
    measured = run("agriseg:measure", INPUT=trees, MOSAIC=str(demo / "orchard.tif"))
    changes = run("agriseg:compare", True, INPUT=str(demo / "trees.gpkg"), LATER=trees)
    trees.rollBack()
    assert measured["COUNT"] == changes["KEPT"] == expected["trees"] - 1 and changes["LOST"] == 1
    assert [rule.label() for rule in loaded("trees changes").renderer().rootRule().children()] == [
        "Kept",
        "New",
        "Lost",
        "Mapped in one flight only",
    ]

    rows = run("agriseg:rows", INPUT=measured["OUTPUT"], MISSING=TEMPORARY, LINES=str(tmp_path / "rows.shp"))
    assert min(gap.geometry().distance(middle.geometry().centroid()) for gap in rows["MISSING"].getFeatures()) < 1
    table, page = tmp_path / "blocks.csv", tmp_path / "report.html"
    summary = run("agriseg:summarize", INPUT=rows["OUTPUT"], OUTPUT=str(table), REPORT=str(page))
    assert (summary["COUNT"], summary["GAPS"]) == (measured["COUNT"], rows["GAPS"])
    assert "cover_pct" in table.read_text() and "Orchard inventory" in page.read_text()


def test_cover_and_spray(demo, field, tmp_path):
    weeds = str(demo / "weeds.gpkg")
    assert run("agriseg:cover", INPUT=weeds, FIELD=field, CELL=1.2)["OUTPUT"].featureCount() == 16
    done = run("agriseg:spray", INPUT=weeds, FIELD=field, RATE=200, TERMINAL="isoxml", FOLDER=str(tmp_path))
    assert done["OUTPUT"].crs().authid() == "EPSG:4326" and (tmp_path / "TASKDATA/GRD00001.BIN").exists()


def test_the_inventory_model(demo, expected):
    results = run(
        "agriseg:inventory",
        True,
        INPUT=str(demo / "orchard.tif"),
        MODEL="trees-fast",
        MISSING=TEMPORARY,
        REPORT=TEMPORARY,
    )
    trees = loaded("orchard numbered trees")
    assert trees.featureCount() == results["COUNT"] == expected["fast"] and trees.labelsEnabled()
    assert {"area_m2", "row", "position"} <= set(trees.fields().names()) and Path(results["REPORT"]).exists()
    assert trees.attributeDisplayName(trees.fields().indexOf("area_m2")) == "Area (m²)"
    assert loaded("orchard missing trees").featureCount() == results["GAPS"] > 0


def test_the_spraymap_model(demo, field, tmp_path):
    parameters = {"INPUT": str(demo / "field.tif"), "FIELD": field, "RATE": 150, "BUFFER": 0, "CELL": 0.1}
    results = run("agriseg:spraymap", **parameters, MIN_WEED=30, OUTPUT=str(tmp_path / "rx.shp"))
    assert {zone["rate"] for zone in QgsVectorLayer(results["OUTPUT"]).getFeatures()} == {0, 150}
    assert 0 < results["SAVING_PCT"] < 100 and results["LEFT_PCT"] > 0


@pytest.mark.parametrize("name", ["inventory", "spraymap"])
def test_the_models_open_in_the_modeler_and_keep_up_with_the_algorithms(name):
    registry = QgsApplication.processingRegistry()
    model = registry.algorithmById(f"agriseg:{name}").model()
    assert isinstance(model, QgsProcessingModelAlgorithm) and model.validate() == (True, [])
    for child in model.childAlgorithms().values():
        for key, (source, *_) in child.parameterSources().items():
            if source.parameterName() == key:
                ours, theirs = (each.parameterDefinition(key) for each in (model, child.algorithm()))
                assert (ours.defaultValue(), model.helpContent()[key]) == (theirs.defaultValue(), theirs.help())


def test_large_layers_pass_as_files(demo, expected, field, monkeypatch):
    from agriseg.agriseg_qgis import inputs, outputs

    monkeypatch.setattr(outputs, "MOST_IN_MEMORY", 5)
    monkeypatch.setattr(inputs, "LARGE", 5)
    monkeypatch.setattr(inputs, "export_layer", None)
    assert run("agriseg:rows", INPUT=str(demo / "trees.gpkg"))["OUTPUT"].featureCount() == expected["trees"]
    run("agriseg:rows", True, INPUT=str(demo / "trees.gpkg"))
    assert loaded("trees numbered trees").providerType() == "ogr"


def test_the_demo_loads_its_layers(expected):
    run("agriseg:demo", True)
    assert loaded("demo trees").featureCount() == expected["trees"] and len(QgsProject.instance().mapLayers()) == 6
    colours = loaded("demo field").renderer()
    assert colours.redContrastEnhancement().maximumValue() == colours.blueContrastEnhancement().maximumValue()
