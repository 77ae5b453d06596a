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
MODELS = "A bundled model's name (trees, weeds-nir, weeds-rgb) or a model file."
ARCHITECTURES = (
    *("deeplabv3plus", "se-deeplabv3plus", "cbam-deeplabv3plus", "cbam-deeplabv3plus-lite"),
    *("pan-densenet121", "pan-densenet121-fine", "pan-resnet18", "pan-resnet50", "pan-resnet101"),
    *("fcn8s", "improved-fcn8s", "improved-fcn8s-fine"),
)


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


def _class_field() -> Any:
    text = "The labels' field that holds each polygon's class, if it is not called class or label."
    return option("text", "Class field", text, advanced=True, metavar="FIELD")


def _class_names() -> Any:
    text = "Names for the classes 0, 1 and so on, such as soil,crop,weed."
    return option("text", "Class names", text, advanced=True, metavar="NAMES")


def _count(label: str, text: str, low: int, high: int, default: int | None = None) -> Any:
    return option("integer", label, text, default, advanced=True, limits=(low, high), metavar="N")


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
    output: File = _polygons("Polygons")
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


@dataclass(frozen=True)
class MosaicJob(NetworkJob):
    """A job that maps a mosaic with a model."""

    model: File | None = option(
        "model", "Model", "A bundled model's name or a model file, instead of the default.", advanced=True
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

    The mosaic needs near infrared and red, or else red, green and blue. Polygons follow the pixels exactly,
    and are cut at the edge of the area of interest. Areas are in square metres on the ground.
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


@dataclass(frozen=True)
class TrainJob(NetworkJob):
    """Train a model on your own labels, or adapt one to your mosaic.

    Labels are polygons, a class raster, or a folder of pictures with labelme files or masks. Polygons with
    no class field are one class, and upright rectangles are boxes around objects. A fifth of the labelled
    ground is kept apart, and the model that scores best on it is saved. Cancelling saves the best model
    so far; run the same job again to go on.
    """

    command = "train"
    title = "Train a model"
    folder = "training"
    totals = {
        "score": "Validation score",
        "base_score": "Base model's score",
        "miou": "Validation mIoU",
        "f1": "Validation F1",
        "steps": "Steps",
    }

    input: File | Sequence[File] = option(
        "rasters", "Mosaic", "An orthomosaic, or one file for each band. A folder of labelled pictures needs none."
    )
    output: File = option("model_out", "Model", "The model file to write, ending in .onnx.", required=True)
    area: File | None = option(
        "polygons",
        "Fully labelled area",
        "Unlabelled ground inside these polygons is background; nothing outside is used. "
        "The default is the ground among the labels.",
    )
    labels: File = option(
        "labels", "Labels", "Polygons, a class raster (255 is unlabelled), or a folder.", required=True
    )
    base: File | None = option("model", "Base model", f"Start from this model. {MODELS}")
    minutes: float = option(
        "number", "Time (minutes)", "How long the whole job may take.", 10.0, limits=(0.01, 1e5), metavar="N"
    )
    architecture: str = option(
        "choice",
        "Network",
        "auto takes the base model's, or else a light DeepLabV3+ for trees and PANet for other classes.",
        "auto",
        choices=("auto", *ARCHITECTURES),
    )
    class_field: str | None = _class_field()
    class_names: str | None = _class_names()
    class_weights: str | None = option(
        "text", "Class weights", "One for each class, such as 0.4,1,1.4.", advanced=True, metavar="WEIGHTS"
    )
    channels: str | None = option(
        "text", "Channels", "The bands and indices to use, such as nir,red,ndvi.", advanced=True, metavar="NAMES"
    )
    tile: int | None = _count("Tile size (px)", "A multiple of 32. The default is 256, or the base's.", 64, 1024)
    batch: int = _count("Batch size", "Tiles in each step.", 2, 512, 4)
    steps: int | None = _count("Steps", "Train for this many steps, instead of for a time.", 1, 10**8)
    seed: int = _count("Seed", "With a number of steps, the same seed gives the same model.", 0, 2**31 - 1, 0)
    from_scratch: bool = option(
        "flag", "From scratch", "Do not download the encoder's ImageNet weights.", False, advanced=True
    )


@dataclass(frozen=True)
class AssessJob(Job):
    """Measure how well a map agrees with reference labels.

    The map and the labels are each polygons or a class raster. Trees are paired one to one, at an IoU of
    0.5 with outlines and 0.4 with boxes, and F1, precision and recall count trees. For other classes they
    count pixels, and are means over the classes. Use labels that the model was not trained on.
    """

    command = "assess"
    title = "Assess accuracy"
    folder = "training"
    totals = {
        "f1": "F1",
        "precision": "Precision",
        "recall": "Recall",
        "count_error": "Count error",
        "area_bias": "Area bias",
        "crop_f1": "Crop F1",
        "weed_f1": "Weed F1",
        "miou": "Mean IoU",
        "mpa": "Mean pixel accuracy",
        "accuracy": "Accuracy",
        "auc": "ROC AUC",
        "conf_auc": "ROC AUC of conf",
    }

    input: File = option("layer", "Result", "The map to assess: polygons or a class raster.", required=True)
    output: File | None = option("report_out", "Report", "Also write an HTML report with plots.")
    area: File | None = option("polygons", "Fully labelled area", "Score only the ground inside these polygons.")
    labels: File = option("layer", "Labels", "Polygons, or a class raster (255 is unlabelled).", required=True)
    mosaic: File | None = option(
        "raster", "Mosaic", "Where map and labels are both polygons, score this raster's extent and pixels."
    )
    probabilities: File | None = option(
        "raster", "Probabilities", "A band for each class, as segment writes them; adds ROC curves."
    )
    only: str | None = option(
        "text",
        "Only this class",
        "Score one class against all others, such as crop.",
        advanced=True,
        metavar="CLASS",
    )
    class_field: str | None = _class_field()
    class_names: str | None = _class_names()
    errors: File | None = option("polygons_out", "Errors", "Also write the misses and false finds as polygons.")


@dataclass(frozen=True)
class ExportJob(Job):
    """Save a model as plain float32 ONNX, for Deepness and other tools.

    The file takes band values divided by 255, works out brightness and indices by itself, and gives a
    probability for each class. Its metadata names the bands in the order that it needs them.
    """

    command = "export"
    title = "Export a model"
    totals = {}

    input: File = option("model", "Model", MODELS, required=True)
    output: File = option("model_out", "Exported model", "The file to write, ending in .onnx.", required=True)
