"""The ready models of the graphical modeler, from a mosaic to a decision."""

from __future__ import annotations

from typing import ClassVar

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingOutputNumber,
    QgsProcessingParameters,
)

from ..jobs import Job, SprayJob, SummarizeJob
from .base import Algorithm, Parameters
from .engine.python import ROOT
from .text import tr


class ReadyModel(Algorithm):
    """Runs a file in resources/modeler. QGIS names a model's outputs in small letters, so this renames them."""

    outputs: ClassVar[dict[str, str]]  # The model's names, by ours.
    last: ClassVar[type[Job]]  # Its totals are the model's.

    def model(self) -> QgsProcessingModelAlgorithm:
        model = QgsProcessingModelAlgorithm()
        model.fromFile(str(ROOT / "resources" / "modeler" / f"{self.algorithm}.model3"))
        return model

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        model = self.model()
        inputs = {p.name(): p.name() for p in model.parameterDefinitions() if not p.isDestination()}
        for name, own in {**inputs, **self.outputs}.items():
            definition = QgsProcessingParameters.parameterFromVariantMap(
                model.parameterDefinition(own).toVariantMap()
            )
            definition.setName(name)
            definition.setDescription(tr(definition.description()))
            definition.setHelp(tr(definition.help()))
            self.addParameter(definition)
        for name, label in self.last.totals.items():
            self.addOutput(QgsProcessingOutputNumber(name.upper(), tr(label)))

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        layer = self.parameterAsRasterLayer(parameters, "INPUT", context)
        self.source_name = layer.name() if layer else ""
        return True

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        given = {self.outputs.get(name, name): value for name, value in parameters.items()}
        model = self.model()
        done, _ = model.run(given, context, feedback, catchExceptions=False)
        results = {name: done[own] for name, own in self.outputs.items() if own in done}
        for name, result in results.items():
            if context.willLoadLayerOnCompletion(result):
                label = self.parameterDefinition(name).description().lower()
                context.layerToLoadOnCompletionDetails(result).name = f"{self.source_name} {label}"
        totals = done["CHILD_RESULTS"][self.last.command]
        return {**results, **{name.upper(): totals[name.upper()] for name in self.last.totals}}


class Inventory(ReadyModel):
    """Map, measure and number every tree in one run, with the missing trees and a report.

    It chains Map trees, Find rows and missing trees, and Summarize an orchard. To change it, open
    resources/modeler/inventory.model3 from the plugin's folder in the model designer.

    Example: choose the mosaic, and the orchard's boundary as the area of interest.
    """

    algorithm = "inventory"
    title = "Orchard inventory from a mosaic"
    section = "orchard"
    keywords = "count,rows,missing,report,model"
    outputs = {"OUTPUT": "numbered_trees", "MISSING": "missing_trees", "SUMMARY": "summary", "REPORT": "report"}
    last = SummarizeJob


class SprayMap(ReadyModel):
    """Map a field's weeds and make its spot-spray prescription, in one run.

    It chains Map weeds and Spot-spray prescription. To change it, open resources/modeler/spraymap.model3
    from the plugin's folder in the model designer.

    Example: choose the mosaic and the field's boundary, give the rate, and look at the weeds before you spray.
    """

    algorithm = "spraymap"
    title = "Spray map from a mosaic"
    section = "weeds"
    keywords = "prescription,herbicide,model"
    outputs = {"OUTPUT": "prescription", "WEEDS": "weeds", "FOLDER": "terminals_folder"}
    last = SprayJob
