"""What all algorithms share: names, help, and errors in QGIS's terms."""

from __future__ import annotations

from typing import Any, ClassVar

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from qgis.PyQt.QtGui import QIcon

from ..errors import InputError, Message, SetupError
from ..options import flag
from .engine.python import ROOT
from .prompt import PROMPT
from .text import escape, read_paragraphs, tr

Parameters = dict[str, Any]
ICON = str(ROOT / "resources" / "icon.svg")
GROUPS = {"start": "Getting started", "orchard": "Orchards", "weeds": "Weeds", "models": "Your own models"}


class Algorithm(QgsProcessingAlgorithm):
    """A subclass's docstring is its help."""

    algorithm: ClassVar[str]
    title: ClassVar[str]
    section: ClassVar[str]
    keywords: ClassVar[str]

    def createInstance(self) -> Algorithm:
        return type(self)()

    def name(self) -> str:
        return self.algorithm

    def displayName(self) -> str:
        return tr(self.title)

    def groupId(self) -> str:
        return self.section

    def group(self) -> str:
        return tr(GROUPS[self.section])

    def tags(self) -> list[str]:
        return tr(self.keywords).split(",")

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def shortDescription(self) -> str:
        return read_paragraphs(self)[0]

    def shortHelpString(self) -> str:
        advanced = Qgis.ProcessingParameterFlag.Advanced
        in_view_first = sorted(self.parameterDefinitions(), key=lambda p: bool(p.flags() & advanced))
        described = [f"<b>{p.description()}</b>: {escape(p.help())}" for p in in_view_first]
        return "\n".join([*map(escape, read_paragraphs(self)), *described])

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        try:
            return self.work(parameters, context, feedback)
        except SetupError as error:
            PROMPT.needed.emit(str(error), error.option.upper())
            remedy = tr("Run “Set up AgriSeg” (agriseg:setup) from the toolbox.")
            raise QgsProcessingException(f"{error} {remedy}") from None
        except (InputError, OSError) as error:
            raise QgsProcessingException(Message(error).spell(self.spell_option)) from None

    def work(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        raise NotImplementedError

    def spell_option(self, option: str) -> str:
        """What a message calls one of the engine's options."""
        return flag(option)
