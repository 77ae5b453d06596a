"""The assess job: a map and labels in; numbers, a report and a layer of errors out."""

import logging

from ..core.outputs.layers import write_layer
from ..core.outputs.staging import staged
from ..core.result import Outcome
from ..core.workers import Progress, bounded_cache, share
from ..jobs import AssessJob
from .assessment.comparison import Comparison
from .assessment.mistakes import mistakes
from .assessment.pairing import Pairing
from .assessment.report import tables, write_report

log = logging.getLogger(__name__)


def run(job: AssessJob, progress: Progress | None = None) -> Outcome:
    with bounded_cache(), staged(job) as staging:
        middle = 0.4 if job.errors else 1
        comparison = Comparison.of(Pairing.of(job), job.probabilities, share(progress, 0, middle))
        table = comparison.confusion.table
        if (unmapped := table[:, -1].sum() / table.sum()) > 0.01:
            log.warning(
                "The map has no data on %.0f %% of the labelled ground; that counts as wrong.", 100 * unmapped
            )
        if job.output:
            write_report(staging.paths["output"], job, comparison)
        if job.errors:
            found = mistakes(comparison, share(progress, middle, 1))
            write_layer(staging.paths["errors"], comparison.pairing.grid, "error_id", found)
        return Outcome(staging.finals, comparison.totals(), tables(comparison))
