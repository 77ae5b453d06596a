"""Writing a layer in any of the vector formats, whole or a batch at a time."""

import csv
import logging
import sqlite3
import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
import shapely

from ... import notes as words
from ...options import VECTOR_DRIVERS, layer_name
from ..mosaic.grid import Grid, transformed
from ..mosaic.notes import Notes

log = logging.getLogger(__name__)
NAME_BYTES, TEXT_BYTES = 10, 254  # The most that a shapefile holds.
# The places where QGIS keeps a layer's history, and so hands it on to an export.
ESRI_HISTORY = "<metadata><dqInfo><dataLineage><statement>{}</statement></dataLineage></dqInfo></metadata>"
QGIS_HISTORY = "<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'><qgis><history>{}</history></qgis>"
QGIS_STANDARD = "http://mrcc.com/qgis.dtd"

# A picture with no georeferencing rightly gives a layer with none.
warnings.filterwarnings("ignore", "'crs' was not provided")


@dataclass(frozen=True)
class Features:
    shapes: np.ndarray
    fields: dict[str, np.ndarray]  # Masked values and NaN are written as null.

    def __getitem__(self, which: np.ndarray) -> Features:
        return Features(self.shapes[which], {name: values[which] for name, values in self.fields.items()})


class LayerWriter:
    """Numbers polygons that are in a grid's pixels, and writes them as a layer named after the file.

    There must be at least one batch, if only an empty one, to give the fields.
    """

    def __init__(self, path: Path, grid: Grid, id_field: str) -> None:
        self.path, self.grid, self.id_field, self.count, self.area = path, grid, id_field, 0, 0.0

    def write(self, batch: Features) -> None:
        size = len(batch.shapes)
        if size or not _gathering(self.path).exists():
            fields = {self.id_field: np.arange(self.count, self.count + size, dtype=np.int32) + 1, **batch.fields}
            _gather(self.path, Features(transformed(batch.shapes, self.grid.transform), fields), self.grid.crs)
            self.count, self.area = self.count + size, self.area + float(fields["area_m2"].sum())

    def finish(self, notes: Notes | None = None) -> tuple[int, float]:
        """Returns the count and the area."""
        _finish(self.path, self.grid.crs, notes)
        return self.count, self.area


def write_layer(
    path: Path, grid: Grid, id_field: str, batches: Iterable[Features], notes: Callable[[], Notes] = Notes
) -> tuple[int, float]:
    """`notes` is called last, since the mapped ground is known only then."""
    layer = LayerWriter(path, grid, id_field)
    for batch in batches:
        layer.write(batch)
    return layer.finish(notes())


def write_features(
    path: Path, features: Features, crs: str | None, kind: str = "Polygon", notes: Notes | None = None
) -> None:
    """The shapes are in `crs`. If any has several parts, all are written so."""
    if path.suffix.lower() == ".csv":
        _write_table(path, features.fields)
        return
    if path.suffix.lower() == ".shp":
        features = Features(features.shapes, _fit_shapefile(features.fields, path.name))
    several = (shapely.get_type_id(features.shapes) >= shapely.GeometryType.MULTIPOINT).any()
    _gather(path, features, crs, f"Multi{kind}" if several else kind)
    _finish(path, crs, notes)


def _fit_shapefile(fields: dict[str, np.ndarray], file: str) -> dict[str, np.ndarray]:
    """GDAL would cut long names in the middle of a letter. Those that fit stay as they are."""
    names = {name: name for name in fields if len(name.encode()) <= NAME_BYTES}
    for name in [name for name in fields if name not in names]:
        taken = {short.lower() for short in names.values()}
        endings = ("", *(f"_{number}" for number in range(1, len(fields) + 1)))
        tried = (name.encode()[: NAME_BYTES - len(end)].decode(errors="ignore") + end for end in endings)
        names[name] = next(short for short in tried if short.lower() not in taken)
    if changed := [f"{name} is {short}" for name, short in names.items() if name != short]:
        log.warning("A shapefile's field names are short, so in %s %s.", file, ", ".join(changed))
    for name, values in fields.items():
        if values.dtype == object and any(len(str(value).encode()) > TEXT_BYTES for value in values):
            log.warning("A shapefile's texts are short, so in %s those of %s are cut.", file, name)
    return {names[name]: values for name, values in fields.items()}


def _write_table(path: Path, fields: dict[str, np.ndarray]) -> None:
    def cell(value: object) -> object:
        # A spreadsheet would run text that starts like a formula.
        formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if formula else None if value != value else value

    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = zip(*(values.tolist() for values in fields.values()), strict=True)
        csv.writer(file).writerows(map(cell, row) for row in (fields, *rows))


def _gathering(path: Path) -> Path:
    """Only GeoPackage appends cheaply, so batches gather in one and stream from there."""
    return path.with_name(path.name + ".gathered.gpkg")


def _gather(path: Path, features: Features, crs: str | None, kind: str = "Polygon") -> None:
    pyogrio.raw.write(
        _gathering(path),
        shapely.to_wkb(shapely.orient_polygons(features.shapes)),
        [np.ma.getdata(values) for values in features.fields.values()],
        list(features.fields),
        [np.ma.getmaskarray(values) if np.ma.is_masked(values) else None for values in features.fields.values()],
        layer="gathered",
        geometry_type=kind,
        promote_to_multi=kind.startswith("Multi"),
        crs=crs,
        append=_gathering(path).exists(),
        layer_options={"SPATIAL_INDEX": "NO"},
    )


def _finish(path: Path, crs: str | None, notes: Notes | None) -> None:
    copy_layer(_gathering(path), path, crs, notes.word(crs) if notes and notes != Notes() else None)
    _gathering(path).unlink()


def copy_layer(source: Path, target: Path, crs: str | None = None, notes: str | None = None) -> None:
    """Stream a GeoPackage's layer into the layer that is named after `target`, with these notes or its own."""
    name = layer_name(target) if target.suffix.lower() == ".gpkg" else target.stem
    driver, before = VECTOR_DRIVERS[target.suffix.lower()], pyogrio.read_info(source)
    notes = notes or words.find(str(before["layer_metadata"]))
    settings = {"DESCRIPTION": notes} if notes and driver == "GeoJSON" else {}
    # GeoJSON can name a CRS only by its code; without one, the format's own WGS 84 keeps the place.
    if driver == "GeoJSON" and crs and not pyproj.CRS(crs).to_epsg(100):
        settings |= {"RFC7946": "YES", "COORDINATE_PRECISION": "12"}
    with pyogrio.open_arrow(source, return_fids=False, batch_size=2000) as (info, stream):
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
