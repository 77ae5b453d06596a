"""The train job: imagery and labels in, a model file out. Only once the labels are checked is torch loaded."""

import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ..choices import ARCHITECTURES
from ..core.inference.workers import Progress, report_stage
from ..core.models import catalog
from ..core.models.card import Card
from ..core.models.file import Model
from ..core.pipelines.result import Result
from ..core.pipelines.start import start_job
from ..errors import InputError, Mention, SetupError
from ..jobs import TrainJob, TreesJob
from .dataset.dataset import Dataset, build_dataset
from .dataset.design import ModelOptions
from .dataset.labelled_mosaic import LabelledMosaic, ReadingOptions, open_labelled_folder, open_labelled_mosaic
from .labels import name_input

if TYPE_CHECKING:
    from .trainer import Trainer

CHECKPOINT_SUFFIX = ".checkpoint"
TRAINING_PACKAGES = ("torch", "timm", "onnxscript")


def run(job: TrainJob, progress: Progress | None = None) -> Result:
    began = time.monotonic()
    report = report_stage(progress, 0, 1)
    # A cancelled run leaves its model, which the resumed run replaces. The trainer checks that it is the same run.
    may_resume = Path(job.output).with_suffix(CHECKPOINT_SUFFIX).exists()
    with start_job(replace(job, overwrite=job.overwrite or may_resume)) as staging:
        output = staging.final_paths["output"]
        base = _load_base(job)
        dataset = read_dataset(job, base.card if base else None)
        _require_packages()
        report(0)
        trainer = _make_trainer(job, dataset, base, output)
        trainer.train(began, report_stage(progress, 0, 0.99))
        mosaic_names = [name_input(path) for path in job.files("rasters")]
        totals = trainer.save_best(staging.paths["output"], mosaic_names, name_input(job.labels))
    if trainer.was_cancelled:
        raise KeyboardInterrupt(f"The best model so far is in {output}; run again to resume.")
    trainer.checkpoint.unlink(missing_ok=True)
    report(1)
    return Result(staging.final_paths, totals)


def read_dataset(job: TrainJob, base: Card | None) -> Dataset:
    options = ModelOptions(
        name=Path(job.output).stem,
        architecture=None if job.architecture == "auto" else job.architecture,
        class_names=job.class_names,
        class_weights=job.class_weights,
        channels=job.channels,
        tile=job.tile,
        resolution_cm=job.resolution,
        from_scratch=job.from_scratch,
    )
    return build_dataset(open_labelled_mosaics(job), options, base, job.seed)


def open_labelled_mosaics(job: TrainJob) -> list[LabelledMosaic]:
    """One mosaic with a file of labels, or the pictures that a folder of labels belongs to."""
    options = ReadingOptions(
        band_roles=job.bands,
        sensor=job.sensor,
        crs=job.crs,
        pixel_cm=job.pixel_size,
        nodata=job.nodata,
        class_field=job.class_field,
    )
    paths = job.files("rasters")
    if not Path(job.labels).is_dir():
        if not paths or Path(paths[0]).is_dir():
            raise InputError(
                t"Give the mosaic that {job.labels} was drawn on, or a folder of labels with {Mention('labels')}."
            )
        return [open_labelled_mosaic(paths, job.labels, job.area, options)]

    label_folder = Path(job.labels)
    picture_folder = Path(paths[0]) if paths else label_folder
    if job.area or len(paths) > 1 or not picture_folder.is_dir():
        raise InputError(
            t"The folder {label_folder} holds its own pictures; leave out the mosaic and {Mention('area')}."
        )
    return open_labelled_folder(picture_folder, label_folder, options, needs_scale=bool(job.base))


def _load_base(job: TrainJob) -> Model | None:
    if not job.base:
        return None
    base = catalog.load(job.base)
    if base.card.architecture not in ARCHITECTURES:
        raise InputError(f"{job.base} is not one of AgriSeg's networks, so it cannot be trained further.")
    return base


def _require_packages() -> None:
    if not all(find_spec(package) for package in TRAINING_PACKAGES):
        raise SetupError(
            "Training needs torch, from the set-up's Training option or the extra [train].", "training"
        )


def _make_trainer(job: TrainJob, dataset: Dataset, base: Model | None, output: Path) -> Trainer:
    from .trainer import Trainer, TrainerOptions

    options = TrainerOptions(
        minutes=job.minutes,
        steps=job.steps,
        batch=job.batch,
        seed=job.seed,
        from_scratch=job.from_scratch,
        device=job.device,
        overwrite=job.overwrite,
        min_tree_m2=TreesJob.min_area,
    )
    return Trainer(dataset, base, options, output, output.with_suffix(CHECKPOINT_SUFFIX))
