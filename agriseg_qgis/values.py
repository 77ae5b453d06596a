"""An algorithm's parameters as a job's options."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsRasterLayer,
    QgsVectorLayer,
)

from ..errors import InputError, Mention, Message
from ..jobs import GroundJob, Job
from ..options import INPUTS, OUTPUTS, VECTORS, Option
from . import inputs
from .parameters import EXTENT, LABEL_FOLDER, MORE_BANDS, ROLES, dialog_options
from .text import tr

PLAIN_TYPES = {"number": "Double", "integer": "Int", "flag": "Boolean"}  # As in `parameterAsDouble`.


@dataclass(frozen=True)
class Values:
    algorithm: QgsProcessingAlgorithm
    job: type[Job]
    parameters: dict[str, Any]
    context: QgsProcessingContext

    def options(self) -> dict[str, Any]:
        """The options that the user gave, by name. Outputs are left to `Destination`."""
        described = dialog_options(self.job)
        found: dict[str, Any] = {}
        for name, option in described.items():
            key = name.upper()
            if option.kind not in OUTPUTS and self._given(key):
                found[name] = self._value(key, option)
            elif option.kind == "model" and self._given(f"{key}_NAME"):
                found[name] = (None, *self.job.models)[self._read("Enum", f"{key}_NAME")]

        # The main raster's layer says more than its file does. This needs the other options first.
        for name in list(found):
            is_mosaic = described[name].kind == "rasters"
            if is_mosaic or (name == "input" and described[name].kind == "raster"):
                layer = self._raster(name.upper())
                if issubclass(self.job, GroundJob):
                    found |= inputs.read_overrides(layer)
                if is_mosaic:
                    found |= self._bands(name, layer, found)
        if self._given(EXTENT):
            found["area"] = self._export_extent()
        if self._given(LABEL_FOLDER):
            if "labels" in found:
                raise InputError(tr("Give either a layer of labels or a folder of labelled pictures, not both."))
            found["labels"] = self._read("File", LABEL_FOLDER)
        return found

    def layers(self) -> list[QgsMapLayer]:
        """Those that the job reads."""
        keys = [
            name.upper()
            for name, option in dialog_options(self.job).items()
            if option.kind in INPUTS and option.kind != "model"
        ]
        found = [self._any_layer(key) for key in keys if self._given(key)]
        return [layer for layer in found if layer is not None]

    def source_name(self) -> str:
        """What results are named after."""
        kind = dialog_options(self.job)["input"].kind
        if kind == "model" or not self._given("INPUT"):
            return ""
        if kind in VECTORS:
            return self._source("INPUT").sourceName()
        return (self._layer if kind == "layer" else self._raster)("INPUT").name()

    def _bands(self, name: str, mosaic: QgsRasterLayer, found: dict[str, Any]) -> dict[str, Any]:
        """The flight's files, and the roles that the user picked for their bands."""
        layers = {inputs.raster_file(layer): layer for layer in (mosaic, *self._read("LayerList", MORE_BANDS))}
        picks: dict[tuple[str, int], str] = {}  # Roles, by file and band number.
        for role in ROLES:
            band_key, layer_key = f"{role.upper()}_BAND", f"{role.upper()}_LAYER"
            number = self._read("Int", band_key) if self._given(band_key) else 0
            has_band, has_layer = number > 0, self._given(layer_key)
            if has_band and has_layer:
                raise InputError(tr("Give either a band or a layer for {}, not both.").format(role))
            if not (has_band or has_layer):
                continue
            layer = self._raster(layer_key) if has_layer else mosaic
            file = inputs.raster_file(layer)
            band = file, max(number, 1)
            if number > layer.bandCount() or band in picks:
                raise InputError(tr("The band for {} is not there, or has another role too.").format(role))
            layers.setdefault(file, layer)
            picks[band] = role
        if picks and found.get("bands"):
            raise InputError(
                Message(tr("Either pick bands, or list them in "), Mention("bands"), tr("; not both."))
            )
        roles = [
            picks.get((file, n + 1), "auto") for file, layer in layers.items() for n in range(layer.bandCount())
        ]
        return {name: list(layers), **({"bands": ",".join(roles)} if picks else {})}

    def _export_extent(self) -> str:
        crs = self._read("ExtentCrs", EXTENT)
        if not crs.isValid():
            crs = self._raster("INPUT").crs()
        area = self._source("AREA") if self._given("AREA") else None
        return inputs.export_extent(self._read("Extent", EXTENT), crs, area, self.context)

    def _value(self, key: str, option: Option) -> Any:
        """A layer as a file that the engine can read, and anything else as it is."""
        if option.kind in ("rasters", "raster"):
            return inputs.raster_file(self._raster(key))
        if option.kind in VECTORS:
            source, layer = self._source(key), self._any_layer(key)
            own_file = inputs.find_plain_file(self.parameters[key], layer, source)
            return own_file or inputs.export_layer(source, self.context, layer)
        if option.kind in ("layer", "labels"):
            layer = self._layer(key)
            if isinstance(layer, QgsVectorLayer):
                return inputs.export_layer(layer, self.context)
            return inputs.raster_file(layer)
        return self._read(PLAIN_TYPES.get(option.kind, "String"), key)

    def _given(self, key: str) -> bool:
        return self.algorithm.parameterDefinition(key) is not None and self.parameters.get(key) not in (None, "")

    def _read(self, kind: str, key: str) -> Any:
        read = getattr(self.algorithm, f"parameterAs{kind}")
        return read(self.parameters, key, self.context)

    def _source(self, key: str) -> QgsProcessingFeatureSource:
        if (source := self._read("Source", key)) is None:
            raise QgsProcessingException(self.algorithm.invalidSourceError(self.parameters, key))
        return source

    def _any_layer(self, key: str) -> QgsMapLayer | None:
        """Also the layer behind "selected features only"."""
        value = self.parameters[key]
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            value = value.source.valueAsString(self.context.expressionContext())[0]
        return self.algorithm.parameterAsLayer({key: value}, key, self.context)

    def _layer(self, key: str) -> QgsMapLayer:
        if (layer := self._read("Layer", key)) is None:
            raise InputError(tr("Cannot load {} as a layer; check the file.").format(self.parameters[key]))
        return layer

    def _raster(self, key: str) -> QgsRasterLayer:
        if (layer := self._read("RasterLayer", key)) is None:
            raise QgsProcessingException(self.algorithm.invalidRasterError(self.parameters, key))
        return layer
