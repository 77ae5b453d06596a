"""The weeds job: a mosaic in, weed polygons out, and the crop's if asked for."""

from collections.abc import Sequence
from typing import Any

from ..jobs import WeedsJob
from ..options import File
from .blocks import WORKERS, Progress, bounded_cache, share
from .field.decide import Decision
from .model import catalog, runtime
from .mosaic.reader import Mosaic
from .objects.classes import ClassRaster
from .objects.patches import patches
from .outputs.layers import write_layer
from .outputs.staging import staged
from .prediction.plan import Plan
from .prediction.predict import predict
from .prediction.save import CONFIDENCE, save
from .result import Result


def map_weeds(
    mosaic: File | Sequence[File], output: File, *, progress: Progress | None = None, **options: Any
) -> Result:
    """Write the weeds in `mosaic` to `output` as polygons, and return the totals.

    `options` are those of `agriseg weeds`, with underscores. `progress` is called with the share
    that is done, and may raise to cancel. Bad input raises `InputError`.
    """
    return run(WeedsJob(mosaic, output, **options), progress)


def run(job: WeedsJob, progress: Progress | None = None) -> Result:
    with bounded_cache(), staged(job) as staging:
        mosaic = Mosaic.open(job)
        model = catalog.load(job.model or ("weeds-nir" if "nir" in mosaic.bands else "weeds-rgb"), mosaic.bands)
        layers = {"output": "weed", "crop": "crop"} if job.crop else {"output": "weed"}
        numbers = {name: catalog.class_number(model.card, wanted) for name, wanted in layers.items()}
        decision = Decision.of(Plan.of(job, mosaic, model.card), job)
        plan = decision.plan
        grid = plan.grid.cropped(plan.window)

        blocks = predict(plan, runtime.start(model, job.device, WORKERS), share(progress, 0, 0.78))
        blocks = decision.blocks(blocks, staging.scratch.with_name("plants.tif"), share(progress, 0.78, 0.85))
        mapped = save(plan, blocks, staging.paths.get("classes"), scratch=staging.scratch)
        totals, step = {}, 0.15 / len(layers)
        for done, (name, number) in enumerate(numbers.items()):
            raster = ClassRaster(str(staging.scratch), grid, (number,), (CONFIDENCE,))
            found = patches(
                raster,
                plan.area.relative(plan.window),
                job.min_area,
                share(progress, 0.85 + done * step, 0.85 + (done + 1) * step),
            )
            totals[name] = write_layer(staging.paths[name], grid, "patch_id", found)
        return Result(staging.finals, mapped, *totals["output"])
