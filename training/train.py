"""The train job: labels are read and checked, and only then is torch loaded."""

import logging
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from ..choices import ARCHITECTURES
from ..core.inference.workers import Progress, report_stage
from ..core.models import catalog
from ..core.pipelines.result import Result
from ..core.pipelines.start import start_job
from ..errors import InputError, SetupError
from ..jobs import TrainJob
from .dataset.dataset import Lesson

log = logging.getLogger(__name__)


def run(job: TrainJob, progress: Progress | None = None) -> Result:
    began = time.monotonic()
    # A cancelled run leaves its model, which going on replaces.
    resuming = Path(job.output).with_suffix(".checkpoint").exists()
    with start_job(replace(job, overwrite=job.overwrite or resuming)) as staging:
        base = catalog.load(job.base) if job.base else None
        if base and base.card.architecture not in ARCHITECTURES:
            raise InputError(f"{job.base} is not one of AgriSeg's networks, so it cannot be trained further.")
        lesson = Lesson.of(job, base.card if base else None)
        if not all(map(find_spec, ("torch", "timm", "onnxscript"))):
            raise SetupError(
                "Training needs torch, from the set-up's Training option or the extra [train].", "training"
            )
        report_stage(progress, 0, 1)(0)
        from .trainer import Course

        course = Course(job, lesson, base, staging.finals["output"])
        cancelled = course.run(began, report_stage(progress, 0, 0.99))
        totals = course.write(staging.paths["output"], cancelled)
    if cancelled:
        raise KeyboardInterrupt(f"The best model so far is in {staging.finals['output']}; run again to go on.")
    course.checkpoint.unlink(missing_ok=True)
    report_stage(progress, 0, 1)(1)
    return Result(staging.finals, totals)
