"""Handing a result's notes on: from a file to a layer in memory, and from any layer to its export."""

from __future__ import annotations

from pathlib import Path

from osgeo import gdal
from qgis.core import QgsProviderRegistry, QgsVectorLayer

from .. import notes


def notes_of(layer: QgsVectorLayer) -> str | None:
    """QGIS shows a file's own metadata only for some formats, and reads none for a layer given by its path."""
    metadata = layer.metadata()
    if word := notes.find(" ".join([*metadata.history(), metadata.abstract()])):
        return word
    path, name = file_of(layer)
    if not path or not path.is_file():
        return None
    sidecars = (path.with_name(path.name + ".xml"), path.with_suffix(".qmd"))
    texts = [file.read_text("utf-8", "replace") for file in sidecars if file.is_file()]
    if path.suffix.lower() in (".gpkg", ".fgb"):
        with gdal.ExceptionMgr(), gdal.OpenEx(str(path), gdal.OF_VECTOR) as dataset:
            own = dataset.GetLayer(name or 0)
            texts += own.GetMetadata().values() if own else []
    return notes.find(" ".join(texts))


def keep_notes(layer: QgsVectorLayer, word: str) -> None:
    """In its history, which QGIS saves with the project and with an export."""
    metadata = layer.metadata()
    if word not in metadata.history():
        metadata.addHistoryItem(word)
        layer.setMetadata(metadata)


def file_of(layer: QgsVectorLayer) -> tuple[Path | None, str | None]:
    """The file that a layer is read from, and its name in there."""
    if layer.providerType() != "ogr":
        return None, None
    parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
    path, name = Path(parts["path"]), parts.get("layerName")
    if not name and path.suffix.lower() == ".gpkg":
        name = QgsProviderRegistry.instance().querySublayers(str(path))[parts.get("layerId") or 0].name()
    return path, name or None
