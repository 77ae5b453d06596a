"""Training, assessing and exporting from QGIS."""

import os
import shutil
from pathlib import Path

import pytest
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelOutput,
    QgsProject,
    QgsVectorLayer,
)
from qgis.core import QgsProcessingModelChildParameterSource as Source


def run(name, feedback=None, **parameters):
    import processing

    return processing.run(f"agriseg:{name}", parameters, feedback=feedback)


@pytest.fixture
def with_torch(monkeypatch):
    monkeypatch.setenv("AGRISEG_PYTHON", os.environ["AGRISEG_TRAINING_PYTHON"])


def test_a_model_trains_maps_with_the_result_and_assesses_it(demo, with_torch, tmp_path):
    import processing

    mosaic, labels = (Source.fromStaticValue(str(demo / name)) for name in ("orchard.tif", "trees.gpkg"))
    brief = {key: Source.fromStaticValue(value) for key, value in {"BASE": "trees-fast", "STEPS": 2}.items()}
    steps = {
        "train": {"INPUT": mosaic, "LABELS": labels, **brief},
        "maptrees": {"INPUT": mosaic, "MODEL": Source.fromChildOutput("train", "OUTPUT")},
        "assess": {"INPUT": Source.fromChildOutput("maptrees", "OUTPUT"), "LABELS": labels},
    }
    model = QgsProcessingModelAlgorithm("learn")
    for name, sources in steps.items():
        step = QgsProcessingModelChildAlgorithm(f"agriseg:{name}")
        step.setChildId(name)
        for key, source in sources.items():
            step.addParameterSources(key, [source])
        if name == "assess":
            report = QgsProcessingModelOutput("report", "report")
            report.setChildOutputName("OUTPUT")
            step.setModelOutputs({"report": report})
        model.addChildAlgorithm(step)
    model.updateDestinationParameters()
    results = processing.run(model, {"report": str(tmp_path / "report.html")})["CHILD_RESULTS"]
    assert results["train"]["STEPS"] == 2 and results["assess"]["F1"] > 0.9
    assert "Crown areas" in (tmp_path / "report.html").read_text()
    # The modeler offers only outputs that it takes to fit.
    if Qgis.versionInt() >= 34400:  # Earlier versions do not tell.
        kinds = QgsApplication.processingRegistry().parameterType("file").acceptedOutputTypes()
        assert model.childAlgorithm("train").algorithm().outputDefinition("OUTPUT").type() in kinds


def test_cancelled_training_leaves_its_best_model(demo, with_torch, tmp_path):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent > 3 and feedback.cancel())
    files = {"INPUT": demo / "orchard.tif", "LABELS": demo / "trees.gpkg", "OUTPUT": tmp_path / "m.onnx"}
    with pytest.raises(QgsProcessingException, match="best model so far"):
        run("train", feedback, BASE="trees-fast", STEPS=50, **{key: str(path) for key, path in files.items()})
    assert (tmp_path / "m.onnx").stat().st_size > 1e6


def test_training_messages(demo, tmp_path):
    files = {"INPUT": str(demo / "orchard.tif"), "OUTPUT": "TEMPORARY_OUTPUT"}
    with pytest.raises(QgsProcessingException, match="needs torch"):
        run("train", LABELS=str(demo / "trees.gpkg"), **files)
    with pytest.raises(QgsProcessingException, match="“Labels” is missing"):
        run("train", **files)
    with pytest.raises(QgsProcessingException, match="No picture"):
        run("train", LABEL_FOLDER=str(tmp_path), OUTPUT="TEMPORARY_OUTPUT")


def test_assess_counts_unsaved_edits_and_styles_its_errors(demo, expected, tmp_path):
    import processing

    labels = QgsProject.instance().addMapLayer(
        QgsVectorLayer(shutil.copy(demo / "trees.gpkg", tmp_path), "checked")
    )
    labels.startEditing()
    labels.deleteFeatures([40, 41, 42])
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    parameters = {"INPUT": str(demo / "trees.gpkg"), "LABELS": labels.id(), "ERRORS": "TEMPORARY_OUTPUT"}
    results = processing.runAndLoadResults("agriseg:assess", parameters, context=context)
    labels.rollBack()
    assert (results["RECALL"], results["WEED_F1"]) == (1, None)
    assert results["PRECISION"] == pytest.approx(1 - 3 / expected["trees"])
    (errors,) = QgsProject.instance().mapLayersByName("trees errors")
    assert [feature["error"] for feature in errors.getFeatures()] == ["false"] * 3
    assert errors.renderer().type() == "categorizedSymbol"


def test_assess_takes_rasters(demo):
    files = {"OUTPUT": "TEMPORARY_OUTPUT", "PROBABILITIES": "TEMPORARY_OUTPUT"}
    found = run("segment", INPUT=str(demo / "field.tif"), MODEL="weeds-nir", **files)
    assert run("assess", INPUT=str(demo / "ones.gpkg"), LABELS=found["OUTPUT"])["CROP_F1"] == 1
    same = run("assess", INPUT=found["OUTPUT"], LABELS=found["OUTPUT"], PROBABILITIES=found["PROBABILITIES"])
    assert same["MIOU"] == 1 and same["AUC"] > 0.99


def test_an_export_needs_no_torch_and_runs_in_segment(demo):
    plain = run("export", INPUT="trees-fast", OUTPUT="TEMPORARY_OUTPUT")["OUTPUT"]
    assert Path(plain).suffix == ".onnx"
    done = run("segment", INPUT=str(demo / "orchard.tif"), MODEL=plain, OUTPUT="TEMPORARY_OUTPUT")
    assert done["MAPPED_M2"] == pytest.approx(6400, rel=0.01)
