"""An assessment as tables, and as one HTML page that needs no other file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from ...core.io.pages import embed_png, write_page
from ...core.io.raster.window import Window
from .comparison import Comparison
from .matching import TreeMatches
from .metrics import ConfusionMatrix, TreeCounts
from .verdicts import Verdict

type Table = list[list[Any]]  # The first row names the columns.

# They stay distinct for colour-blind readers.
VERDICT_COLOURS = {
    Verdict.UNSCORED: "#ffffff",
    Verdict.BACKGROUND: "#eceae4",
    Verdict.RIGHT: "#56b4a0",
    Verdict.MISSED: "#0b57b0",
    Verdict.FALSE: "#e8710a",
    Verdict.CONFUSED: "#a23b9c",
}
OUTLINE_PIXELS = 2
MAX_PLOT_POINTS = 1500


def make_tables(comparison: Comparison) -> dict[str, Table]:
    """By title."""
    classes = comparison.alignment.classes
    tables = {}
    if comparison.trees:
        tables["Trees"] = _tabulate_trees(comparison.trees.counts)
    if comparison.alignment.scores_pixels:
        tables["Pixels by class"] = _tabulate_scores(comparison.confusion, classes)
        tables["Confusion matrix, in pixels"] = _tabulate_confusion(comparison.confusion, classes)
    return tables


def write_report(
    path: Path,
    comparison: Comparison,
    totals: Mapping[str, float],
    map_name: str,
    labels_name: str,
    captions: Mapping[str, str],
) -> None:
    """`captions` says what to call each total, in the order in which they are shown."""
    write_page(
        path,
        "assessment.html",
        names={"map": map_name, "labels": labels_name},
        totals={caption: totals[name] for name, caption in captions.items() if name in totals},
        tables=make_tables(comparison),
        of_trees=comparison.trees is not None,
        of_spraying="saving" in totals,
        boxed=not comparison.alignment.scores_pixels,
        colours=[VERDICT_COLOURS[verdict] for verdict in Verdict],
        sketch=_draw_overview(comparison),
        curves={name: (_thin_points(roc.curve.T), roc.auc) for name, roc in comparison.rocs.items()},
        crowns=_pair_crown_areas(comparison),
        unit="m²" if comparison.alignment.grid.crs else "pixels",
    )


def _tabulate_trees(counts: TreeCounts) -> Table:
    missed = counts.labelled - counts.matched
    false = counts.mapped - counts.matched
    return [
        ["labelled", "mapped", "paired", "missed", "false"],
        [counts.labelled, counts.mapped, counts.matched, missed, false],
    ]


def _tabulate_scores(confusion: ConfusionMatrix, classes: tuple[str, ...]) -> Table:
    scores = confusion.score_classes()
    columns = [scores[measure].tolist() for measure in ("iou", "precision", "recall", "f1")]
    rows = [list(row) for row in zip(classes, *columns, strict=True)]
    return [["class", "IoU", "precision", "recall", "F1"], *rows]


def _tabulate_confusion(confusion: ConfusionMatrix, classes: tuple[str, ...]) -> Table:
    columns = [*classes, "no data"] if confusion.unmapped.any() else classes
    counts = confusion.counts[:, : len(columns)].tolist()
    rows = [[name, *row] for name, row in zip(classes, counts, strict=True)]
    return [["labelled \\ mapped", *columns], *rows]


def _draw_overview(comparison: Comparison) -> str:
    """Where the map is right and wrong, as a PNG in base 64."""
    verdicts = comparison.overview
    if comparison.trees:
        verdicts = np.minimum(verdicts, np.uint8(Verdict.BACKGROUND))  # The trees' verdicts replace the pixels'.
        _draw_trees(verdicts, comparison.trees, comparison.alignment.window)
    rgb = np.array([list(bytes.fromhex(VERDICT_COLOURS[verdict][1:])) for verdict in Verdict], np.uint8)
    bgr = rgb[:, ::-1]
    return embed_png(bgr[verdicts])


def _draw_trees(canvas: np.ndarray, trees: TreeMatches, window: Window) -> None:
    """Paint each tree with its verdict, on a small picture of `window`."""
    scale = canvas.shape[1] / window.shape[1]
    layers = (
        (trees.true_positives, Verdict.RIGHT, cv2.FILLED),
        (trees.false_positives, Verdict.FALSE, cv2.FILLED),
        (trees.missed, Verdict.MISSED, OUTLINE_PIXELS),  # Not filled, since it often lies under a false one.
    )
    for shapes, verdict, thickness in layers:
        for ring in shapely.get_exterior_ring(shapely.get_parts(shapes)):
            points = (shapely.get_coordinates(ring) - (window.left, window.top)) * scale
            cv2.drawContours(canvas, [points.astype(np.int32)], 0, int(verdict), thickness)


def _pair_crown_areas(comparison: Comparison) -> list[list[float]]:
    """The labelled and the mapped area of each matched tree."""
    trees, grid = comparison.trees, comparison.alignment.grid
    if not (trees and comparison.alignment.scores_pixels):
        return []
    pixels = shapely.area(np.column_stack([trees.found, trees.true_positives]))
    return _thin_points(pixels * grid.pixel_area if grid.crs else pixels)


def _thin_points(points: np.ndarray) -> list[list[float]]:
    """Evenly spaced rows, few enough for a plot."""
    places = np.linspace(0, len(points) - 1, min(len(points), MAX_PLOT_POINTS))
    return points[places.round().astype(int)].tolist()
