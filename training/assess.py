"""The assess job: a map and labels in; numbers, a report and a layer of errors out."""

import logging

from ..core.inference.workers import Progress, report_stage
from ..core.io.vector.writer import stream_layer
from ..core.pipelines.result import Result
from ..core.pipelines.spray import read_settings
from ..core.pipelines.start import start_job
from ..errors import InputError
from ..jobs import AssessJob, SprayJob, TreesJob
from .evaluation.alignment import Alignment, ScoringOptions, align
from .evaluation.comparison import Comparison, compare_sides
from .evaluation.mistakes import trace_mistakes
from .evaluation.report import make_tables, write_report
from .evaluation.spraying import can_spray, score_spraying
from .labels import name_input

log = logging.getLogger(__name__)
SCORING_SHARE = 0.6  # Of the progress, where errors are traced afterwards.
COUNTING_SHARE = 0.5  # Of the scoring. The rest is for a weed map's prescriptions.
NOTABLE_UNMAPPED = 0.01  # A larger share of labelled pixels with no data in the map gets a warning.


def run(job: AssessJob, progress: Progress | None = None) -> Result:
    with start_job(job) as staging:
        scored = SCORING_SHARE if job.errors else 1
        counted = COUNTING_SHARE * scored
        comparison = compare(job, report_stage(progress, 0, counted))
        unmapped = comparison.confusion.unmapped.sum() / comparison.confusion.labelled.sum()
        if unmapped > NOTABLE_UNMAPPED:
            log.warning(
                "The map has no data on %.0f %% of the labelled ground; that counts as wrong.", 100 * unmapped
            )
        totals = comparison.score() | _try_spraying(comparison.alignment, report_stage(progress, counted, scored))
        if job.output:
            names = name_input(job.input), name_input(job.labels)
            write_report(staging.paths["output"], comparison, totals, *names, job.totals)
        if job.errors:
            mistakes = trace_mistakes(comparison, report_stage(progress, scored, 1))
            stream_layer(staging.paths["errors"], comparison.alignment.grid, "error_id", mistakes)
        return Result(staging.final_paths, totals, make_tables(comparison))


def _try_spraying(alignment: Alignment, progress: Progress) -> dict[str, float]:
    """The other scores hold even where no prescription can be made, as on labels in a thousand scraps."""
    totals = {}
    if can_spray(alignment):
        try:
            totals = score_spraying(alignment, read_settings(SprayJob), progress)
        except InputError:
            log.warning("The labelled ground is too large or too scattered for a prescription, so none is scored.")
    progress(1)
    return totals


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
