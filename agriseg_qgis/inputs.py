"""QGIS layers as files and options that another process can read."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsFields,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)

from .. import notes
from ..errors import InputError
from ..options import VECTOR_DRIVERS
from .metadata import notes_of
from .text import tr

LARGE = 10_000  # Features.
UNCHECKED = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks  # The engine repairs invalid polygons.


def raster_file(layer: QgsRasterLayer) -> str:
    if layer.providerType() != "gdal":
        raise InputError(tr("{} is not a raster file; export it as a GeoTIFF first.").format(layer.name()))
    return layer.source()


def copy_to_geotiff(file: str, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> str:
    """A temporary copy of a raster in a format that only QGIS can read, such as ECW."""

    def go_on(done: float, *_: object) -> bool:
        feedback.setProgress(100 * done)
        return not feedback.isCanceled()

    feedback.pushInfo(tr("Copying {} to a GeoTIFF for the engine.").format(file))
    copy = QgsProcessingUtils.generateTempFilename(f"{Path(file).stem}.tif", context)
    layout = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER", "NUM_THREADS=ALL_CPUS"]
    try:
        with gdal.ExceptionMgr():
            gdal.Translate(copy, file, creationOptions=layout, callback=go_on).Close()
    except RuntimeError as error:
        failure = tr("Cannot copy {} to a GeoTIFF; check the file, and the disk's room.").format(file)
        raise InputError(tr("Cancelled.") if feedback.isCanceled() else failure) from error
    return copy


def read_overrides(layer: QgsRasterLayer) -> dict[str, Any]:
    """The CRS and no-data value that the user set in the layer's properties."""
    provider, found = layer.dataProvider(), {}
    if layer.crs().isValid() and layer.crs() != provider.crs():
        found["crs"] = layer.crs().toWkt(Qgis.CrsWktVariant.Preferred)
    values = {end for span in provider.userNoDataValues(1) for end in (span.min(), span.max())}
    if len(values) > 1:
        raise InputError(tr("{} has several added no-data values; keep one, or export it.").format(layer.name()))
    if values:
        found["nodata"] = values.pop()
    return found


def find_plain_file(value: Any, layer: QgsVectorLayer | None, source: QgsProcessingFeatureSource) -> str | None:
    """A large layer's own file, if that is all there is to it; exporting it would take longer than the job."""
    is_selection = isinstance(value, QgsProcessingFeatureSourceDefinition)
    if not layer or is_selection or layer.providerType() != "ogr" or source.featureCount() < LARGE:
        return None
    provider = layer.dataProvider()
    differs_from_file = (
        layer.isModified()
        or layer.subsetString()
        or layer.fields() != provider.fields()
        or layer.crs() != provider.crs()
    )
    parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
    path, name = parts["path"], parts.get("layerName")
    if differs_from_file or Path(path).suffix not in VECTOR_DRIVERS or parts.get("layerId"):
        return None
    return f"{path}|layername={name}" if name else path


def export_extent(
    extent: QgsRectangle,
    crs: QgsCoordinateReferenceSystem,
    area: QgsProcessingFeatureSource | None,
    context: QgsProcessingContext,
) -> str:
    """The extent as a polygon, or as much of the area as lies in it."""
    shape, layer = QgsGeometry.fromRect(extent), QgsVectorLayer("Polygon", "extent", "memory")
    if area:
        request = QgsFeatureRequest().setDestinationCrs(crs, context.transformContext())
        parts = [feature.geometry().makeValid() for feature in area.getFeatures(request, UNCHECKED)]
        shape = shape.intersection(QgsGeometry.unaryUnion(parts))
    layer.setCrs(crs)
    for part in shape.asGeometryCollection():
        layer.dataProvider().addFeature(QgsVectorLayerUtils.createFeature(layer, part))
    return export_layer(layer, context)


def export_layer(
    source: QgsProcessingFeatureSource | QgsVectorLayer,
    context: QgsProcessingContext,
    layer: QgsVectorLayer | None = None,
) -> str:
    """Under its own name and with the notes of its `layer`. Selections, filters and unsaved edits count."""
    name = re.sub(r"[^\w-]+", "_", source.sourceName())[:60].removeprefix("gpkg") or "layer"
    path = QgsProcessingUtils.generateTempFilename(f"{name}.gpkg", context)
    # Pasted features repeat a GeoPackage's keys.
    kept = [number for number, field in enumerate(source.fields()) if field.name().lower() not in ("fid", "geom")]
    fields = QgsFields()
    for number in kept:
        fields.append(source.fields()[number])
    sink, _ = QgsProcessingUtils.createFeatureSink(path, context, fields, Qgis.WkbType.Unknown, source.sourceCrs())
    unchecked = [] if isinstance(source, QgsVectorLayer) else [UNCHECKED]
    for feature in source.getFeatures(QgsFeatureRequest(), *unchecked):
        values = feature.attributes()
        feature.setAttributes([values[number] for number in kept])
        if not sink.addFeature(feature):
            raise QgsProcessingException(sink.lastError())
    if layer is not None and (word := notes_of(layer)):
        if layer.subsetString() or source.featureCount() != layer.featureCount():
            # Some of the trees do not take up all of the area of interest.
            word = notes.pack(notes.unpack(word) | {"bounded": False})
        Path(f"{path}.xml").write_text(word)
    return path
