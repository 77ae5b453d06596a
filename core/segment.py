"""The segment job: a mosaic and any model in, a class raster out."""

from ..jobs import SegmentJob
from .blocks import WORKERS, Progress, bounded_cache, share
from .model import catalog, runtime
from .mosaic.reader import Mosaic
from .orchard.scale import fitted
from .outputs.staging import staged
from .prediction.plan import Plan
from .prediction.predict import predict
from .prediction.save import save
from .result import Result


def run(job: SegmentJob, progress: Progress | None = None) -> Result:
    with bounded_cache(), staged(job) as staging:
        mosaic = Mosaic.open(job)
        model = catalog.load(str(job.model), mosaic.bands)
        plan = Plan.of(job, mosaic, model.card)
        network = runtime.start(model, job.device, WORKERS)
        plan = plan if job.resolution else plan.on(fitted(plan, network), 0)
        blocks = predict(plan, network, share(progress, 0, 1))
        return Result(
            staging.finals, save(plan, blocks, staging.paths["output"], staging.paths.get("probabilities"))
        )
