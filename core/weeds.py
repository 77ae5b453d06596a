"""The weeds job: a mosaic in, weed polygons out, and the crop's if asked for."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ..jobs import WeedsJob
from ..options import File
from .blocks import Window
from .field.decide import Decision, cells, context, with_whole_cells
from .model import catalog, runtime
from .mosaic.reader import Mosaic
from .objects.patches import patches, traced
from .objects.trace import Traced
from .outputs.layers import LayerWriter
from .outputs.staging import staged
from .prediction.plan import Plan
from .prediction.run import predicting
from .prediction.save import class_writer
from .result import Result
from .workers import CORES, Progress, bounded_cache, share


def map_weeds(
    mosaic: File | Sequence[File], output: File, *, progress: Progress | None = None, **options: Any
) -> Result:
    """Write the weeds in `mosaic` to `output` as polygons, and return the totals.

    `options` are those of `agriseg weeds`, with underscores. `progress` is called with the share
    that is done, and may raise to cancel. Bad input raises `InputError`.
    """
    return run(WeedsJob(mosaic, output, **options), progress)


def run(job: WeedsJob, progress: Progress | None = None) -> Result:
    with bounded_cache(), staged(job) as staging, ExitStack() as files:
        mosaic = Mosaic.open(job)
        model = catalog.load(job.model or ("weeds-nir" if "nir" in mosaic.bands else "weeds-rgb"), mosaic.bands)
        wanted = {"output": "weed", "crop": "crop"} if job.crop else {"output": "weed"}
        numbers = {name: catalog.class_number(model.card, kind) for name, kind in wanted.items()}
        plan = with_whole_cells(Plan.of(job, mosaic, model.card))
        network = runtime.start(model, job.device, CORES)

        prediction = files.enter_context(predicting(job, plan, network, staging.blocks, share(progress, 0, 0.97)))
        write_classes = files.enter_context(class_writer(plan, staging.paths.get("classes")))
        layers = {name: LayerWriter(staging.paths[name], plan.grid, "patch_id") for name in numbers}
        work = partial(_cell, Decision(prediction.store, job), list(numbers.values()))

        def pieces() -> Iterator[Traced]:
            for found, classes in prediction.each(work, cells(plan), context(plan)):
                write_classes(found.window, classes[None])
                yield found

        for batch in patches(pieces(), plan.grid, job.min_area):
            kinds = batch.fields.pop("class")
            for name, number in numbers.items():
                layers[name].write(batch[kinds == number])
        notes = prediction.store.notes()
        totals = {name: layer.finish(replace(notes, holds=wanted[name])) for name, layer in layers.items()}
        share(progress, 0, 1)(1)
        return Result(staging.finals, prediction.store.mapped_m2(), *totals["output"])


def _cell(decision: Decision, numbers: list[int], window: Window) -> tuple[Traced, np.ndarray]:
    classes, confidence = decision.cell(window)
    confidence = reduce(np.maximum, (decision.supported(confidence, classes == number) for number in numbers))
    chosen = np.isin(classes, numbers, kind="sort") & decision.store.plan.area.mask(window)
    return traced(window, classes, chosen, confidence=confidence), classes
