"""Writing a layer in any of the vector formats, whole or a batch at a time."""

import csv
import logging
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely
from geopandas import GeoDataFrame

from .... import notes as words
from ....options import VECTOR_DRIVERS, layer_name
from ..raster.grid import Grid, apply_affine
from .layer import GEOPACKAGE_COLUMNS, crs_of, fields_of, is_text, make_layer, shapes_of
from .notes import Notes

log = logging.getLogger(__name__)
NAME_BYTES, TEXT_BYTES = 10, 254  # The most that a shapefile holds.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # A spreadsheet would run text that starts so.
COPY_BATCH = 2000  # Features.
# The places where QGIS keeps a layer's history, and so hands it on to an export.
ESRI_HISTORY = "<metadata><dqInfo><dataLineage><statement>{}</statement></dataLineage></dqInfo></metadata>"
QGIS_HISTORY = "<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'><qgis><history>{}</history></qgis>"
QGIS_STANDARD = "http://mrcc.com/qgis.dtd"


class LayerWriter:
    """Numbers polygons that are in a grid's pixels, and streams them into a layer named after the file.

    There must be at least one batch, if only an empty one, to give the fields.
    """

    def __init__(self, path: Path, grid: Grid, id_field: str) -> None:
        self.path, self.grid, self.id_field = path, grid, id_field
        self.count, self.area_m2 = 0, 0.0

    def write(self, batch: GeoDataFrame) -> None:
        if batch.empty and _spool_path(self.path).exists():
            return
        fields = fields_of(batch)
        fields.insert(0, self.id_field, self.count + 1 + np.arange(len(batch), dtype=np.int32))
        shapes = apply_affine(shapes_of(batch), self.grid.transform)
        _spool(self.path, make_layer(shapes, fields, self.grid.crs))
        self.count += len(batch)
        self.area_m2 += float(batch["area_m2"].sum())

    def finish(self, notes: Notes | None = None) -> tuple[int, float]:
        """Returns the count and the area."""
        _unspool(self.path, self.grid.crs, notes)
        return self.count, self.area_m2


def stream_layer(
    path: Path, grid: Grid, id_field: str, batches: Iterable[GeoDataFrame], notes: Callable[[], Notes] = Notes
) -> tuple[int, float]:
    """`notes` is called last, since the mapped ground is known only then. Returns the count and the area."""
    writer = LayerWriter(path, grid, id_field)
    for batch in batches:
        writer.write(batch)
    return writer.finish(notes())


def write_layer(path: Path, layer: GeoDataFrame, kind: str = "Polygon", notes: Notes | None = None) -> None:
    """Write a whole layer. `kind` is its type of geometry; if any shape has several parts, all are written so."""
    if path.suffix.lower() == ".csv":
        _write_table(path, fields_of(layer))
        return
    if path.suffix.lower() == ".shp":
        layer = layer.rename(columns=_fit_shapefile(fields_of(layer), path.name))
    has_parts = (shapely.get_type_id(shapes_of(layer)) >= shapely.GeometryType.MULTIPOINT).any()
    _spool(path, layer, f"Multi{kind}" if has_parts and kind != "Unknown" else kind)
    _unspool(path, crs_of(layer), notes)


def _fit_shapefile(fields: pd.DataFrame, file: str) -> dict[str, str]:
    """A short name for each field. GDAL would cut long names in the middle of a letter."""
    short_names = {name: name for name in fields if len(name.encode()) <= NAME_BYTES}
    for name in [name for name in fields if name not in short_names]:
        taken = {short.lower() for short in short_names.values()}
        endings = ("", *(f"_{number}" for number in range(1, len(fields.columns) + 1)))
        tries = (name.encode()[: NAME_BYTES - len(end)].decode(errors="ignore") + end for end in endings)
        short_names[name] = next(short for short in tries if short.lower() not in taken)
    if changes := [f"{name} is {short}" for name, short in short_names.items() if name != short]:
        log.warning("A shapefile's field names are short, so in %s %s.", file, ", ".join(changes))
    for name, column in fields.items():
        if is_text(column) and any(len(str(text).encode()) > TEXT_BYTES for text in column):
            log.warning("A shapefile's texts are short, so in %s those of %s are cut.", file, name)
    return short_names


