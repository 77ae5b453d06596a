"""A job's options as Processing parameters."""

from __future__ import annotations

from collections.abc import Iterator

from qgis.core import (
    Qgis,
    QgsProcessingParameterBand,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ..choices import BUNDLED
from ..jobs import Job, MosaicJob
from ..options import OUTPUTS, Option, options
from .text import tr

MORE_BANDS, LABEL_FOLDER, EXTENT = "MORE_BANDS", "LABEL_FOLDER", "EXTENT"
ROLES = {"blue": "Blue", "green": "Green", "red": "Red", "rededge": "Red edge", "nir": "Near infrared"}
FILTERS = {"model_out": "Models (*.onnx)", "report_out": "HTML files (*.html)"}
# QGIS settles these itself: in the layer's properties, and in the file dialog.
IMPLIED = ("crs", "nodata", "overwrite")
Source = Qgis.ProcessingSourceType
SHAPES_OUT = {
    "polygons_out": Source.VectorPolygon,
    "table_out": Source.VectorPolygon,
    "points_out": Source.VectorPoint,
    "lines_out": Source.VectorLine,
}
SHAPES_IN = {
    "polygons": [Source.VectorPolygon, Source.VectorLine],
    "points": [Source.VectorPoint],
    "trees": [Source.VectorPolygon, Source.VectorPoint],
    "shapes": [Source.VectorAnyGeometry],
}


def dialog_options(job: type[Job]) -> dict[str, Option]:
    """The options that are parameters: the main inputs first, and outputs last."""

    def rank(name: str) -> tuple[bool, bool]:
        is_main = described[name].required or name == "input"
        return described[name].kind in OUTPUTS, not is_main

    described = options(job)
    return {name: described[name] for name in sorted(described, key=rank) if name not in IMPLIED}


def make_parameters(job: type[Job]) -> Iterator[QgsProcessingParameterDefinition]:
    described = dialog_options(job)
    for name, option in described.items():
        key = name.upper()
        if option.kind == "model":
            yield from _make_model_parameters(key, option, job)
            continue
        yield make_parameter(key, option)
        if name == "area" and issubclass(job, MosaicJob):
            text = "For a quick try, take the map's current extent with the button beside this box."
            yield _add_help(QgsProcessingParameterExtent(EXTENT, tr("Only this extent"), optional=True), text)
        if name == "sensor":
            mosaic = next(other_name for other_name, other in described.items() if other.kind == "rasters")
            yield from _make_band_parameters(mosaic.upper())
        if option.kind == "labels":
            text = "Pictures with labelme files or masks, instead of layers."
            yield make_parameter(
                LABEL_FOLDER, Option("folder", "Folder of labelled pictures", text, advanced=True)
            )


def _make_model_parameters(key: str, option: Option, job: type[Job]) -> Iterator[QgsProcessingParameterDefinition]:
    """A list of the bundled models, and a file that takes its place."""
    first = "Automatic" if issubclass(job, MosaicJob) and not option.required else "None, or the file below"
    choices = [tr(first), *(f"{name}: {tr(BUNDLED[name])}" for name in job.models)]
    listed = QgsProcessingParameterEnum(f"{key}_NAME", tr(option.label), choices, defaultValue=0)
    yield _add_help(listed, "One of the models that come with AgriSeg.")
    # Values are checked against the filter, and a bundled model's name has no extension.
    files = tr("Models (*.onnx);;All files (*)")
    file = QgsProcessingParameterFile(key, tr(f"{option.label} file"), fileFilter=files, optional=True)
    yield _add_help(file, f"Instead of one from the list. {option.help}", option.advanced)


def _make_band_parameters(mosaic: str) -> Iterator[QgsProcessingParameterDefinition]:
    for role, label in ROLES.items():
        band = QgsProcessingParameterBand(f"{role.upper()}_BAND", tr(f"{label} band"), None, mosaic, optional=True)
        yield _add_help(band, "Where the mosaic does not name it.", advanced=True)
    more = QgsProcessingParameterMultipleLayers(
        MORE_BANDS, tr("More bands or tiles"), Source.Raster, optional=True
    )
    yield _add_help(
        more,
        "The mosaic's other tiles; or the layers of a flight's other bands, if their names say which.",
        advanced=True,
    )
    for role, label in ROLES.items():
        yield make_parameter(
            f"{role.upper()}_LAYER",
            Option("raster", f"{label} layer", "Where this band is a file of its own.", advanced=True),
        )


def make_parameter(name: str, option: Option) -> QgsProcessingParameterDefinition:
    return _add_help(_make_definition(name, option), option.help, option.advanced)


def _add_help(
    definition: QgsProcessingParameterDefinition, text: str, advanced: bool = False
) -> QgsProcessingParameterDefinition:
    definition.setHelp(tr(text))
    if advanced:
        definition.setFlags(definition.flags() | Qgis.ProcessingParameterFlag.Advanced)
    return definition


def _make_definition(name: str, option: Option) -> QgsProcessingParameterDefinition:
    """The type of parameter that suits the option's kind."""
    kind, label = option.kind, tr(option.label)
    common = {"defaultValue": option.default, "optional": not option.required and option.default is None}
    destination = {**common, "createByDefault": option.required or option.usual}
    if kind in ("rasters", "raster"):
        return QgsProcessingParameterRasterLayer(name, label, **common)
    if kind in SHAPES_IN:
        return QgsProcessingParameterFeatureSource(name, label, SHAPES_IN[kind], **common)
    if kind in ("layer", "labels"):
        types = [*SHAPES_IN["trees" if kind == "layer" else "polygons"], Source.Raster]
        return QgsProcessingParameterMapLayer(name, label, optional=kind == "labels", types=types)
    if kind in ("file", "folder"):
        behaviour = getattr(Qgis.ProcessingFileParameterBehavior, kind.title())
        return QgsProcessingParameterFile(name, label, behaviour, fileFilter=tr("All files (*)"), **common)
    if kind in FILTERS:
        return QgsProcessingParameterFileDestination(name, label, tr(FILTERS[kind]), **destination)
    if kind == "folder_out":
        return QgsProcessingParameterFolderDestination(name, label, **destination)
    if kind == "raster_out":
        return QgsProcessingParameterRasterDestination(name, label, **destination)
    if kind in OUTPUTS:
        return QgsProcessingParameterFeatureSink(name, label, SHAPES_OUT[kind], **destination)
    if option.limits:
        numbers = Qgis.ProcessingNumberParameterType
        low, high = option.limits
        number = QgsProcessingParameterNumber(
            name,
            label,
            numbers.Integer if kind == "integer" else numbers.Double,
            minValue=low,
            maxValue=high,
            **common,
        )
        number.setMetadata({"widget_wrapper": {"decimals": 4 if option.advanced else 2}})
        return number
    if kind == "choice":
        return QgsProcessingParameterEnum(name, label, list(option.choices), usesStaticStrings=True, **common)
    if kind == "flag":
        return QgsProcessingParameterBoolean(name, label, **common)
    return QgsProcessingParameterString(name, label, **common)
