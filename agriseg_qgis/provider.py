"""The AgriSeg entry in the Processing toolbox, and its one setting."""

from __future__ import annotations

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..options import OUTPUTS
from .algorithms import ALGORITHMS
from .base import ICON
from .engine.python import SETTING
from .text import tr


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "agriseg"

    def name(self) -> str:
        return "AgriSeg"

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def load(self) -> bool:
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        ProcessingConfig.addSetting(
            Setting(self.name(), SETTING, tr("Python of the engine"), "", valuetype=Setting.FILE)
        )
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(SETTING)

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return [extension.removeprefix(".") for extension in OUTPUTS["raster_out"]]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """QGIS 4 asks this instead."""
        return [("GTiff", extension) for extension in self.supportedOutputRasterLayerExtensions()]
