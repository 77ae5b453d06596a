"""Rerun each paper's main comparison, with the same number of steps for every variant.

    python benchmarks/papers.py DATA WORK [--only attention|channels|fcn] [--seeds N] [--scale X]

Each variant goes through `train`, is mapped on imagery that it has not seen, and is scored by `assess`.
Models stay in WORK, so a second run goes on. Speeds are measured last; keep the machine idle for them.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import rasterio
import shapely

from agriseg.core.models import catalog
from agriseg.core.models.networks import Logits
from agriseg.core.models.runtimes import runtime
from agriseg.core.pipelines import segment
from agriseg.jobs import AssessJob, SegmentJob, TrainJob
from agriseg.training import train
from agriseg.training.evaluation.comparison import Comparison
from agriseg.training.evaluation.detection import detection_totals
from agriseg.training.evaluation.pairing import Pairing


@dataclass(frozen=True)
class Study:
    training: tuple[str, ...]  # Patterns in the data folder.
    test: tuple[str, ...]
    steps: int
    options: dict[str, Any]
    variants: dict[str, dict[str, Any]]
    rows: tuple[float, float] | None = (
        None  # With one mosaic: where training ends and the test begins, from the top.
    )


STUDIES = {
    "attention": Study(
        # Sharp and blurred imagery on both sides. Groves that look alike stay together.
        tuple(f"olive/grove_{name}.*" for name in ("t01", "t02", "t11", "t16", "v01", "v11", "v14")),
        tuple(f"olive/grove_{name}.*" for name in ("t04", "t06", "v13", "v35")),
        300,
        {},
        {kind or "none": {"architecture": f"{kind}-deeplabv3plus".strip("-")} for kind in ("", "se", "cbam")},
    ),
    "channels": Study(
        ("weednet/train/*",),
        ("weednet/test/*",),
        300,
        {"architecture": "pan-densenet121"},
        {channels: {"channels": channels} for channels in ("nir", "nir,red", "nir,red,ndvi")},
    ),
    "fcn": Study(
        ("potato/*",),
        ("potato/*",),
        300,
        {"tile": 128, "from_scratch": True},
        {name: {"architecture": name} for name in ("fcn8s", "improved-fcn8s")},
        rows=(0.7, 0.75),
    ),
}


def files(data: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted(path for pattern in patterns for path in data.glob(pattern))


def band_of(mosaic: Path, top: float, bottom: float, area: Path) -> Path:
    with rasterio.open(mosaic) as file:
        bounds = file.window_bounds(((top * file.height, bottom * file.height), (0, file.width)))
        geopandas.GeoSeries([shapely.box(*bounds)], crs=file.crs).to_file(area)
    return area


def trained(study: Study, data: Path, model: Path, **options: Any) -> Path:
    pictures = model.parent / "pictures"
    pictures.mkdir(parents=True, exist_ok=True)
    for path in files(data, study.training):
        if not (pictures / path.name).exists():
            (pictures / path.name).symlink_to(path.resolve())
    if study.rows:
        band_of(pictures / "field.tif", 0, study.rows[0], pictures / "field.area.gpkg")
    if not model.exists() or model.with_suffix(".checkpoint").exists():
        train.run(TrainJob(output=model, labels=pictures, **study.options, **options))
    return model


def compared(study: Study, data: Path, model: Path) -> Iterator[Comparison]:
    for labels in files(data, study.test):
        if labels.name.endswith((".labels.tif", ".crowns.gpkg")):
            mosaic, area = (labels.with_name(labels.name.split(".")[0] + end) for end in (".tif", ".area.gpkg"))
            classes, odds = (model.with_suffix("") / f"{mosaic.stem}-{kind}.tif" for kind in ("classes", "odds"))
            area = band_of(mosaic, study.rows[1], 1, model.with_name("test.gpkg")) if study.rows else area
            scored = area if area.exists() else None
            if not classes.exists():
                segment.run(SegmentJob(mosaic, classes, model=model, probabilities=odds, area=scored))
            job = AssessJob(classes, labels=labels, area=scored)
            yield Comparison.of(Pairing.of(job), odds, lambda _: None)


def pooled(comparisons: list[Comparison]) -> dict[str, float]:
    confusion, classes = reduce(add, (each.confusion for each in comparisons)), comparisons[0].pairing.classes
    scores = {name: confusion.totals()[name] for name in ("miou", "mpa", "accuracy", "f1")}
    scores |= {f"{classes[-1]} {name}": confusion.by_class()[name][-1] for name in ("iou", "f1")}
    curves = ([each.rocs[name] for each in comparisons if name in each.rocs] for name in classes)
    scores["auc"] = float(np.mean([reduce(add, parts).auc() for parts in curves]))
    if counts := [each.detection.counts for each in comparisons if each.detection]:
        scores["tree f1"] = detection_totals(np.sum(counts, 0))["f1"]
    return scores


def cost(path: Path) -> tuple[float, float]:
    """Millions of parameters, and the best time for a tile."""
    model = catalog.load(path)
    run, card = runtime.start(model, "cpu", 1), model.card
    tiles, times = np.ones((4, len(card.channels), card.tile, card.tile), np.float32), []
    for _ in range(8):
        start = time.perf_counter()
        run(tiles)
        times.append(time.perf_counter() - start)
    return sum(weight.numel() for weight in Logits(card).parameters()) / 1e6, min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", choices=STUDIES)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--scale", type=float, default=1, help="a factor on the number of steps")
    given = parser.parse_args()
    for name in [given.only] if given.only else STUDIES:
        study, runs = STUDIES[name], {}
        steps = max(1, round(study.steps * given.scale))
        for variant, options in study.variants.items():
            paths = (given.work / name / f"{variant}-{steps}-{seed}.onnx" for seed in range(given.seeds))
            models = [trained(study, given.data, p, steps=steps, seed=n, **options) for n, p in enumerate(paths)]
            runs[variant] = models[0], [pooled(list(compared(study, given.data, model))) for model in models]
        costs = {variant: cost(model) for variant, (model, _) in runs.items()}
        print(f"\n{name}, {steps} steps; the mean of {given.seeds} seeds ± half their range")
        for variant, (_, scores) in runs.items():
            columns = {measure: [each[measure] for each in scores] for measure in scores[0]}
            cells = [f"{measure} {np.mean(v):.3f} ± {np.ptp(v) / 2:.3f}" for measure, v in columns.items()]
            parameters, seconds = costs[variant]
            relative = seconds / next(iter(costs.values()))[1]
            print(
                f"  {variant}: {', '.join(cells)}; {parameters:.2f} M parameters; time {relative:.2f}", flush=True
            )


if __name__ == "__main__":
    main()
