"""Jobs that make maps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..options import File, option
from .base import MODELS, GroundJob, NetworkJob, height, polygons


def _min_area(default: float) -> Any:
    text = "Smaller polygons are left out, in square metres."
    return option("number", "Minimum area (m²)", text, default, advanced=True, limits=(0, 1e9), metavar="M2")


def _class_raster(classes: str) -> Any:
    return option("raster_out", "Class raster", f"Also keep the classes as a GeoTIFF: {classes}, 255 no data.")


@dataclass(frozen=True)
class MosaicJob(NetworkJob):
    """A job that maps a mosaic with a model."""

    model: File | None = option(
        "model", "Model", "A bundled model's name or a model file, instead of the default.", advanced=True
    )
    scheduler: str | None = option(
        "text",
        "Dask scheduler",
        "Run on a cluster, whose workers see the mosaic, the model and the output's folder at the same paths.",
        advanced=True,
        metavar="ADDRESS",
    )


@dataclass(frozen=True)
class TreesJob(MosaicJob):
    """Map one polygon for each tree, with its area, in a mosaic of 1 to 30 cm a pixel.

    The mosaic needs red and green bands, and blue helps. Touching crowns are split. With an area of interest,
    the trees whose centres lie inside it are kept whole. Areas and lengths are in metres on the ground.

    Example: try the map's current extent first, then map the whole mosaic and save the trees as a shapefile.
    """

    command = "trees"
    title = "Map trees"
    models = ("trees", "trees-fast")
    totals = {"count": "Trees", "area_m2": "Canopy area (m²)", "cover_pct": "Canopy cover (%)"}

    output: File = polygons("Trees")
    min_area: float = _min_area(0.5)
    spacing: float | None = option(
        "number",
        "Planting distance (m)",
        "From tree to tree in the row. It helps to split hedges, and to keep ragged crowns whole.",
        limits=(0.3, 50),
        metavar="M",
    )
    chm: File | None = height("chm")
    dsm: File | None = height("dsm")
    dtm: File | None = height("dtm")
    classes: File | None = _class_raster("0 background, 1 canopy")


@dataclass(frozen=True)
class WeedsJob(MosaicJob):
    """Map the weeds in a row crop as polygons, in a mosaic of 0.2 to 3 cm a pixel.

    The mosaic needs near infrared and red, or else red, green and blue. Polygons follow the pixels exactly,
    and are cut at the edge of the area of interest. Areas are in square metres on the ground.

    Example: map a beet field inside its boundary, then give the weeds to Spot-spray prescription.
    """

    command = "weeds"
    title = "Map weeds"
    models = ("weeds-nir", "weeds-rgb")
    totals = {"count": "Weed patches", "area_m2": "Weed area (m²)", "cover_pct": "Weed cover (%)"}

    output: File = polygons("Weeds")
    min_area: float = _min_area(0.0)
    sensitivity: float = option(
        "number",
        "Sensitivity (%)",
        "Above 50, fewer weeds are missed and more false ones are mapped.",
        50.0,
        limits=(1, 99),
        metavar="PERCENT",
    )
    fallow: bool = option("flag", "Fallow", "There is no crop: every plant is a weed.", False)
    no_rows: bool = option(
        "flag", "No rows", "The crop is not sown in rows, so a plant's place says nothing.", False, advanced=True
    )
    crop: File | None = option("polygons_out", "Crop", "Also write the crop's polygons.")
    classes: File | None = _class_raster("0 soil, 1 crop, 2 weed")


@dataclass(frozen=True)
class SegmentJob(MosaicJob):
    """Run any model over a mosaic, and write its classes as a raster.

    The raster is in the mosaic's CRS, at the resolution the network ran at, with 255 for no data.

    Example: run a model that you trained, then give its raster to Vectorize a class raster.
    """

    command = "segment"
    title = "Segment a mosaic"
    totals = {"mapped_m2": "Mapped area (m²)"}

    output: File = option("raster_out", "Class raster", "A GeoTIFF.", required=True)
    model: File | None = option(
        "model", "Model", f"{MODELS} Segmentation models made for Deepness run too.", required=True
    )
    probabilities: File | None = option(
        "raster_out", "Probabilities", "Also write a GeoTIFF with a band for each class, in percent."
    )


@dataclass(frozen=True)
class VectorizeJob(GroundJob):
    """Turn any class raster into measured polygons.

    Each connected patch of one class becomes a polygon that follows the pixels exactly. Class 0 and
    no data are left out. Areas are in square metres on the ground.

    Example: give 2 as the classes, to get the weeds of a raster of soil, crop and weed.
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
