"""Writing a polygon layer a batch at a time, in any of the vector formats."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
import shapely

from ...options import VECTOR_DRIVERS
from ..mosaic.grid import Grid, transformed

# A picture with no georeferencing rightly gives a layer with none.
warnings.filterwarnings("ignore", "'crs' was not provided")


@dataclass(frozen=True)
class Features:
    shapes: np.ndarray  # In pixels.
    fields: Mapping[str, np.ndarray]


def write_layer(path: Path, grid: Grid, id_field: str, batches: Iterable[Features]) -> tuple[int, float]:
    """Number the features and write them as a layer named after the file. Returns their count and area.

    There must be at least one batch, if only an empty one, to give the fields.
    """
    # Only GeoPackage appends cheaply, so batches gather in one and stream from there.
    gathered = path.with_name(path.name + ".gathered.gpkg")
    count, area = 0, 0.0
    for batch in batches:
        size = len(batch.shapes)
        if not size and gathered.exists():
            continue
        fields = {id_field: np.arange(count + 1, count + size + 1, dtype=np.int32), **batch.fields}
        pyogrio.raw.write(
            gathered,
            shapely.to_wkb(shapely.orient_polygons(transformed(batch.shapes, grid.transform))),
            list(fields.values()),
            list(fields),
            geometry_type="Polygon",
            crs=grid.crs,
            append=gathered.exists(),
            layer_options={"SPATIAL_INDEX": "NO"},
        )
        count, area = count + size, area + float(fields["area_m2"].sum())

    copy_layer(gathered, path, grid.crs)
    gathered.unlink()
    return count, area


def copy_layer(source: Path, target: Path, crs: str | None = None) -> None:
    """Stream a GeoPackage's layer into the layer that is named after `target`."""
    driver = VECTOR_DRIVERS[target.suffix.lower()]
    # GeoJSON can name a CRS only by its code; without one, the format's own WGS 84 keeps the place.
    nameless = driver == "GeoJSON" and crs and not pyproj.CRS(crs).to_epsg(100)
    with pyogrio.open_arrow(source, return_fids=False, batch_size=2000) as (info, stream):
        pyogrio.write_arrow(
            stream,
            target,
            layer=target.stem,
            driver=driver,
            geometry_name=info["geometry_name"],
            geometry_type="Polygon",
            crs=crs or info["crs"],
            layer_options={"RFC7946": "YES", "COORDINATE_PRECISION": "12"} if nameless else None,
        )
    written = pyogrio.read_info(target, layer=target.stem, force_feature_count=True)["features"]
    if written != pyogrio.read_info(source)["features"]:
        raise OSError(f"{target.name} was cut short")
