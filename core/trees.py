"""The trees job: a mosaic in, one measured polygon for each tree out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ..jobs import TreesJob
from ..options import File
from .model import catalog, runtime
from .mosaic.heights import Heights
from .mosaic.reader import Mosaic
from .objects.classes import StoredClass
from .objects.crowns import CONTEXT_M, Crowns
from .objects.measures import Layers
from .orchard.relief import with_heights
from .orchard.scale import fitted
from .outputs.layers import write_layer
from .outputs.staging import staged
from .prediction.plan import Plan
from .prediction.run import predicting
from .prediction.save import save
from .result import Result
from .workers import CORES, Progress, bounded_cache, share


def map_trees(
    mosaic: File | Sequence[File], output: File, *, progress: Progress | None = None, **options: Any
) -> Result:
    """Write one polygon for each tree in `mosaic` to `output`, and return the totals.

    `options` are those of `agriseg trees`, with underscores. `progress` is called with the share
    that is done, and may raise to cancel. Bad input raises `InputError`.
    """
    return run(TreesJob(mosaic, output, **options), progress)


def run(job: TreesJob, progress: Progress | None = None) -> Result:
    with bounded_cache(), staged(job) as staging:
        mosaic = Mosaic.open(job)
        model = catalog.load(job.model or "trees", mosaic.bands)
        canopy = catalog.class_number(model.card, "canopy")
        plan = Plan.of(job, mosaic, model.card)
        heights, network = Heights.open(job, plan.grid), runtime.start(model, job.device, CORES)
        plan = plan.on(plan.grid if job.resolution else fitted(plan, network), CONTEXT_M)

        correct = partial(with_heights, plan, heights, canopy)
        with predicting(job, plan, network, staging.blocks, share(progress, 0, 0.97), correct) as prediction:
            raster = StoredClass.of(prediction.store, canopy)
            crowns = Crowns(raster, Layers(plan.grid, mosaic, heights), job.spacing)
            blocks = prediction.each(crowns.block, raster.blocks(), crowns.context)
            found = crowns.features(blocks, plan.area, job.min_area)
            totals = write_layer(staging.paths["output"], plan.grid, "tree_id", found, prediction.store.notes)
            if job.classes:
                save(prediction, staging.paths["classes"])
        share(progress, 0, 1)(1)
        return Result(staging.finals, prediction.store.mapped_m2(), *totals)
