"""The segment job: a mosaic and any model in, a class raster out."""

from ..jobs import SegmentJob
from .model import catalog, runtime
from .mosaic.reader import Mosaic
from .orchard.scale import fitted
from .outputs.staging import staged
from .prediction.plan import Plan
from .prediction.run import predicting
from .prediction.save import save
from .result import Result
from .workers import CORES, Progress, bounded_cache, share


def run(job: SegmentJob, progress: Progress | None = None) -> Result:
    with bounded_cache(), staged(job) as staging:
        mosaic = Mosaic.open(job)
        model = catalog.load(str(job.model), mosaic.bands)
        plan = Plan.of(job, mosaic, model.card)
        network = runtime.start(model, job.device, CORES)
        plan = plan if job.resolution else plan.on(fitted(plan, network), 0)
        with predicting(job, plan, network, staging.blocks, share(progress, 0, 1)) as prediction:
            save(prediction, staging.paths["output"], staging.paths.get("probabilities"))
        return Result(staging.finals, prediction.store.mapped_m2())