def _write_table(path: Path, fields: pd.DataFrame) -> None:
    def to_cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(FORMULA_STARTS):
            return f"'{value}"
        return value

    columns = [np.ma.array(_to_array(column), mask=column.isna()).tolist() for _, column in fields.items()]
    rows = [fields.columns, *zip(*columns, strict=True)]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(map(to_cell, row) for row in rows)


def _to_array(column: pd.Series) -> np.ndarray:
    """The values in the numpy type from which GDAL takes the field's type."""
    if column.dtype.kind in "iubf" and isinstance(column.dtype, pd.api.extensions.ExtensionDtype):
        return column.to_numpy(column.dtype.numpy_dtype, na_value=0)
    if column.dtype == "datetime64[s]" and column.equals(column.dt.normalize()):
        return column.to_numpy().astype("datetime64[D]")  # pandas has no type for a date without a time.
    return column.to_numpy(object, na_value=None) if is_text(column) else column.to_numpy()


def _spool_path(path: Path) -> Path:
    """Only GeoPackage appends cheaply, so batches gather in one and stream from there."""
    return path.with_name(path.name + ".spool.gpkg")


def _spool(path: Path, layer: GeoDataFrame, kind: str = "Polygon") -> None:
    # Not `to_file`, which turns dates into times, and a CRS into any code that resembles it.
    fields = fields_of(layer, without=GEOPACKAGE_COLUMNS)
    pyogrio.raw.write(
        _spool_path(path),
        geometry=shapely.to_wkb(shapely.orient_polygons(shapes_of(layer))),
        field_data=[_to_array(column) for _, column in fields.items()],
        fields=list(fields),
        field_mask=[column.isna().to_numpy(copy=True) for _, column in fields.items()],
        layer="spool",
        geometry_type=kind,
        promote_to_multi=kind.startswith("Multi"),
        crs=crs_of(layer),
        append=_spool_path(path).exists(),
        layer_options={"SPATIAL_INDEX": "NO"},
    )


def _unspool(path: Path, crs: str | None, notes: Notes | None) -> None:
    copy_layer(_spool_path(path), path, crs, notes.pack(crs) if notes and notes != Notes() else None)
    _spool_path(path).unlink()


def copy_layer(source: Path, target: Path, crs: str | None = None, notes: str | None = None) -> None:
    """Stream a GeoPackage's layer into the layer that is named after `target`, with these notes or its own."""
    name = layer_name(target) if target.suffix.lower() == ".gpkg" else target.stem
    driver, before = VECTOR_DRIVERS[target.suffix.lower()], pyogrio.read_info(source)
    notes = notes or words.find(str(before["layer_metadata"]))
    settings = {"DESCRIPTION": notes} if notes and driver == "GeoJSON" else {}
    # GeoJSON can name a CRS only by its code; without one, the format's own WGS 84 keeps the place.
    if driver == "GeoJSON" and crs and not pyproj.CRS(crs).to_epsg(100):
        settings |= {"RFC7946": "YES", "COORDINATE_PRECISION": "12"}
    with pyogrio.open_arrow(source, return_fids=False, batch_size=COPY_BATCH) as (info, stream):
        pyogrio.write_arrow(
            stream,
            target,
            layer=name,
            driver=driver,
            geometry_name=info["geometry_name"],
            geometry_type=info["geometry_type"],
            crs=crs or info["crs"],
            layer_metadata={"AGRISEG": notes} if notes and driver in ("GPKG", "FlatGeobuf") else None,
            layer_options=settings,
        )
    if pyogrio.read_info(target, layer=name, force_feature_count=True)["features"] != before["features"]:
        raise OSError(f"{target.name} was cut short")
    if notes and driver == "ESRI Shapefile":
        target.with_suffix(".shp.xml").write_text(ESRI_HISTORY.format(notes))
    if notes and driver == "GPKG":
        with closing(sqlite3.connect(target)) as database, database:
            change = "UPDATE gpkg_metadata SET md_standard_uri = ?, metadata = ? WHERE instr(metadata, ?)"
            database.execute(change, (QGIS_STANDARD, QGIS_HISTORY.format(notes), f">{notes}</MDI>"))
