"""The trees job: a mosaic in, one measured polygon for each tree out."""

from functools import partial

from ...jobs import TreesJob
from ..inference.plan import Plan
from ..inference.save import save_rasters
from ..inference.workers import CORES, Progress, report_stage
from ..io.legend import CANOPY
from ..io.vector.writer import stream_layer
from ..models import catalog
from ..models.runtimes import runtime
from ..polygonize.class_raster import StoredClass
from ..trees.crown_size import fit_grid_to_crowns
from ..trees.crowns import CONTEXT_M, CrownFinder
from ..trees.height_correction import correct_by_heights
from ..trees.measures import Imagery
from .mosaics import open_heights, open_mosaic, predict_mosaic
from .result import MapResult
from .start import start_job


def run(job: TreesJob, progress: Progress | None = None) -> MapResult:
    report = report_stage(progress, 0, 1)
    with start_job(job) as staging:
        mosaic = open_mosaic(job)
        model = catalog.load(job.model or "trees", mosaic.bands)
        canopy = catalog.class_number(model.card, CANOPY)
        plan = Plan.make(mosaic, model.card, job.resolution, job.area)
        heights = open_heights(job, plan.grid)
        network = runtime.start(model, job.device, CORES)
        grid = plan.grid if job.resolution else fit_grid_to_crowns(plan, network)
        plan = plan.with_grid(grid, CONTEXT_M)

        with predict_mosaic(
            job,
            plan,
            network,
            staging,
            report_stage(progress, 0, 0.97),
            correct=partial(correct_by_heights, plan, heights, canopy),
        ) as prediction:
            raster = StoredClass.from_store(prediction.store, canopy)
            finder = CrownFinder(raster, Imagery(grid, mosaic, heights), job.spacing)
            blocks = prediction.map(finder.trace, raster.blocks(), finder.context)
            crowns = finder.collect(blocks, plan.area, job.min_area)
            count, area_m2 = stream_layer(
                staging.paths["output"], grid, "tree_id", crowns, prediction.store.make_notes
            )
            if job.classes:
                save_rasters(prediction, staging.paths["classes"])
        report(1)
        return MapResult(staging.final_paths, prediction.store.mapped_m2(), count, area_m2)
