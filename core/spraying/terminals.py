"""The files and folders that sprayers' terminals read. Shapes are in degrees."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent  # nosec B405: it only writes.

import numpy as np
import rasterio
import shapely
from affine import Affine

from ... import __version__
from ...errors import InputError
from ..outputs.layers import Features, write_features
from ..outputs.rasters import check_complete
from .rates import RateGrid

DEGREES = "EPSG:4326"
SHAPEFILE_FOLDERS = {"john-deere": "Rx", "trimble": "AgData/Prescriptions"}
PER_LITRE = 10_000  # ISOXML's DDI 1 counts mm³/m² in hundredths.
MAKER = "AgriSeg"


def plain_name(name: str) -> str:
    """Terminals show only simple, short names."""
    return re.sub(r"[^A-Za-z0-9-]+", "_", name).strip("_")[:32] or "spray"


def write_shapefile(folder: Path, name: str, features: Features) -> None:
    folder.mkdir(parents=True)
    write_features(folder / f"{name}.shp", features, DEGREES)


def write_dji(folder: Path, name: str, grid: RateGrid, field: shapely.Geometry, rate: float) -> None:
    parts = shapely.get_parts(field)
    write_shapefile(folder / "DJI/Shapefile", name, Features(parts, {"name": np.full(len(parts), name, object)}))
    (folder / "DJI/Rx").mkdir()
    (rows, columns), path = grid.sprayed.shape, folder / f"DJI/Rx/{name}.tif"
    north_up = grid.transform @ Affine(1, 0, 0, 0, -1, rows)
    with rasterio.open(path, "w", "GTiff", columns, rows, 1, DEGREES, north_up, "float32") as raster:
        raster.write(grid.sprayed[::-1] * np.float32(rate), 1)
    check_complete(path)
    # GDAL would round the cell size to ten decimals, which moves the far edge.
    world = north_up @ Affine.translation(0.5, 0.5)
    path.with_suffix(".tfw").write_text(
        "".join(f"{value:.16f}\n" for column in world.column_vectors for value in column)
    )


def write_isoxml(
    folder: Path, name: str, grid: RateGrid, field: shapely.Geometry, rate: float, area: float
) -> None:
    root = Element("ISO11783_TaskData", VersionMajor="4", VersionMinor="3", DataTransferOrigin="1")
    root.attrib |= {"ManagementSoftwareManufacturer": MAKER, "ManagementSoftwareVersion": __version__}
    plot = SubElement(root, "PFD", A="PFD1", C=name, D=str(round(area)))
    for part in shapely.get_parts(field):
        polygon = SubElement(plot, "PLN", A="1")
        for number, ring in enumerate(shapely.get_rings(part)):
            line = SubElement(polygon, "LSG", A="2" if number else "1")
            for east, north in ring.coords:
                SubElement(line, "PNT", A="2", C=f"{north:.9f}", D=f"{east:.9f}")

    # Zone 1 describes the grid. Outside the field, and where the position is lost, zone 0 holds.
    task = SubElement(root, "TSK", A="TSK1", B=name, E="PFD1", G="1", H="0", I="0", J="0")
    for zone in "01":
        SubElement(SubElement(task, "TZN", A=zone), "PDV", A="0001", B="0", E="VPN1")
    cells, (rows, columns), at = (
        (grid.sprayed * round(rate * PER_LITRE)).astype("<i4"),
        grid.sprayed.shape,
        grid.transform,
    )
    place = {"A": f"{at.f:.9f}", "B": f"{at.c:.9f}", "C": f"{at.e:.16f}", "D": f"{at.a:.16f}"}
    SubElement(task, "GRD", place, E=str(columns), F=str(rows), G="GRD00001", H=str(cells.nbytes), I="2", J="1")
    SubElement(root, "VPN", A="VPN1", B="0", C=f"{1 / PER_LITRE}", D="1", E="L/ha")
    (folder / "TASKDATA").mkdir(parents=True)
    (folder / "TASKDATA/GRD00001.BIN").write_bytes(cells.tobytes())
    indent(root)
    ElementTree(root).write(folder / "TASKDATA/TASKDATA.XML", "UTF-8", xml_declaration=True)


def check_room(new: Path, folder: Path, overwrite: bool) -> None:
    """A stick may hold a terminal's own records, which exist nowhere else."""
    for old in (folder / file.relative_to(new) for file in new.rglob("*") if file.is_file()):
        if old.name == "TASKDATA.XML" and old.exists():
            start = old.read_bytes()[:1000]
            if MAKER.encode() not in start or b'DataTransferOrigin="1"' not in start:
                raise InputError(
                    f"{old} holds a terminal's or another program's tasks; move it, or choose another --folder."
                )
        if old.exists() and not overwrite:
            raise InputError(f"{old} exists; choose another --folder, or replace it with --overwrite.")
