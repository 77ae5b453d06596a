"""Rerun each paper's main comparison, with the same number of steps for every variant.

    python benchmarks/papers.py DATA WORK [--only attention|channels|fcn] [--seeds N] [--scale X]

Each variant goes through `train`, is mapped on imagery that it has not seen, and is scored by `assess`.
Models stay in WORK, so a second run resumes. Speeds are measured last; keep the machine idle for them.
"""

import argparse
import time
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import rasterio
import shapely

import agriseg
from agriseg.core.models import catalog
from agriseg.core.models.networks.segmenter import Segmenter
from agriseg.core.models.runtimes import runtime
from agriseg.jobs import AssessJob
from agriseg.training import assess
from agriseg.training.evaluation.comparison import Comparison
from agriseg.training.train import CHECKPOINT_SUFFIX

LABEL_ENDINGS = (".labels.tif", ".crowns.gpkg")
TIMED_TILES = 4
TIMED_RUNS = 8


@dataclass(frozen=True, kw_only=True)
class Study:
    training: tuple[str, ...]  # Patterns in the data folder.
    test: tuple[str, ...]
    variants: dict[str, dict[str, Any]]  # The options of `train` in which they differ, by name.
    options: dict[str, Any] = field(default_factory=dict)  # Those that they share.
    steps: int = 300
    # With one mosaic for both: where training ends and where the test begins, as shares of its height.
    split: tuple[float, float] | None = None


STUDIES = {
    "attention": Study(
        # Sharp and blurred imagery on both sides. Groves that look alike stay together.
        training=tuple(f"olive/grove_{name}.*" for name in ("t01", "t02", "t11", "t16", "v01", "v11", "v14")),
        test=tuple(f"olive/grove_{name}.*" for name in ("t04", "t06", "v13", "v35")),
        variants={
            "none": {"architecture": "deeplabv3plus"},
            "se": {"architecture": "se-deeplabv3plus"},
            "cbam": {"architecture": "cbam-deeplabv3plus"},
        },
    ),
    "channels": Study(
        training=("weednet/train/*",),
        test=("weednet/test/*",),
        variants={channels: {"channels": channels} for channels in ("nir", "nir,red", "nir,red,ndvi")},
        options={"architecture": "pan-densenet121"},
    ),
    "fcn": Study(
        training=("potato/*",),
        test=("potato/*",),
        variants={name: {"architecture": name} for name in ("fcn8s", "improved-fcn8s")},
        options={"tile": 128, "from_scratch": True},
        split=(0.7, 0.75),
    ),
}


