"""The export job: a model in, a plain one that other tools can run out."""

import logging

import onnx

from ...errors import InputError
from ...jobs import ExportJob
from ..inference.workers import Progress
from ..models import catalog
from ..models.deepness import DeepnessCard
from ..models.export import export_model
from .result import Result
from .start import start_job

log = logging.getLogger(__name__)


def run(job: ExportJob, progress: Progress | None = None) -> Result:
    with start_job(job) as staging:
        model = catalog.load(job.input)
        if isinstance(model.card, DeepnessCard):
            raise InputError(f"{job.input} is already a plain model; use it as it is.")
        onnx.save_model(export_model(model), staging.paths["output"])
        log.info("The exported model takes these bands, in this order: %s.", ", ".join(model.card.bands))
        return Result(staging.final_paths)
