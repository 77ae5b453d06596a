"""What jobs have in common."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from ..choices import BUNDLED, DEVICES, SENSORS
from ..options import File, Kind, option, options

FORMATS = "The extension sets the format: .gpkg, .shp, .geojson or .fgb."
MODELS = "A model file, or a bundled model's name (trees, trees-fast, weeds-nir, weeds-rgb)."


def polygons(label: str) -> Any:
    return option("polygons_out", label, FORMATS, required=True)


def _centimetres(label: str, text: str) -> Any:
    return option("number", f"{label} (cm)", text, advanced=True, limits=(0.01, 100_000), metavar="CM")


def height(name: str, advanced: bool = True) -> Any:
    label, text = {
        "chm": ("Canopy height model", "Heights above the ground; adds each tree's height and volume."),
        "dsm": (
            "Surface model",
            "Instead of a canopy height model. Alone, heights are from the ground around each tree.",
        ),
        "dtm": ("Terrain model", "The ground under the surface model."),
    }[name]
    return option("raster", label, text, advanced=advanced)


def direction(label: str, text: str, advanced: bool = False) -> Any:
    text = f"Degrees clockwise from north. {text}"
    return option("number", f"{label} (°)", text, advanced=advanced, limits=(-360, 360), metavar="DEGREES")


@dataclass(frozen=True)
class Job:
    """What every job takes. A job's docstring is its help."""

    command: ClassVar[str]
    title: ClassVar[str]
    package: ClassVar[str] = "core.pipelines"  # Holds the module that is named after the command.
    positional: ClassVar[tuple[str, ...]] = ("input",)  # On the command line.
    models: ClassVar[tuple[str, ...]] = tuple(BUNDLED)  # Those that QGIS lists for it.
    totals: ClassVar[dict[str, str]]  # Labels of the numbers that it can report, by name.

    input: File | Sequence[File] = option(
        "rasters", "Mosaic", "An orthomosaic; or its tiles, or one file for each band of a flight.", required=True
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
class LayerJob(Job):
    """A job on polygon layers."""

    pixel_size: float | None = _centimetres("Pixel size", "For polygons that were mapped with no georeferencing.")
    crs: str | None = option("text", "CRS", "The input's CRS, where the file's is missing or wrong.")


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
class BandsJob(GroundJob):
    """A job that reads a mosaic's bands."""

    bands: str | Sequence[str] | None = option(
        "text",
        "Band roles",
        "The bands in file order, where the file does not name them: blue,green,red,rededge,nir. "
        "Write - to skip one, or auto to keep what the file says.",
        advanced=True,
        metavar="ROLES",
    )
    sensor: str = option(
        "choice",
        "Sensor",
        "The usual order of a camera's or a program's bands, where the file does not name them.",
        "auto",
        advanced=True,
        choices=("auto", *SENSORS),
    )


@dataclass(frozen=True)
class NetworkJob(BandsJob):
    """A job that shows a mosaic to a network."""

    resolution: float | None = _centimetres(
        "Working resolution", "The pixel size to run the network at, instead of the model's own."
    )
    device: str = option(
        "choice",
        "Device",
        "Where the network runs. auto takes a GPU if torch is installed and finds one.",
        "auto",
        advanced=True,
        choices=DEVICES,
    )
