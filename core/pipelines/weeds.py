"""The weeds job: a mosaic in, weed polygons out, and the crop's if asked for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ...jobs import WeedsJob
from ..inference.plan import Plan
from ..inference.run import start_prediction
from ..inference.save import class_writer
from ..inference.workers import CORES, Progress, report_stage
from ..io.raster.window import Window
from ..io.vector.writer import LayerWriter
from ..models import catalog
from ..models.runtimes import runtime
from ..polygonize.patches import measure_patches, trace_patches
from ..polygonize.trace import TracedBlock
from ..weeds.decide import Decision, cells, context, with_whole_cells
from .mosaics import open_mosaic, take_fingerprint
from .result import MapResult
from .start import start_job


def run(job: WeedsJob, progress: Progress | None = None) -> MapResult:
    report = report_stage(progress, 0, 1)
    with start_job(job) as staging:
        mosaic = open_mosaic(job)
        default_model = "weeds-nir" if "nir" in mosaic.bands else "weeds-rgb"
        model = catalog.load(job.model or default_model, mosaic.bands)
        # The name and the number of the class in each output.
        names = {"output": "weed", "crop": "crop"} if job.crop else {"output": "weed"}
        numbers = {output: catalog.class_number(model.card, name) for output, name in names.items()}
        plan = with_whole_cells(Plan.make(mosaic, model.card, job.resolution, job.area))
        network = runtime.start(model, job.device, CORES)
        writers = {output: LayerWriter(staging.paths[output], plan.grid, "patch_id") for output in names}

        with (
            start_prediction(
                plan,
                network,
                staging.blocks,
                report_stage(progress, 0, 0.97),
                fingerprint=take_fingerprint(job),
                scheduler=job.scheduler,
            ) as prediction,
            class_writer(plan, staging.paths.get("classes")) as write_classes,
        ):
            decision = Decision(prediction.store, job.sensitivity, job.fallow, job.no_rows)
            trace_cell = partial(_trace_cell, decision, list(numbers.values()))

            def trace_cells() -> Iterator[TracedBlock]:
                for traced, classes in prediction.each(trace_cell, cells(plan), context(plan)):
                    write_classes(traced.window, classes[None])
                    yield traced

            for patches in measure_patches(trace_cells(), plan.grid, job.min_area):
                for output, number in numbers.items():
                    writers[output].write(patches[patches["class"] == number].drop(columns="class"))

        notes = prediction.store.notes()
        totals = {output: writers[output].finish(replace(notes, holds=name)) for output, name in names.items()}
        report(1)
        return MapResult(staging.finals, prediction.store.mapped_m2(), *totals["output"])


def _trace_cell(decision: Decision, numbers: list[int], window: Window) -> tuple[TracedBlock, np.ndarray]:
    """The patches of some classes in one cell, and the class of each of its pixels."""
    classes, confidence = decision.cell(window)
    confidence = reduce(np.maximum, (decision.supported(confidence, classes == number) for number in numbers))
    chosen = np.isin(classes, numbers, kind="sort") & decision.store.plan.area.mask(window)
    return trace_patches(window, classes, chosen, confidence=confidence), classes
