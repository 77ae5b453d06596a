"""The assess job: a map and labels in; numbers, a report and a layer of errors out."""

import logging

from ..core.inference.workers import Progress, report_stage
from ..core.io.vector.writer import stream_layer
from ..core.pipelines.result import Result
from ..core.pipelines.start import start_job
from ..jobs import AssessJob
from .evaluation.comparison import Comparison
from .evaluation.mistakes import mistakes
from .evaluation.pairing import Pairing
from .evaluation.report import tables, write_report

log = logging.getLogger(__name__)


def run(job: AssessJob, progress: Progress | None = None) -> Result:
    with start_job(job) as staging:
        middle = 0.4 if job.errors else 1
        comparison = Comparison.of(Pairing.of(job), job.probabilities, report_stage(progress, 0, middle))
        table = comparison.confusion.table
        if (unmapped := table[:, -1].sum() / table.sum()) > 0.01:
            log.warning(
                "The map has no data on %.0f %% of the labelled ground; that counts as wrong.", 100 * unmapped
            )
        if job.output:
            write_report(staging.paths["output"], job, comparison)
        if job.errors:
            found = mistakes(comparison, report_stage(progress, middle, 1))
            stream_layer(staging.paths["errors"], comparison.pairing.grid, "error_id", found)
        return Result(staging.finals, comparison.totals(), tables(comparison))
