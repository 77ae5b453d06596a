"""The ready models of the graphical modeler, from a mosaic to a decision."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingOutputNumber,
)

from ..jobs import Job, RowsJob, SprayJob, SummarizeJob, WeedsJob
from ..options import options
from . import systems
from .base import Algorithm, Parameters
from .engine.python import ROOT
from .job import SHOWN_TOTALS
from .parameters import make_parameter
from .text import tr


class ReadyModel(Algorithm):
    """Runs a file in resources/modeler. QGIS names a model's outputs in small letters, so this renames them."""

    outputs: ClassVar[dict[str, tuple[str, type[Job], str]]]  # By our names: the model's, and the job's option.
    last: ClassVar[type[Job]]  # Its totals are the model's.

    def model(self) -> QgsProcessingModelAlgorithm:
        model = QgsProcessingModelAlgorithm()
        model.fromFile(str(ROOT / "resources" / "modeler" / f"{self.algorithm}.model3"))
        return model

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        # The model's outputs are known only once the provider has loaded, which is too late.
        for own in (model := self.model()).orderedParameters():
            definition = model.parameterDefinition(own.parameterName()).clone()
            definition.setDescription(tr(definition.description()))
            definition.setHelp(tr(model.helpContent().get(definition.name(), "")))
            self.addParameter(definition)
        for name, (_, job, option) in self.outputs.items():
            self.addParameter(
                make_parameter(
                    name, replace(options(job)[option], required=name == "OUTPUT", usual=name != "FOLDER")
                )
            )
        for name, label in self.last.totals.items():
            self.addOutput(QgsProcessingOutputNumber(name.upper(), tr(label)))

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        layer = self.parameterAsRasterLayer(parameters, "INPUT", context)
        self.source_name = layer.name() if layer else ""
        if layer:
            systems.keep(layer.crs())
        return True

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        # The steps hand their layers on, whether or not the user keeps them.
        given = {self.outputs.get(name, [name])[0]: value for name, value in parameters.items()}
        given |= {
            own: "TEMPORARY_OUTPUT"
            for own, _, option in self.outputs.values()
            if not given.get(own) and option != "folder"
        }
        model = self.model()
        before = SHOWN_TOTALS.set(self.last)
        try:
            done, _ = model.run(given, context, feedback, catchExceptions=False)
        finally:
            SHOWN_TOTALS.reset(before)
        results = {name: done[own] for name, (own, *_) in self.outputs.items() if own in done}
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
    outputs = {
        "OUTPUT": ("numbered_trees", RowsJob, "output"),
        "MISSING": ("missing_trees", RowsJob, "missing"),
        "SUMMARY": ("summary", SummarizeJob, "output"),
        "REPORT": ("report", SummarizeJob, "report"),
    }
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
    outputs = {
        "OUTPUT": ("prescription", SprayJob, "output"),
        "WEEDS": ("weeds", WeedsJob, "output"),
        "FOLDER": ("terminals_folder", SprayJob, "folder"),
    }
    last = SprayJob
