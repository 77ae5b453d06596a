"""The train job: labels are read and checked, and only then is torch loaded."""

import logging
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from ..core.model import catalog
from ..core.outputs.staging import staged
from ..core.result import Outcome
from ..core.workers import Progress, bounded_cache, share
from ..errors import InputError, SetupError
from ..jobs import ARCHITECTURES, TrainJob
from .ground.lesson import Lesson

log = logging.getLogger(__name__)


def run(job: TrainJob, progress: Progress | None = None) -> Outcome:
    began = time.monotonic()
    # A cancelled run leaves its model, which going on replaces.
    resuming = Path(job.output).with_suffix(".checkpoint").exists()
    with bounded_cache(), staged(replace(job, overwrite=job.overwrite or resuming)) as staging:
        base = catalog.load(job.base) if job.base else None
        if base and base.card.architecture not in ARCHITECTURES:
            raise InputError(f"{job.base} is not one of AgriSeg's networks, so it cannot be trained further.")
        lesson = Lesson.of(job, base.card if base else None)
        if not all(map(find_spec, ("torch", "timm", "onnxscript"))):
            raise SetupError(
                "Training needs torch, from the set-up's Training option or the extra [train].", "training"
            )
        share(progress, 0, 1)(0)
        from .course import Course

        course = Course(job, lesson, base, staging.finals["output"])
        cancelled = course.run(began, share(progress, 0, 0.99))
        totals = course.write(staging.paths["output"], cancelled)
    if cancelled:
        raise KeyboardInterrupt(f"The best model so far is in {staging.finals['output']}; run again to go on.")
    course.checkpoint.unlink(missing_ok=True)
    share(progress, 0, 1)(1)
    return Outcome(staging.finals, totals)
