"""The weeds job: a mosaic in, weed polygons out, and the crop's if asked for."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ...errors import InputError
from ...jobs import WeedsJob
from ..inference.plan import Plan
from ..inference.save import create_class_raster
from ..inference.workers import CORES, Progress, report_stage
from ..io.legend import CROP, WEED
from ..io.raster.mosaic import Mosaic
from ..io.raster.window import Window
from ..io.vector.writer import LayerWriter
from ..models import catalog
from ..models.channels import RGB
from ..models.runtimes import runtime
from ..models.runtimes.describing import start_describer
from ..polygonize.patches import measure_patches, trace_patches
from ..polygonize.trace import TracedBlock
from ..weeds.cells import context_pixels, extend_to_whole_cells, list_cells
from ..weeds.close_look import COARSEST_PIXEL_CM
from ..weeds.decide import CellClassifier, ClassifiedCell
from ..weeds.trust import Findings, warn_of_doubts
from .mosaics import open_mosaic, predict_mosaic
from .result import MapResult
from .start import start_job

log = logging.getLogger(__name__)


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
        # A model of the user's own knows their field better than the describer does.
        colours = _prepare_close_look(mosaic, plan) if model.name and not job.fallow else None
        findings: list[Findings] = []
        writers = {output: LayerWriter(staging.paths[output], plan.grid, "patch_id") for output in names}

        with (
            predict_mosaic(job, plan, network, staging, report_stage(progress, 0, 0.97)) as prediction,
            create_class_raster(plan, staging.paths.get("classes")) as write_classes,
        ):
            decision = CellClassifier(prediction.store, colours, job.sensitivity, job.fallow, job.no_rows)
            trace_cell = partial(_trace_cell, decision, list(numbers.values()))

            def trace_cells() -> Iterator[TracedBlock]:
                for traced, cell in prediction.map(trace_cell, list_cells(plan), context_pixels(plan)):
                    write_classes(traced.window, cell.classes[None])
                    findings.append(cell.findings)
                    yield traced

            for patches in measure_patches(trace_cells(), plan.grid, job.min_area):
                for output, number in numbers.items():
                    writers[output].write(patches[patches["class"] == number].drop(columns="class"))

        expects_crop = CROP in model.card.classes and not job.fallow
        warn_of_doubts(sum(findings, Findings()), expects_crop, expects_rows=not job.no_rows)
        notes = prediction.store.make_notes()
        totals = {output: writers[output].finish(replace(notes, holds=name)) for output, name in names.items()}
        report(1)
        return MapResult(staging.final_paths, prediction.store.mapped_m2(), *totals["output"])


def _prepare_close_look(mosaic: Mosaic, plan: Plan) -> Mosaic | None:
    """Start the describer, and give the colours for it. None if there are none, or if it cannot be had."""
    if not set(RGB) <= set(mosaic.bands) or plan.grid.pixel_cm > COARSEST_PIXEL_CM:
        return None
    try:
        start_describer(CORES)
    except InputError as error:
        log.debug("%s", error)
        log.warning(
            "The DINOv2 encoder cannot be fetched, so crop and weed are told apart less well. "
            "Connect once, or give a folder that holds it to `agriseg models --fetch`."
        )
        return None
    return plan.mosaic if plan.card.bands == RGB else mosaic.calibrate_bands(plan.grid, RGB)


def _trace_cell(
    decision: CellClassifier, numbers: list[int], window: Window
) -> tuple[TracedBlock, ClassifiedCell]:
    """The patches of some classes in one cell, and the class of each of its pixels."""
    cell = decision.classify(window)
    classes, confidence, _ = cell
    confidence = reduce(
        np.maximum, (decision.discount_specks(confidence, classes == number) for number in numbers)
    )
    chosen = np.isin(classes, numbers, kind="sort") & decision.store.plan.area.mask(window)
    return trace_patches(window, classes, chosen, confidence=confidence), cell
