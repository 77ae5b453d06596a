"""An algorithm that is built from a job: it turns its parameters into one, runs it, and hands over its files."""

from __future__ import annotations

import re
from typing import ClassVar

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
)

from ..errors import InputError
from ..jobs import Job
from ..options import OUTPUTS, flag
from .base import Algorithm, Parameters
from .engine.run import arguments, run
from .outputs import Destination
from .parameters import parameters, shown
from .text import tr
from .values import Values


class JobAlgorithm(Algorithm):
    job: ClassVar[type[Job]]
    styles: ClassVar[dict[str, str]] = {}  # Files in resources/styles, by the output's option.

    def __init_subclass__(cls) -> None:
        cls.title, cls.__doc__ = cls.job.title, cls.job.__doc__

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        for parameter in parameters(self.job):
            self.addParameter(parameter)
        for name, label in self.job.totals.items():
            self.addOutput(QgsProcessingOutputNumber(name.upper(), tr(label)))

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """Layers may be touched only here, on the main thread."""
        self.refusal = ""
        try:
            reading = Values(self, self.job, parameters, context)
            self.values, self.source_name = reading.options(), reading.source_name()
        except (InputError, QgsProcessingException) as error:
            # Raised here, it would stall a batch, and its text would not reach a script.
            self.refusal = str(error)
        return True

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        if self.refusal:
            raise InputError(self.refusal)
        outputs = [name for name, option in shown(self.job).items() if option.kind in OUTPUTS]
        destinations = {name: Destination(self, name.upper(), parameters, context) for name in outputs}
        paths: Parameters = {name: destination.path for name, destination in destinations.items()}
        said = run(arguments(self.job(**self.values, **paths, overwrite=True)), feedback)
        results = {name.upper(): said["totals"].get(name) for name in self.job.totals}
        for title, (heads, *rows) in said["tables"].items():
            feedback.pushInfo(tr(title))
            for row in rows:
                feedback.pushInfo(", ".join(f"{head}: {_rounded(cell)}" for head, cell in zip(heads, row)))
        for name, value in said["totals"].items():
            feedback.pushInfo(f"{tr(self.job.totals[name])}: {_rounded(value)}")
        for name, path in said["outputs"].items():
            results[name.upper()] = destinations[name].deliver(path, self.source_name, self.styles.get(name))
        return results

    def worded(self, message: str) -> str:
        """The engine's messages name command-line flags; here those are the dialog's labels."""
        labels = {flag(name): f"“{tr(option.label)}”" for name, option in shown(self.job).items()}
        labels |= {"--crs": tr("a CRS in the layer's properties"), "--nodata": tr("the layer a no-data value of")}
        return re.sub(r"(?<!\S)--[a-z-]+", lambda word: labels.get(word[0], word[0]), message)


def _rounded(value: object) -> object:
    return round(value, 4) if isinstance(value, float) else value
