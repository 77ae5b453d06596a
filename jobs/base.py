"""What jobs have in common."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from ..options import File, Kind, option, options

FORMATS = "The extension sets the format: .gpkg, .shp, .geojson or .fgb."
MODELS = "A bundled model's name (trees, weeds-nir, weeds-rgb) or a model file."


def polygons(label: str) -> Any:
    return option("polygons_out", label, FORMATS, required=True)


def _centimetres(label: str, text: str) -> Any:
    return option("number", f"{label} (cm)", text, advanced=True, limits=(0.01, 100_000), metavar="CM")


@dataclass(frozen=True)
class Job:
    """What every job takes. A job's docstring is its help."""

    command: ClassVar[str]
    title: ClassVar[str]
    folder: ClassVar[str] = "core"  # Holds the module that is named after the command.
    totals: ClassVar[dict[str, str]]  # Labels of the numbers that it can report, by name.

    input: File | Sequence[File] = option(
        "rasters", "Mosaic", "An orthomosaic, or one file for each band of a flight.", required=True
    )
    output: File = polygons("Polygons")
    overwrite: bool = option("flag", "Overwrite", "Replace outputs that exist.", False)

    def __post_init__(self) -> None:
        for name, described in options(self).items():
            described.check(name, getattr(self, name))

    def files(self, *kinds: Kind) -> list[str]:
        """The paths given for options of these kinds."""
        given = [getattr(self, name) for name, described in options(self).items() if described.kind in kinds]
        lists = [value if isinstance(value, (list, tuple)) else [value] for value in given if value]
        return [os.fspath(path) for paths in lists for path in paths]


@dataclass(frozen=True)
class GroundJob(Job):
    """A job on georeferenced data."""

    area: File | None = option("polygons", "Area of interest", "Map only the ground inside these polygons.")
    pixel_size: float | None = _centimetres("Pixel size", "The pixel size of a file with no georeferencing.")
    crs: str | None = option("text", "CRS", "The input's CRS, where the file's is missing or wrong.")
    nodata: float | None = option(
        "number", "No-data value", "A value that marks empty ground, besides the file's own.", metavar="N"
    )


@dataclass(frozen=True)
class NetworkJob(GroundJob):
    """A job that shows a mosaic to a network."""

    bands: str | Sequence[str] | None = option(
        "text",
        "Band roles",
        "The bands in file order, where the file does not name them: blue,green,red,rededge,nir. "
        "Write - to skip one.",
        advanced=True,
        metavar="ROLES",
    )
    resolution: float | None = _centimetres(
        "Working resolution", "The pixel size to run the network at, instead of the model's own."
    )
    device: str = option(
        "choice",
        "Device",
        "Where the network runs. auto takes a GPU if torch is installed and finds one.",
        "auto",
        advanced=True,
        choices=("auto", "cpu", "cuda", "mps", "torch-cpu"),
    )
