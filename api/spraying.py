"""Calls that turn weed polygons into decisions."""

from ..core.pipelines.result import Result
from ..jobs import CoverJob, SprayJob
from ..options import File
from .call import Layer, Progress, call


def cover(
    weeds: Layer,
    output: File,
    *,
    field: Layer | None = None,
    cell: float = CoverJob.cell,
    plots: Layer | None = None,
    direction: float | None = None,
    weed_classes: str | None = None,
    mapped: Layer | None = None,
    crs: str | None = None,
    pixel_size: float | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Measure the cover of `weeds` in each grid cell or plot.

    The options are those of `agriseg cover`. The totals are `count`, `area_m2`, `cover_pct` and `unseen_ha`.
    Bad input raises `InputError`.
    """
    return call(CoverJob, locals())


def spray(
    weeds: Layer,
    output: File,
    *,
    field: Layer,
    rate: float,
    buffer: float = SprayJob.buffer,
    cell: float = SprayJob.cell,
    min_weed: float = SprayJob.min_weed,
    direction: float | None = None,
    exclude: Layer | None = None,
    min_patch: float = SprayJob.min_patch,
    max_polygons: int = SprayJob.max_polygons,
    terminal: str = SprayJob.terminal,
    folder: File | None = None,
    weed_classes: str | None = None,
    mapped: Layer | None = None,
    crs: str | None = None,
    pixel_size: float | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Write a spot-spray prescription for `field`, with `rate` litres a hectare on the `weeds`.

    The options are those of `agriseg spray`. The totals are `field_ha`, `sprayed_ha`, `litres`, `saved_l`,
    `saving_pct`, `left_m2`, `left_pct`, `unseen_ha` and `count`. Bad input raises `InputError`.
    """
    return call(SprayJob, locals())
