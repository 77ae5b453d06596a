"""Writing a layer in any of the vector formats, whole or a batch at a time."""

import csv
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
import shapely

from ...options import VECTOR_DRIVERS, layer_name
from ..mosaic.grid import Grid, transformed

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

    def finish(self) -> tuple[int, float]:
        """Returns the count and the area."""
        _finish(self.path, self.grid.crs)
        return self.count, self.area


def write_layer(path: Path, grid: Grid, id_field: str, batches: Iterable[Features]) -> tuple[int, float]:
    layer = LayerWriter(path, grid, id_field)
    for batch in batches:
        layer.write(batch)
    return layer.finish()


def write_features(path: Path, features: Features, crs: str | None, kind: str = "Polygon") -> None:
    """The shapes are in `crs`. If any has several parts, all are written so."""
    if path.suffix.lower() == ".csv":
        _write_table(path, features.fields)
        return
    several = (shapely.get_type_id(features.shapes) == shapely.GeometryType.MULTIPOLYGON).any()
    _gather(path, features, crs, "MultiPolygon" if several else kind)
    _finish(path, crs)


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
        promote_to_multi=kind == "MultiPolygon",
        crs=crs,
        append=_gathering(path).exists(),
        layer_options={"SPATIAL_INDEX": "NO"},
    )


def _finish(path: Path, crs: str | None) -> None:
    copy_layer(_gathering(path), path, crs)
    _gathering(path).unlink()


def copy_layer(source: Path, target: Path, crs: str | None = None) -> None:
    """Stream a GeoPackage's layer into the layer that is named after `target`."""
    name = layer_name(target) if target.suffix.lower() == ".gpkg" else target.stem
    driver = VECTOR_DRIVERS[target.suffix.lower()]
    # GeoJSON can name a CRS only by its code; without one, the format's own WGS 84 keeps the place.
    nameless = driver == "GeoJSON" and crs and not pyproj.CRS(crs).to_epsg(100)
    with pyogrio.open_arrow(source, return_fids=False, batch_size=2000) as (info, stream):
        pyogrio.write_arrow(
            stream,
            target,
            layer=name,
            driver=driver,
            geometry_name=info["geometry_name"],
            geometry_type=info["geometry_type"],
            crs=crs or info["crs"],
            layer_options={"RFC7946": "YES", "COORDINATE_PRECISION": "12"} if nameless else None,
        )
    written = pyogrio.read_info(target, layer=name, force_feature_count=True)["features"]
    if written != pyogrio.read_info(source)["features"]:
        raise OSError(f"{target.name} was cut short")
