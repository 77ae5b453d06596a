"""How a job describes an option, once, for the command line, QGIS and Python.

QGIS imports this file, so it keeps to the standard library and Python 3.9.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Union

from .errors import InputError, Mention, Message

File = Union[str, "os.PathLike[str]"]
# Polygons may be closed lines, and trees may be points. A layer is shapes or a raster, and labels a folder too.
Kind = Union[
    Literal["rasters", "raster", "polygons", "points", "trees", "shapes", "layer", "labels", "model"],
    Literal["polygons_out", "points_out", "lines_out", "table_out"],
    Literal["raster_out", "model_out", "report_out", "folder_out"],
    Literal["number", "integer", "text", "choice", "flag", "file", "folder"],
]
VECTORS: tuple[Kind, ...] = ("polygons", "points", "trees", "shapes")
INPUTS: tuple[Kind, ...] = ("rasters", "raster", *VECTORS, "layer", "labels", "model")
VECTOR_DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile", ".geojson": "GeoJSON", ".fgb": "FlatGeobuf"}
# The extensions of each kind of output. The first is taken for a name with none.
OUTPUTS: dict[Kind, tuple[str, ...]] = {
    "polygons_out": tuple(VECTOR_DRIVERS),
    "points_out": tuple(VECTOR_DRIVERS),
    "lines_out": tuple(VECTOR_DRIVERS),
    "table_out": (*VECTOR_DRIVERS, ".csv"),
    "folder_out": (),
    "raster_out": (".tif", ".tiff"),
    "model_out": (".onnx",),
    "report_out": (".html",),
}


@dataclass(frozen=True)
class Option:
    kind: Kind
    label: str
    help: str
    default: Any = None
    required: bool = False
    advanced: bool = False
    usual: bool = False  # An optional output that QGIS makes unless told not to.
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    metavar: str | None = None

    def check(self, name: str, value: Any) -> None:
        if value is None or value in ("", [], ()):
            if self.required:
                raise InputError(Message(Mention(name), f" is missing. {self.help}"))
        elif self.limits and not self.limits[0] <= value <= self.limits[1]:
            low, high = self.limits
            raise InputError(Message(Mention(name), f" is {value:g}; give {low:g} to {high:g}."))
        elif self.choices and value not in self.choices:
            raise InputError(Message(Mention(name), f" is {value!r}; give one of {', '.join(self.choices)}."))


def option(kind: Kind, label: str, help: str, default: Any = None, **details: Any) -> Any:
    """A field of a job's dataclass."""
    return field(default=default, metadata={"option": Option(kind, label, help, default, **details)})


def options(job: Any) -> dict[str, Option]:
    """The options of a job or job class, by name."""
    return {each.name: each.metadata["option"] for each in fields(job)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def split_layer(file: File) -> tuple[str, str | None]:
    """The path and the layer of `farm.gpkg|layername=trees`, as QGIS writes it."""
    path, _, layer = os.fspath(file).partition("|layername=")
    return path, layer or None


def layer_name(file: File) -> str:
    """That of its file, less any start that a GeoPackage refuses."""
    return re.sub(r"^(gpkg|sqlite_|[^\w\s])+", "", Path(file).stem, flags=re.IGNORECASE) or "layer"
