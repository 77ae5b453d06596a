"""The assess job: a map and labels in; numbers, a report and a layer of errors out."""

import logging

from ..core.inference.workers import Progress, report_stage
from ..core.io.vector.writer import stream_layer
from ..core.pipelines.result import Result
from ..core.pipelines.start import start_job
from ..jobs import AssessJob, TreesJob
from .evaluation.alignment import ScoringOptions, align
from .evaluation.comparison import Comparison, compare_sides
from .evaluation.mistakes import trace_mistakes
from .evaluation.report import make_tables, write_report
from .labels import name_input

log = logging.getLogger(__name__)
COUNTING_SHARE = 0.4  # Of the progress, where errors are traced afterwards.
NOTABLE_UNMAPPED = 0.01  # A larger share of labelled pixels with no data in the map gets a warning.


def run(job: AssessJob, progress: Progress | None = None) -> Result:
    with start_job(job) as staging:
        counted = COUNTING_SHARE if job.errors else 1
        comparison = compare(job, report_stage(progress, 0, counted))
        unmapped = comparison.confusion.unmapped.sum() / comparison.confusion.labelled.sum()
        if unmapped > NOTABLE_UNMAPPED:
            log.warning(
                "The map has no data on %.0f %% of the labelled ground; that counts as wrong.", 100 * unmapped
            )
        if job.output:
            write_report(
                staging.paths["output"], comparison, name_input(job.input), name_input(job.labels), job.totals
            )
        if job.errors:
            mistakes = trace_mistakes(comparison, report_stage(progress, counted, 1))
            stream_layer(staging.paths["errors"], comparison.alignment.grid, "error_id", mistakes)
        return Result(staging.final_paths, comparison.score(), make_tables(comparison))


def compare(job: AssessJob, progress: Progress | None = None) -> Comparison:
    """The counts behind the scores, which can be pooled over several maps. Nothing is written."""
    options = ScoringOptions(
        area=job.area,
        mosaic=job.mosaic,
        only=job.only,
        class_field=job.class_field,
        class_names=job.class_names,
        min_tree_m2=TreesJob.min_area,
    )
    return compare_sides(align(job.input, job.labels, options), job.probabilities, progress)
