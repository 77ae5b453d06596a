"""The weeds job: a mosaic in, weed polygons out, and the crop's if asked for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ...jobs import WeedsJob
from ..inference.plan import Plan
from ..inference.save import create_class_raster
from ..inference.workers import CORES, Progress, report_stage
from ..io.legend import CROP, WEED
from ..io.raster.window import Window
from ..io.vector.writer import LayerWriter
from ..models import catalog
from ..models.runtimes import runtime
from ..polygonize.patches import measure_patches, trace_patches
from ..polygonize.trace import TracedBlock
from ..weeds.decide import CellClassifier, context_pixels, extend_to_whole_cells, list_cells
from .mosaics import open_mosaic, predict_mosaic
from .result import MapResult
from .start import start_job


def run(job: WeedsJob, progress: Progress | None = None) -> MapResult:
    report = report_stage(progress, 0, 1)
    with start_job(job) as staging:
        mosaic = open_mosaic(job)
        default_model = "weeds-nir" if "nir" in mosaic.bands else "weeds-rgb"
        model = catalog.load(job.model or default_model, mosaic.bands)
        # The name and the number of the class in each output.
        names = {"output": WEED, "crop": CROP} if job.crop else {"output": WEED}
        numbers = {output: catalog.class_number(model.card, name) for output, name in names.items()}
        plan = extend_to_whole_cells(Plan.make(mosaic, model.card, job.resolution, job.area))
        network = runtime.start(model, job.device, CORES)
        writers = {output: LayerWriter(staging.paths[output], plan.grid, "patch_id") for output in names}

        with (
            predict_mosaic(job, plan, network, staging, report_stage(progress, 0, 0.97)) as prediction,
            create_class_raster(plan, staging.paths.get("classes")) as write_classes,
        ):
            decision = CellClassifier(prediction.store, job.sensitivity, job.fallow, job.no_rows)
            trace_cell = partial(_trace_cell, decision, list(numbers.values()))

            def trace_cells() -> Iterator[TracedBlock]:
                for traced, classes in prediction.map(trace_cell, list_cells(plan), context_pixels(plan)):
                    write_classes(traced.window, classes[None])
                    yield traced

            for patches in measure_patches(trace_cells(), plan.grid, job.min_area):
                for output, number in numbers.items():
                    writers[output].write(patches[patches["class"] == number].drop(columns="class"))

        notes = prediction.store.make_notes()
        totals = {output: writers[output].finish(replace(notes, holds=name)) for output, name in names.items()}
        report(1)
        return MapResult(staging.final_paths, prediction.store.mapped_m2(), *totals["output"])


def _trace_cell(decision: CellClassifier, numbers: list[int], window: Window) -> tuple[TracedBlock, np.ndarray]:
    """The patches of some classes in one cell, and the class of each of its pixels."""
    classes, confidence = decision.classify(window)
    confidence = reduce(
        np.maximum, (decision.discount_specks(confidence, classes == number) for number in numbers)
    )
    chosen = np.isin(classes, numbers, kind="sort") & decision.store.plan.area.mask(window)
    return trace_patches(window, classes, chosen, confidence=confidence), classes
