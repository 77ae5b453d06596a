"""The files and folders that sprayers' terminals read. Shapes are in degrees."""

import hashlib
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from anyascii import anyascii
from geopandas import GeoDataFrame

from ...errors import InputError, Mention
from ..io.raster.writer import check_complete
from ..io.vector.layer import make_layer, reproject
from ..io.vector.reader import sift_layer
from ..io.vector.writer import write_layer
from .rate_grid import RateGrid

log = logging.getLogger(__name__)
DEGREES = "EPSG:4326"
SHAPEFILE_FOLDERS = {"john-deere": "Rx", "trimble": "AgData/Prescriptions"}
LONGEST_NAME = 32
SAME_FIELD = 0.8  # The intersection over the union of two boundaries.


@dataclass(frozen=True)
class Stick:
    """A terminal's folder, as it is to get one field's prescription."""

    new: Path  # Where the files are written.
    final: Path  # Where they go, and where earlier ones lie.
    name: str
    field: shapely.Geometry

    def choose_name(self, boundary_of: Callable[[str], shapely.Geometry | None]) -> str:
        """The name, numbered if another field's prescription has it. `boundary_of` is None for a free one."""
        for number in count(1):
            ending = f"-{number}" if number > 1 else ""
            name = self.name[: LONGEST_NAME - len(ending)] + ending
            other = boundary_of(name)
            if other is None or (other & self.field).area > SAME_FIELD * (other | self.field).area:
                break
        if name != self.name:
            log.warning(
                "%s is another field's prescription in %s, so this one is %s.", self.name, self.final, name
            )
        return name

    def check_room(self, overwrite: bool) -> None:
        for file in self.new.rglob("*"):
            old = self.final / file.relative_to(self.new)
            if file.is_file() and old.exists() and not overwrite:
                raise InputError(
                    t"{old} exists; choose another {Mention('folder')}, or replace it with {Mention('overwrite')}."
                )


def simplify_name(name: str) -> str:
    """Terminals show only simple, short names. One that loses letters gets a mark, so that it stays its own."""
    plain = re.sub(r"[^A-Za-z0-9-]+", "_", anyascii(name)).strip("_") or "spray"
    if name.isascii() and len(plain) <= LONGEST_NAME:
        return plain
    mark = "_" + hashlib.sha256(name.encode()).hexdigest()[:4]
    return plain[: LONGEST_NAME - len(mark)] + mark


def write_shapefile(stick: Stick, folder: str, prescription: GeoDataFrame) -> None:
    name = stick.choose_name(lambda name: _read_boundary(stick.final / folder / f"{name}.shp"))
    (stick.new / folder).mkdir(parents=True)
    write_layer(stick.new / folder / f"{name}.shp", prescription)


def write_dji(stick: Stick, grid: RateGrid, rate: float) -> None:
    """The boundary as a shapefile, and the rates in L/ha as a GeoTIFF with a world file."""
    name = stick.choose_name(lambda name: _read_boundary(stick.final / f"DJI/Shapefile/{name}.shp"))
    for folder in ("DJI/Shapefile", "DJI/Rx"):
        (stick.new / folder).mkdir(parents=True)
    parts = shapely.get_parts(stick.field)
    boundary = make_layer(parts, {"name": name}, DEGREES)
    write_layer(stick.new / f"DJI/Shapefile/{name}.shp", boundary)
    path = stick.new / f"DJI/Rx/{name}.tif"
    rows, columns = grid.sprayed.shape
    north_up = grid.transform @ Affine(1, 0, 0, 0, -1, rows)
    with rasterio.open(path, "w", "GTiff", columns, rows, 1, DEGREES, north_up, "float32") as raster:
        raster.write(grid.sprayed[::-1] * np.float32(rate), 1)
    check_complete(path)
    # GDAL would round the cell size to ten decimals, which moves the far edge.
    world = north_up @ Affine.translation(0.5, 0.5)
    path.with_suffix(".tfw").write_text(
        "".join(f"{value:.16f}\n" for column in world.column_vectors for value in column)
    )


def _read_boundary(path: Path) -> shapely.Geometry | None:
    if not path.exists():
        return None
    try:
        layer, _ = sift_layer(path)
        return shapely.union_all(reproject(layer, DEGREES, straight=True))
    except InputError:
        return shapely.Polygon()  # Whatever it is, it is not ours to replace.
