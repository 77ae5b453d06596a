"""A job's options as Processing parameters."""

from __future__ import annotations

from collections.abc import Iterator

from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ..jobs import Job
from ..options import OUTPUTS, Option, options

MORE_BANDS, LABEL_FOLDER = "MORE_BANDS", "LABEL_FOLDER"
FILTERS = {"model_out": "Models (*.onnx)", "report_out": "HTML files (*.html)"}
# QGIS settles these itself: in the layer's properties, and in the file dialog.
IMPLIED = ("crs", "nodata", "overwrite")


def shown(job: type[Job]) -> dict[str, Option]:
    """The options that are parameters, outputs last."""
    named = [(name, option) for name, option in options(job).items() if name not in IMPLIED]
    return dict(sorted(named, key=lambda pair: pair[1].kind in OUTPUTS))


def parameters(job: type[Job]) -> Iterator[QgsProcessingParameterDefinition]:
    for name, option in shown(job).items():
        yield _described(_parameter(name.upper(), option), option.help, option.advanced)
        if option.kind == "rasters":
            more = QgsProcessingParameterMultipleLayers(
                MORE_BANDS, "More bands", Qgis.ProcessingSourceType.Raster, optional=True
            )
            yield _described(more, "The other layers, where a flight has a file for each band.", advanced=True)
        if option.kind == "labels":
            kind = Qgis.ProcessingFileParameterBehavior.Folder
            folder = QgsProcessingParameterFile(LABEL_FOLDER, "Folder of labelled pictures", kind, optional=True)
            yield _described(folder, "Pictures with labelme files or masks, instead of layers.", advanced=True)


def _described(
    parameter: QgsProcessingParameterDefinition, text: str, advanced: bool
) -> QgsProcessingParameterDefinition:
    parameter.setHelp(text)
    if advanced:
        parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
    return parameter


def _parameter(name: str, option: Option) -> QgsProcessingParameterDefinition:
    kind, label, polygons = option.kind, option.label, Qgis.ProcessingSourceType.VectorPolygon
    common = {"defaultValue": option.default, "optional": not option.required and option.default is None}
    if kind in ("rasters", "raster"):
        return QgsProcessingParameterRasterLayer(name, label, **common)
    if kind == "polygons":
        return QgsProcessingParameterFeatureSource(name, label, [polygons], **common)
    if kind in ("layer", "labels"):
        types = [polygons, Qgis.ProcessingSourceType.Raster]
        return QgsProcessingParameterMapLayer(name, label, optional=kind == "labels", types=types)
    if kind in FILTERS:
        return QgsProcessingParameterFileDestination(name, label, FILTERS[kind], **common)
    if kind == "model":
        # Values are checked against the filter, and a bundled model's name has no extension.
        return QgsProcessingParameterFile(name, label, fileFilter="Models (*.onnx);;All files (*)", **common)
    if kind == "polygons_out":
        return QgsProcessingParameterFeatureSink(name, label, polygons, createByDefault=option.required, **common)
    if kind == "raster_out":
        return QgsProcessingParameterRasterDestination(name, label, createByDefault=option.required, **common)
    if option.limits:
        numbers, (low, high) = Qgis.ProcessingNumberParameterType, option.limits
        number = numbers.Integer if kind == "integer" else numbers.Double
        return QgsProcessingParameterNumber(name, label, number, minValue=low, maxValue=high, **common)
    if kind == "choice":
        return QgsProcessingParameterEnum(name, label, list(option.choices), usesStaticStrings=True, **common)
    if kind == "flag":
        return QgsProcessingParameterBoolean(name, label, **common)
    return QgsProcessingParameterString(name, label, **common)
