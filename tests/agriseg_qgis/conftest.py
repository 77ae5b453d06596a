"""These tests run in QGIS's Python, with AGRISEG_PYTHON naming the engine's: `scripts/check.py qgis`."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from qgis.core import QgsProject, QgsVectorLayer

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def profile(tmp_path_factory):
    """A fresh QGIS configuration folder with the plugin in it."""
    folder = tmp_path_factory.mktemp("qgis")
    plugins = folder / "profiles/default/python/plugins"
    plugins.mkdir(parents=True)
    (plugins / "agriseg").symlink_to(ROOT)
    return folder


@pytest.fixture(scope="session", autouse=True)
def plugin(qgis_processing, profile):
    sys.path.insert(0, str(profile / "profiles/default/python/plugins"))
    plugin = importlib.import_module("agriseg").classFactory(None)
    plugin.initGui()
    # pytest-qgis's stand-in for the desktop lacks parts that the dialogs use when there is one.
    for module in ("Postprocessing", "ParametersPanel", "BatchPanel"):
        importlib.import_module(f"processing.gui.{module}").iface = None
    yield plugin
    plugin.unload()


@pytest.fixture(autouse=True)
def empty_project():
    """Rasters belong in the project: one that outlives QGIS crashes Python as it exits."""
    yield
    QgsProject.instance().clear()


@pytest.fixture(scope="session")
def demo(tmp_path_factory, plugin):
    """The demo's mosaics, and the layers that the command line made of them."""
    from agriseg.agriseg_qgis.engine.python import environment

    folder = tmp_path_factory.mktemp("démo [1]")
    for words in (
        "demo .",
        "trees orchard.tif --model trees-fast -o fast.gpkg",
        "weeds field.tif --bands red,-,-,nir -o colourless.gpkg",  # The describer has no say here.
        "segment field.tif --model weeds-nir -o segmented.tif",
        "vectorize segmented.tif -o patches.gpkg",
        "vectorize segmented.tif -o ones.gpkg --values 1",
    ):
        command = [os.environ["AGRISEG_PYTHON"], "-I", ROOT / "cli/launch.py", *words.split()]
        subprocess.run(command, env=environment(), cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def expected(demo):
    """How many features the command line found."""
    return {
        name: QgsVectorLayer(str(demo / f"{name}.gpkg")).featureCount()
        for name in ("trees", "fast", "weeds", "colourless", "crop", "patches", "ones")
    }
