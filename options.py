"""How a job describes an option, once, for the command line, QGIS and Python.

QGIS imports this file, so it keeps to the standard library and Python 3.9.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Union

from .errors import InputError

File = Union[str, "os.PathLike[str]"]
# A layer is polygons or a raster; labels may also be a folder.
Kind = Union[
    Literal["rasters", "raster", "polygons", "layer", "labels", "model"],
    Literal["polygons_out", "raster_out", "model_out", "report_out"],
    Literal["number", "integer", "text", "choice", "flag"],
]
INPUTS: tuple[Kind, ...] = ("rasters", "raster", "polygons", "layer", "labels", "model")
VECTOR_DRIVERS = {".gpkg": "GPKG", ".shp": "ESRI Shapefile", ".geojson": "GeoJSON", ".fgb": "FlatGeobuf"}
# The extensions of each kind of output. The first is taken for a name with none.
OUTPUTS: dict[Kind, tuple[str, ...]] = {
    "polygons_out": tuple(VECTOR_DRIVERS),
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
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    metavar: str | None = None

    def check(self, name: str, value: Any) -> None:
        if value is None or value in ("", [], ()):
            if self.required:
                raise InputError(f"{flag(name)} is missing. {self.help}")
        elif self.limits and not self.limits[0] <= value <= self.limits[1]:
            raise InputError(f"{flag(name)} is {value:g}; give {self.limits[0]:g} to {self.limits[1]:g}.")
        elif self.choices and value not in self.choices:
            raise InputError(f"{flag(name)} is {value!r}; give one of {', '.join(self.choices)}.")


def option(kind: Kind, label: str, help: str, default: Any = None, **details: Any) -> Any:
    """A field of a job's dataclass."""
    return field(default=default, metadata={"option": Option(kind, label, help, default, **details)})


def options(job: Any) -> dict[str, Option]:
    """The options of a job or job class, by name."""
    return {each.name: each.metadata["option"] for each in fields(job)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
