"""The jobs that AgriSeg does. The commands and the QGIS algorithms are both built from these.

QGIS imports this file, so it keeps to the standard library and Python 3.9.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from .options import File, Kind, option, options

FORMATS = "The extension sets the format: .gpkg, .shp, .geojson or .fgb."


def _polygons(label: str) -> Any:
    return option("polygons_out", label, FORMATS, required=True)


def _min_area(default: float) -> Any:
    text = "Smaller polygons are left out, in square metres."
    return option("number", "Minimum area (m²)", text, default, limits=(0, 1e9), metavar="M2")


def _class_raster(classes: str) -> Any:
    return option("raster_out", "Class raster", f"Also keep the classes as a GeoTIFF: {classes}, 255 no data.")


def _height(label: str, text: str) -> Any:
    return option("raster", label, text, advanced=True)


def _centimetres(label: str, text: str) -> Any:
    return option("number", f"{label} (cm)", text, advanced=True, limits=(0.01, 100_000), metavar="CM")


@dataclass(frozen=True)
class Job:
    """What every job takes. A job's docstring is its help."""

    command: ClassVar[str]
    title: ClassVar[str]
    totals: ClassVar[dict[str, str]]  # Labels, by the names of the result's fields.

    input: File | Sequence[File] = option(
        "rasters", "Mosaic", "An orthomosaic, or one file for each band of a flight.", required=True
    )
    output: File = _polygons("Polygons")
    area: File | None = option("polygons", "Area of interest", "Map only the ground inside these polygons.")
    pixel_size: float | None = _centimetres("Pixel size", "The pixel size of a file with no georeferencing.")
    crs: str | None = option("text", "CRS", "The input's CRS, where the file's is missing or wrong.")
    nodata: float | None = option(
        "number", "No-data value", "A value that marks empty ground, besides the file's own.", metavar="N"
    )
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
class MosaicJob(Job):
    """A job that runs a network."""

    model: File | None = option(
        "model", "Model", "A bundled model's name or a model file, instead of the default.", advanced=True
    )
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


@dataclass(frozen=True)
class TreesJob(MosaicJob):
    """Map one polygon for each tree, with its area, in a mosaic of 1 to 30 cm a pixel.

    The mosaic needs red, green and blue bands. Touching crowns are split. With an area of interest,
    the trees whose centres lie inside it are kept whole. Areas and lengths are in metres on the ground.
    """

    command = "trees"
    title = "Map trees"
    totals = {"count": "Trees", "area_m2": "Canopy area (m²)", "cover_pct": "Canopy cover (%)"}

    output: File = _polygons("Trees")
    min_area: float = _min_area(0.5)
    chm: File | None = _height("Canopy height model", "Heights above ground in metres; adds height and volume.")
    dsm: File | None = _height("Surface model", "With a terrain model, instead of a canopy height model.")
    dtm: File | None = _height("Terrain model", "With a surface model, instead of a canopy height model.")
    classes: File | None = _class_raster("0 background, 1 canopy")


@dataclass(frozen=True)
class WeedsJob(MosaicJob):
    """Map the weeds in a row crop as polygons, in a mosaic of 0.2 to 3 cm a pixel.

    The mosaic needs near-infrared and red bands. Polygons follow the pixels exactly, and are cut at
    the edge of the area of interest. Areas are in square metres on the ground.
    """

    command = "weeds"
    title = "Map weeds"
    totals = {"count": "Weed patches", "area_m2": "Weed area (m²)", "cover_pct": "Weed cover (%)"}

    output: File = _polygons("Weeds")
    min_area: float = _min_area(0.0)
    crop: File | None = option("polygons_out", "Crop", "Also write the crop's polygons.")
    classes: File | None = _class_raster("0 soil, 1 crop, 2 weed")


@dataclass(frozen=True)
class SegmentJob(MosaicJob):
    """Run any model over a mosaic, and write its classes as a raster.

    The raster is in the mosaic's CRS, at the resolution the network ran at, with 255 for no data.
    """

    command = "segment"
    title = "Segment a mosaic"
    totals = {"mapped_m2": "Mapped area (m²)"}

    output: File = option("raster_out", "Class raster", "A GeoTIFF.", required=True)
    model: File | None = option(
        "model", "Model", "A bundled model's name (trees, weeds-nir) or a model file.", required=True
    )
    probabilities: File | None = option(
        "raster_out", "Probabilities", "Also write a GeoTIFF with a band for each class, in percent."
    )


@dataclass(frozen=True)
class VectorizeJob(Job):
    """Turn any class raster into measured polygons.

    Each connected patch of one class becomes a polygon that follows the pixels exactly. Class 0 and
    no data are left out. Areas are in square metres on the ground.
    """

    command = "vectorize"
    title = "Vectorize a class raster"
    totals = {"count": "Polygons", "area_m2": "Area (m²)", "cover_pct": "Cover (%)"}

    input: File = option("raster", "Class raster", "One band of whole numbers.", required=True)
    min_area: float = _min_area(0.0)
    values: str | None = option("text", "Classes", "Only these classes, such as 1,2.", metavar="CLASSES")
    split: bool = option(
        "flag", "Split into trees", "Treat the classes as canopy: split and smooth crowns.", False
    )