def find_files(data: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted(path for pattern in patterns for path in data.glob(pattern))


def write_strip(mosaic: Path, top: float, bottom: float, path: Path) -> None:
    """Save the part of a mosaic between two shares of its height, as an area."""
    with rasterio.open(mosaic) as file:
        rows = top * file.height, bottom * file.height
        bounds = file.window_bounds((rows, (0, file.width)))
        geopandas.GeoSeries([shapely.box(*bounds)], crs=file.crs).to_file(path)


def train_model(study: Study, data: Path, model: Path, **options: Any) -> None:
    """A model that an earlier run finished is left as it is."""
    pictures = model.parent / "pictures"
    pictures.mkdir(parents=True, exist_ok=True)
    for path in find_files(data, study.training):
        link = pictures / path.name
        if not link.exists():
            link.symlink_to(path.resolve())
    if study.split:
        write_strip(pictures / "field.tif", 0, study.split[0], pictures / "field.area.gpkg")
    is_finished = model.exists() and not model.with_suffix(CHECKPOINT_SUFFIX).exists()
    if not is_finished:
        agriseg.train((), model, labels=pictures, **study.options, **options)


def compare_on_mosaic(study: Study, labels: Path, model: Path) -> Comparison:
    """Map the mosaic that lies beside some labels, and count the errors."""
    name = labels.name.split(".")[0]
    mosaic = labels.with_name(f"{name}.tif")
    area_file = labels.with_name(f"{name}.area.gpkg")
    if study.split:
        area_file = model.with_name("test.gpkg")
        write_strip(mosaic, study.split[1], 1, area_file)
    area = area_file if area_file.exists() else None

    classes = model.with_suffix("") / f"{name}-classes.tif"
    probabilities = model.with_suffix("") / f"{name}-odds.tif"
    if not classes.exists():
        agriseg.segment(mosaic, classes, model=model, probabilities=probabilities, area=area)
    return assess.compare(AssessJob(classes, labels=labels, area=area, probabilities=probabilities))


def score_model(study: Study, data: Path, model: Path) -> dict[str, float]:
    """Scores of all test mosaics together: their counts are added up first."""
    label_files = [path for path in find_files(data, study.test) if path.name.endswith(LABEL_ENDINGS)]
    comparisons = [compare_on_mosaic(study, labels, model) for labels in label_files]
    classes = comparisons[0].alignment.classes

    confusion = reduce(add, (comparison.confusion for comparison in comparisons))
    scores = {name: confusion.score()[name] for name in ("miou", "mpa", "accuracy", "f1")}
    scores |= {f"{classes[-1]} {name}": confusion.score_classes()[name][-1] for name in ("iou", "f1")}

    aucs = []
    for name in classes:
        rocs = [comparison.rocs[name] for comparison in comparisons if name in comparison.rocs]
        aucs.append(reduce(add, rocs).auc)
    scores["auc"] = float(np.mean(aucs))

    tree_counts = [comparison.trees.counts for comparison in comparisons if comparison.trees]
    if tree_counts:
        scores["tree f1"] = reduce(add, tree_counts).score()["f1"]
    return scores


def count_parameters(path: Path) -> int:
    return sum(weight.numel() for weight in Segmenter(catalog.load(path).card).parameters())


def time_model(path: Path) -> float:
    """The best time for a few tiles, in seconds."""
    model = catalog.load(path)
    predict = runtime.start(model, "cpu", 1)
    tiles = np.ones((TIMED_TILES, len(model.card.channels), model.card.tile, model.card.tile), np.float32)
    times = []
    for _ in range(TIMED_RUNS):
        start = time.perf_counter()
        predict(tiles)
        times.append(time.perf_counter() - start)
    return min(times)


def describe_spread(by_seed: list[dict[str, float]]) -> str:
    cells = []
    for measure in by_seed[0]:
        values = [scores[measure] for scores in by_seed]
        cells.append(f"{measure} {np.mean(values):.3f} ± {np.ptp(values) / 2:.3f}")
    return ", ".join(cells)


def run_study(name: str, data: Path, work: Path, seeds: int, scale: float) -> None:
    study = STUDIES[name]
    steps = max(1, round(study.steps * scale))
    models, scores = {}, {}
    for variant, options in study.variants.items():
        models[variant] = [work / name / f"{variant}-{steps}-{seed}.onnx" for seed in range(seeds)]
        for seed, model in enumerate(models[variant]):
            train_model(study, data, model, steps=steps, seed=seed, **options)
        scores[variant] = [score_model(study, data, model) for model in models[variant]]

    seconds = {variant: time_model(models[variant][0]) for variant in study.variants}
    first_variant_s = next(iter(seconds.values()))
    print(f"\n{name}, {steps} steps; the mean of {seeds} seeds ± half their range")
    for variant in study.variants:
        millions = count_parameters(models[variant][0]) / 1e6
        cost = f"{millions:.2f} M parameters; time {seconds[variant] / first_variant_s:.2f}"
        print(f"  {variant}: {describe_spread(scores[variant])}; {cost}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", choices=STUDIES)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--scale", type=float, default=1, help="a factor on the number of steps")
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else STUDIES:
        run_study(name, arguments.data, arguments.work, arguments.seeds, arguments.scale)


if __name__ == "__main__":
    main()
