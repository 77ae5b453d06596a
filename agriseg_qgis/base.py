"""What the algorithms share: each declares its job, and this turns parameters into one and runs it."""

from __future__ import annotations

import html
import inspect
import re
from typing import Any, ClassVar

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QIcon

from ..errors import InputError
from ..jobs import GroundJob, Job
from ..options import OUTPUTS, Option, flag
from . import engine, inputs
from .outputs import Destination
from .parameters import LABEL_FOLDER, MORE_BANDS, parameters, shown

Parameters = dict[str, Any]


class JobAlgorithm(QgsProcessingAlgorithm):
    job: ClassVar[type[Job]]
    algorithm: ClassVar[str]
    keywords: ClassVar[str]
    styles: ClassVar[dict[str, str]] = {}  # Files in resources/styles, by the output's option.

    def createInstance(self) -> JobAlgorithm:
        return type(self)()

    def name(self) -> str:
        return self.algorithm

    def displayName(self) -> str:
        return self.job.title

    def tags(self) -> list[str]:
        return self.keywords.split(",")

    def icon(self) -> QIcon:
        return QIcon(str(engine.ROOT / "resources" / "icon.svg"))

    def shortDescription(self) -> str:
        return (inspect.getdoc(self.job) or "").splitlines()[0]

    def shortHelpString(self) -> str:
        paragraphs = [html.escape(" ".join(p.split())) for p in (inspect.getdoc(self.job) or "").split("\n\n")]
        described = [f"<b>{p.description()}</b>: {html.escape(p.help())}" for p in self.parameterDefinitions()]
        return "\n".join([*paragraphs, *described])

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        for parameter in parameters(self.job):
            self.addParameter(parameter)
        for name, label in self.job.totals.items():
            self.addOutput(QgsProcessingOutputNumber(name.upper(), label))

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """Layers may be touched only here, on the main thread."""
        self.refusal = ""
        try:
            self.source_name, self.values = "", {}
            if parameters.get("INPUT") and (kind := shown(self.job)["input"].kind) != "model":
                layer = (self._layer if kind == "layer" else self._raster)("INPUT", parameters, context)
                self.source_name = layer.name()
                if isinstance(layer, QgsRasterLayer) and issubclass(self.job, GroundJob):
                    self.values = inputs.overrides(layer)
            for name, option in shown(self.job).items():
                if option.kind not in OUTPUTS and parameters.get(name.upper()) not in (None, ""):
                    self.values[name] = self._value(name.upper(), option, parameters, context)
            if parameters.get(LABEL_FOLDER):
                if "labels" in self.values:
                    raise InputError("Give either --labels or a folder of labelled pictures, not both.")
                self.values["labels"] = self.parameterAsFile(parameters, LABEL_FOLDER, context)
        except (InputError, QgsProcessingException) as error:
            # Raised here, it would stall a batch, and its text would not reach a script.
            self.refusal = str(error)
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        if self.refusal:
            raise self._in_qgis_terms(self.refusal)
        outputs = [name for name, option in shown(self.job).items() if option.kind in OUTPUTS]
        destinations = {name: Destination(self, name.upper(), parameters, context) for name in outputs}
        paths: Parameters = {name: destination.path for name, destination in destinations.items()}
        try:
            said = engine.run(self.job(**self.values, **paths, overwrite=True), feedback)
        except InputError as error:
            raise self._in_qgis_terms(str(error)) from None
        results = {name.upper(): said["totals"].get(name) for name in self.job.totals}
        for name, value in said["totals"].items():
            feedback.pushInfo(f"{self.job.totals[name]}: {round(value, 4)}")
        for name, path in said["outputs"].items():
            results[name.upper()] = destinations[name].deliver(path, self.source_name, self.styles.get(name))
        return results

    def _value(self, name: str, option: Option, parameters: Parameters, context: QgsProcessingContext) -> Any:
        if option.kind == "rasters":
            more = self.parameterAsLayerList(parameters, MORE_BANDS, context)
            layers = [self._raster(name, parameters, context), *more]
            return list(dict.fromkeys(map(inputs.raster_file, layers)))
        if option.kind == "raster":
            return inputs.raster_file(self._raster(name, parameters, context))
        if option.kind == "polygons":
            if (source := self.parameterAsSource(parameters, name, context)) is None:
                raise QgsProcessingException(self.invalidSourceError(parameters, name))
            return inputs.polygon_file(source, context)
        if option.kind in ("layer", "labels"):
            layer = self._layer(name, parameters, context)
            return (
                inputs.polygon_file(layer, context)
                if isinstance(layer, QgsVectorLayer)
                else inputs.raster_file(layer)
            )
        read = {"number": self.parameterAsDouble, "integer": self.parameterAsInt, "flag": self.parameterAsBoolean}
        return (read.get(option.kind) or self.parameterAsString)(parameters, name, context)

    def _layer(self, name: str, parameters: Parameters, context: QgsProcessingContext) -> QgsMapLayer:
        if (layer := self.parameterAsLayer(parameters, name, context)) is None:
            raise InputError(f"Cannot load {parameters[name]} as a layer; check the file.")
        return layer

    def _raster(self, name: str, parameters: Parameters, context: QgsProcessingContext) -> QgsRasterLayer:
        if (layer := self.parameterAsRasterLayer(parameters, name, context)) is None:
            raise QgsProcessingException(self.invalidRasterError(parameters, name))
        return layer

    def _in_qgis_terms(self, message: str) -> QgsProcessingException:
        """The engine's messages name command-line flags; here those are the dialog's labels."""
        labels = {flag(name): f"“{option.label}”" for name, option in shown(self.job).items()}
        labels |= {"--crs": "a CRS in the layer's properties", "--nodata": "the layer a no-data value of"}
        return QgsProcessingException(
            re.sub(r"(?<!\S)--[a-z-]+", lambda word: labels.get(word[0], word[0]), message)
        )
