"""Jobs that make, check and hand on models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..choices import ARCHITECTURES
from ..options import File, option
from .base import MODELS, Job, NetworkJob


def _class_field() -> Any:
    text = "The labels' field that holds each polygon's class, if it is not called class or label."
    return option("text", "Class field", text, advanced=True, metavar="FIELD")


def _class_names() -> Any:
    text = "Names for the classes 0, 1 and so on, such as soil,crop,weed."
    return option("text", "Class names", text, advanced=True, metavar="NAMES")


def _count(label: str, text: str, low: int, high: int, default: int | None = None) -> Any:
    return option("integer", label, text, default, advanced=True, limits=(low, high), metavar="N")


@dataclass(frozen=True)
class TrainJob(NetworkJob):
    """Train a model on your own labels, or fine-tune one on your mosaic.

    Labels are polygons, a class raster, or a folder of pictures with labelme files or masks. Polygons with
    no class field are one class, and upright rectangles are boxes around objects. A fifth of the labelled
    area is used for validation, and the model that scores best there is saved. Cancelling saves the best model
    so far; run the same job again to resume.

    Example: correct 30 trees of a map, draw an area around them, and train from the model trees for 3 minutes.
    """

    command = "train"
    title = "Train a model"
    package = "training"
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
        advanced=True,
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
    count pixels, and are means over the classes. A weed map is also scored by its default spot-spray
    prescription: the share of the labelled weed that it sprays, and the herbicide that it saves. Use labels
    that the model was not trained on.

    Example: draw every tree in one corner of the orchard, and give that corner as the fully labelled area.
    """

    command = "assess"
    title = "Assess accuracy"
    package = "training"
    totals = {
        "f1": "F1",
        "precision": "Precision",
        "recall": "Recall",
        "count_error": "Count error",
        "area_bias": "Area bias",
        "crop_f1": "Crop F1",
        "weed_f1": "Weed F1",
        "weed_sprayed": "Weed area sprayed",
        "saving": "Herbicide saved",
        "label_saving": "Herbicide saved by the labels",
        "miou": "Mean IoU",
        "mpa": "Mean pixel accuracy",
        "accuracy": "Accuracy",
        "auc": "ROC AUC",
        "conf_auc": "ROC AUC of conf",
    }

    input: File = option("layer", "Result", "The map to assess: polygons or a class raster.", required=True)
    output: File = option("report_out", "Report", "Also write an HTML report with plots.")
    area: File | None = option("polygons", "Fully labelled area", "Score only the ground inside these polygons.")
    labels: File = option(
        "layer", "Labels", "Polygons, a point for each tree, or a class raster (255 is unlabelled).", required=True
    )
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

    Example: export trees-fast, and choose the file as the model in Deepness.
    """

    command = "export"
    title = "Export a model"
    totals = {}

    input: File = option("model", "Model", MODELS, required=True)
    output: File = option("model_out", "Exported model", "The file to write, ending in .onnx.", required=True)
