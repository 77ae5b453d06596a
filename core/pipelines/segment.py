"""The segment job: a mosaic and any model in, a class raster out."""

from ...jobs import SegmentJob
from ..inference.plan import Plan
from ..inference.save import save_rasters
from ..inference.workers import CORES, Progress, report_stage
from ..models import catalog
from ..models.runtimes import runtime
from ..trees.crown_size import fit_grid_to_crowns
from .mosaics import open_mosaic, predict_mosaic
from .result import MapResult
from .start import start_job


def run(job: SegmentJob, progress: Progress | None = None) -> MapResult:
    with start_job(job) as staging:
        mosaic = open_mosaic(job)
        model = catalog.load(str(job.model), mosaic.bands)
        plan = Plan.make(mosaic, model.card, job.resolution, job.area)
        network = runtime.start(model, job.device, CORES)
        if not job.resolution:
            plan = plan.with_grid(fit_grid_to_crowns(plan, network), 0)

        with predict_mosaic(job, plan, network, staging, report_stage(progress, 0, 1), exact=True) as prediction:
            save_rasters(prediction, staging.paths["output"], staging.paths.get("probabilities"))
        return MapResult(staging.final_paths, prediction.store.mapped_m2())
