"""The plugin: it registers the provider, and the prompt that leads to the set-up."""

from __future__ import annotations

from qgis.core import QgsApplication

from .prompt import PROMPT
from .provider import Provider


class Plugin:
    def __init__(self, iface: object) -> None:
        self.iface = iface
        self.provider: Provider | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        if self.iface:
            PROMPT.needed.connect(PROMPT.offer)

    def unload(self) -> None:
        if PROMPT.receivers(PROMPT.needed):
            PROMPT.needed.disconnect()
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider = None
