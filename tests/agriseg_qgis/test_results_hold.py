"""What QGIS itself could lose or spoil on the way to the engine and back."""

import shutil
import subprocess
import sys
from pathlib import Path

import processing
import pytest
from osgeo import gdal
from qgis.core import (
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

AS_TASKS = """
import os, sys
from qgis.core import *
application = QgsApplication([], False)
application.initQgis()
sys.path += [sys.argv[1], QgsApplication.pkgDataPath() + "/python/plugins"]
import agriseg
plugin = agriseg.classFactory(None)
plugin.initProcessing()
mosaic, manager = QgsRasterLayer(sys.argv[2]), QgsApplication.taskManager()
for _ in range(2):
    context, feedback, done = QgsProcessingContext(), QgsProcessingFeedback(), []
    algorithm = QgsApplication.processingRegistry().algorithmById("agriseg:maptrees")
    parameters = {"INPUT": mosaic, "MODEL": "trees-fast", "OUTPUT": "TEMPORARY_OUTPUT"}
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    task.executed.connect(lambda _, results: done.append(results))
    manager.addTask(task)
    while not done:
        application.processEvents()
    manager.threadPool().waitForDone()  # Its threads end, as they do after half a minute in the desktop.
    crs = context.getMapLayer(done[0]["OUTPUT"]).crs()
    print("Placed:", bool(crs.toWkt()) and crs == mosaic.crs(), flush=True)
os._exit(0)
"""


def run(name, feedback=None, **parameters):
    return processing.run(f"agriseg:{name}", {"OUTPUT": "TEMPORARY_OUTPUT", **parameters}, feedback=feedback)


@pytest.mark.parametrize("crs", ["EPSG:32618", "+proj=tmerc +lon_0=9.1 +x_0=500000 +ellps=GRS80"])
def test_a_results_crs_outlives_the_thread_that_made_it(demo, profile, tmp_path, crs):
    """In a process of its own, where nothing has made that CRS before."""
    gdal.Translate(str(tmp_path / "m.tif"), str(demo / "orchard.tif"), outputSRS=crs, srcWin=[0, 0, 250, 250])
    command = [sys.executable, "-c", AS_TASKS, profile / "profiles/default/python/plugins", tmp_path / "m.tif"]
    said = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert said.stdout.count("Placed: True") == 2, said.stdout + said.stderr


def test_the_mapped_ground_survives_memory_selections_and_exports(demo, tmp_path):
    project = QgsProject.instance()
    mosaic = project.addMapLayer(QgsRasterLayer(str(demo / "field.tif")))
    half = mosaic.extent()
    half.setXMaximum(half.center().x())
    weeds = project.addMapLayer(run("mapweeds", INPUT=mosaic, EXTENT=half)["OUTPUT"])
    weeds.selectAll()
    sources = [weeds, QgsProcessingFeatureSourceDefinition(weeds.id(), True)]
    for name, driver in (("saved.gpkg", "GPKG"), ("saved.shp", "ESRI Shapefile")):
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName, options.saveMetadata, options.layerMetadata = driver, True, weeds.metadata()
        QgsVectorFileWriter.writeAsVectorFormatV3(weeds, str(tmp_path / name), project.transformContext(), options)
        sources.append(str(tmp_path / name))
    for source in sources:
        done = run("spray", INPUT=source, FIELD=str(demo / "boundary.gpkg"), RATE=200)
        assert done["UNSEEN_HA"] == pytest.approx(done["FIELD_HA"] / 2, rel=0.02)


@pytest.mark.parametrize("extension", ["gpkg", "shp", "geojson", "fgb"])
def test_the_mapped_ground_is_found_in_every_format(demo, tmp_path, extension):
    from agriseg.agriseg_qgis.metadata import notes_of

    path = run("vectorize", INPUT=str(demo / "segmented.tif"), OUTPUT=str(tmp_path / f"p.{extension}"))["OUTPUT"]
    options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
    assert notes_of(QgsVectorLayer(path, "patches", "ogr", options))


@pytest.mark.parametrize("algorithm", ["rows", "summarize"])
def test_an_input_layers_file_is_never_an_output(demo, tmp_path, algorithm):
    trees = Path(shutil.copy(demo / "trees.gpkg", tmp_path))
    before = QgsVectorLayer(str(trees)).fields().names()
    with pytest.raises(QgsProcessingException, match="already an input"):
        run(algorithm, INPUT=str(trees), OUTPUT=str(trees))
    assert QgsVectorLayer(str(trees)).fields().names() == before


def test_a_format_that_only_qgis_reads(demo, tmp_path):
    gdal.Translate(str(tmp_path / "orchard.kea"), str(demo / "orchard.tif"), srcWin=[0, 0, 300, 300])
    gdal.Translate(str(tmp_path / "orchard.tif"), str(demo / "orchard.tif"), srcWin=[0, 0, 300, 300])
    feedback = QgsProcessingFeedback()
    areas = [
        run("maptrees", feedback, INPUT=str(file), MODEL="trees-fast")["AREA_M2"]
        for file in tmp_path.glob("orchard.???")
    ]
    assert areas[0] == areas[1] > 0 and feedback.textLog().count("to a GeoTIFF") == 1
