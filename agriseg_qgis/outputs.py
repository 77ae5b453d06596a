"""The engine's files as Processing results: in the right place, named and styled."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeatureSink,
    QgsFields,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorLayer,
)

from ..options import VECTOR_DRIVERS, layer_name
from . import systems
from .metadata import keep_notes, notes_of
from .styles import Styler

MOST_IN_MEMORY = 50_000  # Features. A larger temporary layer stays in its file.


class Destination:
    """Where one output goes.

    The engine writes plain files itself, so they are replaced only by complete ones. Anything else
    (memory, a database, another format) is filled through a feature sink afterwards.
    """

    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        name: str,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
    ) -> None:
        self.algorithm, self.name, self.parameters, self.context = algorithm, name, parameters, context
        kind = algorithm.parameterDefinition(name).type()
        self.vector = kind == "sink"
        value = parameters.get(name)
        target = _target(value, context)
        appends = isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping()
        is_file = Path(target).suffix.lower() in VECTOR_DRIVERS and not target.startswith("memory:")
        self.temporary = target == "TEMPORARY_OUTPUT" or target.startswith("memory:")
        self.through_sink = self.vector and (appends or not is_file)
        if not target:
            self.path = None
        elif self.through_sink:
            self.path = QgsProcessingUtils.generateTempFilename(f"{name.lower()}.gpkg", context)
        elif kind in ("fileDestination", "folderDestination"):
            self.path = algorithm.parameterAsFileOutput(parameters, name, context)
        else:
            self.path = algorithm.parameterAsOutputLayer(parameters, name, context)

    def replaces(self, file: Path, layer: str | None) -> bool:
        """Whether this would take the place of a layer. A GeoPackage keeps those of other names."""
        if not (self.path and Path(self.path).exists() and file.exists() and file.samefile(self.path)):
            return False
        return file.suffix.lower() != ".gpkg" or (layer or "").lower() == layer_name(file).lower()

    def deliver(self, written: str, source_name: str, style: str | None) -> str:
        """The result's value, once the engine has written its file."""
        result = self._fill_sink(written) if self.through_sink else self._name_layer(written)
        if self.context.willLoadLayerOnCompletion(result):
            details = self.context.layerToLoadOnCompletionDetails(result)
            label = self.algorithm.parameterDefinition(self.name).description()
            if details.name == label:
                details.name = f"{re.sub(' (trees|weeds)$', '', source_name)} {label.lower()}"
            details.setPostProcessor(Styler(style))
        return result

    def _name_layer(self, path: str) -> str:
        """A GeoPackage may hold other layers, and then its path alone would open the wrong one."""
        if not self.vector or len(QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(path)) < 2:
            return path
        layer = f"{path}|layername={layer_name(path)}"
        to_load = self.context.layersToLoadOnCompletion()
        if self.path in to_load:
            to_load[layer] = to_load.pop(self.path)
        self.context.setLayersToLoadOnCompletion(to_load)
        return layer

    def _keep_in_file(self, layer: QgsVectorLayer) -> str:
        self.context.temporaryLayerStore().addMapLayer(layer)
        value = self.parameters.get(self.name)
        if isinstance(value, QgsProcessingOutputLayerDefinition) and value.destinationProject:
            name = value.destinationName or self.algorithm.parameterDefinition(self.name).description()
            details = QgsProcessingContext.LayerDetails(name, value.destinationProject, self.name)
            details.forceName = True
            self.context.addLayerToLoadOnCompletion(layer.id(), details)
        return layer.id()

    def _fill_sink(self, path: str) -> str:
        layer = QgsVectorLayer(path)
        layer.setCrs(systems.find_kept(layer.crs()))
        word = notes_of(layer)
        if self.temporary and layer.featureCount() > MOST_IN_MEMORY:
            return self._keep_in_file(layer)
        fields = QgsFields(layer.fields())
        fields.remove(0)  # The GeoPackage's own key.
        sink, result = self.algorithm.parameterAsSink(
            self.parameters, self.name, self.context, fields, layer.wkbType(), layer.crs()
        )
        if sink is None:
            raise QgsProcessingException(self.algorithm.invalidSinkError(self.parameters, self.name))
        for feature in layer.getFeatures():
            values = feature.attributes()[1:]
            feature.setFields(fields)
            feature.setAttributes(values)
            if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                raise QgsProcessingException(self.algorithm.writeFeatureError(sink, self.parameters, self.name))
        sink.flushBuffer()
        if word and (filled := self.context.getMapLayer(result)) is not None:
            keep_notes(filled, word)
        return result


def _target(value: Any, context: QgsProcessingContext) -> str:
    """The destination as text. A blank cell in a batch is a definition with none."""
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    if isinstance(value, QgsProperty):
        value = value.valueAsString(context.expressionContext())[0]
    return str(value or "")
