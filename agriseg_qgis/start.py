"""The algorithms for getting started: set-up, demo and diagnostics."""

from __future__ import annotations

import os
import platform
from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterFolderDestination,
    QgsProcessingUtils,
)
from qgis.PyQt.QtCore import QLockFile

from .. import __version__
from ..errors import InputError
from ..options import Option
from .base import Algorithm, Parameters
from .engine.folders import home
from .engine.install import Installation
from .engine.python import ROOT, SETTING, interpreter, proxies
from .engine.run import run
from .parameters import make_parameter
from .styles import MosaicStyler, Styler
from .text import tr

SETUP = {
    "training": Option("flag", "Training (about 1 GB more)", "Adds torch, which Train a model needs.", False),
    "gpu": Option(
        "flag", "GPU support (several GB more)", "Adds torch for an NVIDIA or Apple GPU, if there is one.", False
    ),
    "cluster": Option("flag", "Cluster support", "Adds Dask, for a scheduler's address.", False, advanced=True),
    "wheels": Option(
        "folder", "Folder of wheels", "For a machine with no connection; see the manual.", advanced=True
    ),
    "python": Option(
        "file",
        "Ready Python",
        "Used as it is if it has AgriSeg's libraries, and otherwise to build on, if it is Python 3.14.",
        advanced=True,
    ),
}


class Setup(Algorithm):
    """Install the engine that runs the networks. This is needed once, and takes a few minutes.

    It downloads about 450 MB into your own folder, needs no administrator, and changes nothing in QGIS's Python.
    It uses QGIS's proxy settings, and ends with a self-test. Run it again to add an option, or to repair it.

    Example: press Run with nothing ticked, then try the demo.
    """

    algorithm = "setup"
    title = "Set up AgriSeg"
    section = "start"
    keywords = "install,repair,update,engine,torch,gpu"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        for name, option in SETUP.items():
            self.addParameter(make_parameter(name.upper(), option))
        self.addOutput(QgsProcessingOutputString("ENGINE", tr("The engine's Python")))

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        read = {
            name: self.parameterAsBoolean if o.kind == "flag" else self.parameterAsFile
            for name, o in SETUP.items()
        }
        installation = Installation(
            feedback, **{name: read[name](parameters, name.upper(), context) for name in SETUP}
        )
        home().mkdir(parents=True, exist_ok=True)
        lock = QLockFile(str(home() / "setup.lock"))
        lock.setStaleLockTime(0)  # It is stale only when its process has gone.
        if not lock.tryLock(0):
            raise InputError(tr("Another set-up is running, or {} cannot be written to.").format(home()))
        try:
            ready = installation.python and installation.passes(installation.python)
            python = installation.python if ready else installation.run()
            installation.fetch_models(python)
        finally:
            lock.unlock()
        self.chosen = python if ready else ""
        if os.environ.get(SETTING):
            feedback.pushWarning(tr("The variable {} is set, and its Python is used instead.").format(SETTING))
        feedback.setProgress(100)
        feedback.pushInfo(tr("AgriSeg is ready."))
        return {"ENGINE": python}

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> Parameters:
        ProcessingConfig.setSettingValue(SETTING, self.chosen)
        return {}


class Demo(Algorithm):
    """Map a generated orchard and field, and load the mosaics with their results.

    It takes a few seconds, and shows that everything works. Try the other algorithms on its layers too.

    Example: press Run, then run Find rows and missing trees on the demo's trees.
    """

    algorithm = "demo"
    title = "Try the demo"
    section = "start"
    keywords = "example,sample,test"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        folder = QgsProcessingParameterFolderDestination("OUTPUT", tr("Folder"))
        folder.setHelp(tr("Where the mosaics and layers go. No file in it is replaced."))
        self.addParameter(folder)

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        folder = self.parameterAsString(parameters, "OUTPUT", context)
        run(["demo", "--", folder], feedback)
        files = "orchard.tif", "trees.gpkg", "field.tif", "boundary.gpkg", "crop.gpkg", "weeds.gpkg"
        for number, file in enumerate(Path(folder) / name for name in files if context.project()):
            hint = (
                QgsProcessingUtils.LayerHint.Raster
                if file.suffix == ".tif"
                else QgsProcessingUtils.LayerHint.Vector
            )
            details = QgsProcessingContext.LayerDetails(
                tr("demo {}").format(tr(file.stem)), context.project(), file.stem, hint
            )
            details.layerSortKey, details.forceName = number, True
            if file.name == "field.tif":
                details.setPostProcessor(MosaicStyler())
            elif file.suffix != ".tif":
                details.setPostProcessor(Styler(file.stem.replace("boundary", "zones")))
            context.addLayerToLoadOnCompletion(str(file), details)
        return {"OUTPUT": folder}


class Diagnostics(Algorithm):
    """List the versions, devices and paths that AgriSeg uses.

    It works before the set-up too, and shows no password. The text is in the log.

    Example: run it when something fails, and copy the text into your report of the fault.
    """

    algorithm = "diagnostics"
    title = "Show diagnostics"
    section = "start"
    keywords = "version,about,support,troubleshooting"

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.addOutput(QgsProcessingOutputString("TEXT", tr("Diagnostics")))

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        lines = [
            f"Plugin: {__version__} in {ROOT}",
            f"QGIS: {Qgis.version()}, with Python {platform.python_version()}",
            f"Proxy: {proxies().get('https_proxy', 'none').rpartition('@')[2]}",
        ]
        try:
            lines += run(["diagnose"], QgsProcessingFeedback(), interpreter())["info"].splitlines()
        except InputError as error:
            lines += [f"Engine: {error}", f"Folder: {home()}"]
        for line in lines:
            feedback.pushInfo(line)
        return {"TEXT": "\n".join(lines)}
