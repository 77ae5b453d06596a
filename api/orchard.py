"""Calls that turn tree polygons into an inventory."""

from collections.abc import Sequence

from ..core.pipelines.result import Result
from ..jobs import CompareJob, MeasureJob, RowsJob, SummarizeJob
from ..options import File
from .call import Layer, Progress, Rasters, call


def measure(
    trees: Layer,
    mosaic: Rasters,
    output: File,
    *,
    area: Layer | None = None,
    chm: File | None = None,
    dsm: File | None = None,
    dtm: File | None = None,
    bands: str | Sequence[str] | None = None,
    sensor: str = MeasureJob.sensor,
    crs: str | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Measure `trees` again on `mosaic`, after they were edited or drawn.

    The options are those of `agriseg measure`. The totals are `count` and `area_m2`. Bad input raises
    `InputError`.
    """
    return call(MeasureJob, locals())


def rows(
    trees: Layer,
    output: File,
    *,
    direction: float | None = None,
    missing: File | None = None,
    lines: File | None = None,
    crs: str | None = None,
    pixel_size: float | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Number `trees` by block, row and position, and find the missing ones.

    The options are those of `agriseg rows`. The totals are `count`, `blocks`, `rows`, `gaps` and `gap_m`. Bad
    input raises `InputError`.
    """
    return call(RowsJob, locals())


def compare(
    earlier: Layer,
    later: Layer,
    output: File,
    *,
    area: Layer | None = None,
    max_shift: float = CompareJob.max_shift,
    crs: str | None = None,
    pixel_size: float | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Match the trees of two flights, and write which were kept, are new or were lost.

    The options are those of `agriseg compare`. The totals are `kept`, `new`, `lost`, `unseen`, `change_m2`
    and `shift_m`. Bad input raises `InputError`.
    """
    return call(CompareJob, locals())


def summarize(
    trees: Layer,
    output: File,
    *,
    plots: Layer | None = None,
    missing: Layer | None = None,
    report: File | None = None,
    crs: str | None = None,
    pixel_size: float | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Total `trees` by block or plot, as a table and a report.

    The options are those of `agriseg summarize`. The totals are `count`, `gaps`, `area_m2` and `cover_pct`.
    Bad input raises `InputError`.
    """
    return call(SummarizeJob, locals())
