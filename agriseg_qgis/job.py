"""An algorithm that is built from a job: it turns its parameters into one, runs it, and hands over its files."""

from __future__ import annotations

from contextvars import ContextVar
from typing import ClassVar

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsVectorLayer,
)

from ..errors import InputError, Message, UnreadableError
from ..jobs import Job
from ..options import OUTPUTS, flag
from . import systems
from .base import Algorithm, Parameters
from .engine.run import arguments, run
from .inputs import copy_to_geotiff
from .metadata import file_of
from .outputs import Destination
from .parameters import dialog_options, make_parameters
from .text import tr
from .values import Values

# A ready model logs the totals of one step only, since the others' cover is of other ground.
SHOWN_TOTALS: ContextVar[type[Job] | None] = ContextVar("totals", default=None)


class JobAlgorithm(Algorithm):
    job: ClassVar[type[Job]]
    styles: ClassVar[dict[str, str]] = {}  # Files in resources/styles, by the output's option.

    def __init_subclass__(cls) -> None:
        cls.title, cls.__doc__ = cls.job.title, cls.job.__doc__

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        for parameter in make_parameters(self.job):
            self.addParameter(parameter)
        for name, label in self.job.totals.items():
            self.addOutput(QgsProcessingOutputNumber(name.upper(), tr(label)))

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """Layers may be touched only here, on the main thread."""
        self.refusal: Message | None = None
        try:
            reading = Values(self, self.job, parameters, context)
            self.values, self.source_name = reading.options(), reading.source_name()
            layers = reading.layers()
            self.files = [file_of(layer) for layer in layers if isinstance(layer, QgsVectorLayer)]
            for layer in layers:
                systems.keep(layer.crs())
        except (InputError, QgsProcessingException) as error:
            # Raised here, it would stall a batch, and its text would not reach a script.
            self.refusal = Message(error)
        return True

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        if self.refusal:
            raise InputError(self.refusal)
        outputs = [name for name, option in dialog_options(self.job).items() if option.kind in OUTPUTS]
        destinations = {name: Destination(self, name.upper(), parameters, context) for name in outputs}
        paths: Parameters = {name: destination.path for name, destination in destinations.items()}
        # The engine sees only copies of these layers, so it cannot guard them.
        for file, name in self.files:
            if file and any(destination.replaces(file, name) for destination in destinations.values()):
                raise InputError(tr("{} is already an input of this job; choose another name.").format(file))
        said = self._run(self.job(**self.values, **paths, overwrite=True), context, feedback)
        results = {name.upper(): said["totals"].get(name) for name in self.job.totals}
        for title, (heads, *rows) in said["tables"].items():
            feedback.pushInfo(tr(title))
            for row in rows:
                feedback.pushInfo(", ".join(f"{head}: {_round_total(cell)}" for head, cell in zip(heads, row)))
        if SHOWN_TOTALS.get() in (None, self.job):
            for name, value in said["totals"].items():
                feedback.pushInfo(f"{tr(self.job.totals[name])}: {_round_total(value)}")
        for name, path in said["outputs"].items():
            results[name.upper()] = destinations[name].deliver(path, self.source_name, self.styles.get(name))
        return results

    def _run(self, job: Job, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> Parameters:
        """A raster in a format that the engine lacks is copied by QGIS, and the job is run again."""
        words = arguments(job)
        waiting = job.files("rasters", "raster", "layer", "labels")
        while True:
            try:
                return run(words, feedback, spell_option=self.spell_option)
            except UnreadableError as error:
                if error.path not in waiting:
                    raise
                waiting.remove(error.path)
                copy = copy_to_geotiff(error.path, context, feedback)
                words = [word.replace(error.path, copy) if word.endswith(error.path) else word for word in words]

    def spell_option(self, option: str) -> str:
        """By its label in the dialog. Two options are properties of the layer instead."""
        labels = {name: f"“{tr(described.label)}”" for name, described in dialog_options(self.job).items()}
        labels["crs"] = tr("a CRS in the layer's properties")
        labels["nodata"] = tr("the layer a no-data value of")
        return labels.get(option, flag(option))


def _round_total(value: object) -> object:
    if value is None:
        return tr("not determined")
    return round(value, 4) if isinstance(value, float) else value
