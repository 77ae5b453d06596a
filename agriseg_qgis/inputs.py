"""QGIS layers as files and options that another process can read."""

from __future__ import annotations

import re
from typing import Any

from qgis.core import (
    Qgis,
    QgsFeatureRequest,
    QgsFields,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsVectorLayer,
)

from ..errors import InputError


def raster_file(layer: QgsRasterLayer) -> str:
    if layer.providerType() != "gdal":
        raise InputError(f"{layer.name()} is not a raster file; export it as a GeoTIFF first.")
    return layer.source()


def overrides(layer: QgsRasterLayer) -> dict[str, Any]:
    """The CRS and no-data value that the user set in the layer's properties."""
    provider, found = layer.dataProvider(), {}
    if layer.crs().isValid() and layer.crs() != provider.crs():
        found["crs"] = layer.crs().toWkt(Qgis.CrsWktVariant.Preferred)
    values = {end for span in provider.userNoDataValues(1) for end in (span.min(), span.max())}
    if len(values) > 1:
        raise InputError(f"{layer.name()} has several added no-data values; keep one, or export the layer.")
    if values:
        found["nodata"] = values.pop()
    return found


def polygon_file(source: QgsProcessingFeatureSource | QgsVectorLayer, context: QgsProcessingContext) -> str:
    """Exported under its own name, so that selections, filters and unsaved edits count."""
    name = re.sub(r"[^\w-]+", "_", source.sourceName())[:60].removeprefix("gpkg") or "layer"
    path = QgsProcessingUtils.generateTempFilename(f"{name}.gpkg", context)
    # Pasted features repeat a GeoPackage's keys.
    kept = [number for number, field in enumerate(source.fields()) if field.name().lower() not in ("fid", "geom")]
    fields = QgsFields()
    for number in kept:
        fields.append(source.fields()[number])
    sink, _ = QgsProcessingUtils.createFeatureSink(path, context, fields, Qgis.WkbType.Unknown, source.sourceCrs())
    # The engine repairs invalid polygons.
    unchecked = (
        [] if isinstance(source, QgsVectorLayer) else [Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks]
    )
    for feature in source.getFeatures(QgsFeatureRequest(), *unchecked):
        values = feature.attributes()
        feature.setAttributes([values[number] for number in kept])
        if not sink.addFeature(feature):
            raise QgsProcessingException(sink.lastError())
    return path
