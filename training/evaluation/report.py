"""An assessment as tables, and as one HTML page that needs no other file."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from ...core.io.pages import embed_png, write_page
from ...jobs import AssessJob
from .comparison import FALSE, MISSED, RIGHT, Comparison

# By verdict; they stay distinct for colour-blind readers.
COLOURS = ("#ffffff", "#eceae4", "#56b4a0", "#0b57b0", "#e8710a", "#a23b9c")
MAX_POINTS = 1500


def tables(comparison: Comparison) -> dict[str, list[list[Any]]]:
    classes, confusion = comparison.pairing.classes, comparison.confusion
    found: dict[str, list[list[Any]]] = {}
    if comparison.detection:
        paired, mapped, labelled = comparison.detection.counts.tolist()
        heads = ["labelled", "mapped", "paired", "missed", "false"]
        found["Trees"] = [heads, [labelled, mapped, paired, labelled - paired, mapped - paired]]
    if not comparison.pairing.boxed:
        measures = np.array(list(confusion.by_class().values())).T.tolist()
        rows = [[name, *values] for name, values in zip(classes, measures, strict=True)]
        found["Pixels by class"] = [["class", "IoU", "precision", "recall", "F1"], *rows]
        shown = len(classes) + bool(confusion.table[:, -1].any())
        rows = [[name, *counts[:shown]] for name, counts in zip(classes, confusion.table.tolist(), strict=True)]
        found["Confusion matrix, in pixels"] = [["labelled \\ mapped", *[*classes, "no data"][:shown]], *rows]
    return found


def write_report(path: Path, job: AssessJob, comparison: Comparison) -> None:
    totals, pairing = comparison.totals(), comparison.pairing
    write_page(
        path,
        "assessment.html",
        names={"map": Path(job.input).name, "labels": Path(job.labels).name},
        totals={label: totals[name] for name, label in job.totals.items() if name in totals},
        tables=tables(comparison),
        of_trees=comparison.detection is not None,
        boxed=pairing.boxed,
        colours=COLOURS,
        sketch=_sketch(comparison),
        curves={name: (_thinned(roc.curve().T), roc.auc()) for name, roc in comparison.rocs.items()},
        crowns=_crown_areas(comparison),
        unit="m²" if pairing.grid.crs else "pixels",
    )


def _sketch(comparison: Comparison) -> str:
    """Where the map is right and wrong, as a PNG in base 64."""
    verdicts, found = comparison.sketch, comparison.detection
    if found:
        window, verdicts = comparison.pairing.window, np.minimum(verdicts, 1)
        scale = verdicts.shape[1] / window.shape[1]
        for verdict, trees in (
            (RIGHT, found.mapped[found.true]),
            (FALSE, found.mapped[~found.true]),
            (MISSED, found.missed),
        ):
            for ring in shapely.get_exterior_ring(shapely.get_parts(trees)):
                outline = ((shapely.get_coordinates(ring) - window[:2]) * scale).astype(np.int32)
                # A missed tree often lies under a false one.
                cv2.drawContours(verdicts, [outline], 0, verdict, 2 if verdict == MISSED else cv2.FILLED)
    palette = np.array([list(bytes.fromhex(colour[1:]))[::-1] for colour in COLOURS], np.uint8)
    return embed_png(palette[verdicts])


def _crown_areas(comparison: Comparison) -> list[list[float]]:
    """The labelled and mapped areas of paired trees."""
    found, grid = comparison.detection, comparison.pairing.grid
    if not found or comparison.pairing.boxed:
        return []
    pairs = np.c_[found.labelled[found.partners[found.true]], found.mapped[found.true]]
    return _thinned(shapely.area(pairs) * (grid.pixel_area if grid.crs else 1))


def _thinned(points: np.ndarray) -> list[list[float]]:
    return points[np.linspace(0, len(points) - 1, min(len(points), MAX_POINTS)).round().astype(int)].tolist()
