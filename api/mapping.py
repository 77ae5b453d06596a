"""Calls that make maps."""

from collections.abc import Sequence

from ..core.pipelines.result import MapResult
from ..jobs import SegmentJob, TreesJob, VectorizeJob, WeedsJob
from ..options import File
from .call import Layer, Progress, Rasters, call


def map_trees(
    mosaic: Rasters,
    output: File,
    *,
    area: Layer | None = None,
    model: File | None = None,
    min_area: float = TreesJob.min_area,
    spacing: float | None = None,
    chm: File | None = None,
    dsm: File | None = None,
    dtm: File | None = None,
    classes: File | None = None,
    bands: str | Sequence[str] | None = None,
    sensor: str = TreesJob.sensor,
    crs: str | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    resolution: float | None = None,
    device: str = TreesJob.device,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> MapResult:
    """Write one polygon for each tree in `mosaic` to `output`.

    The options are those of `agriseg trees`. The totals are `count`, `area_m2` and `cover_pct`. Bad input
    raises `InputError`.
    """
    return call(TreesJob, locals())


def map_weeds(
    mosaic: Rasters,
    output: File,
    *,
    area: Layer | None = None,
    model: File | None = None,
    min_area: float = WeedsJob.min_area,
    sensitivity: float = WeedsJob.sensitivity,
    fallow: bool = False,
    no_rows: bool = False,
    crop: File | None = None,
    classes: File | None = None,
    bands: str | Sequence[str] | None = None,
    sensor: str = WeedsJob.sensor,
    crs: str | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    resolution: float | None = None,
    device: str = WeedsJob.device,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> MapResult:
    """Write the weeds in `mosaic` to `output` as polygons.

    The options are those of `agriseg weeds`. The totals are `count`, `area_m2` and `cover_pct`. Bad input
    raises `InputError`.
    """
    return call(WeedsJob, locals())


def segment(
    mosaic: Rasters,
    output: File,
    *,
    model: File,
    area: Layer | None = None,
    probabilities: File | None = None,
    bands: str | Sequence[str] | None = None,
    sensor: str = SegmentJob.sensor,
    crs: str | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    resolution: float | None = None,
    device: str = SegmentJob.device,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> MapResult:
    """Run any `model` over `mosaic`, and write its classes to `output` as a GeoTIFF.

    The options are those of `agriseg segment`. The total is `mapped_m2`. Bad input raises `InputError`.
    """
    return call(SegmentJob, locals())


def vectorize(
    classes: File,
    output: File,
    *,
    area: Layer | None = None,
    min_area: float = VectorizeJob.min_area,
    values: str | None = None,
    split: bool = False,
    crs: str | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> MapResult:
    """Write the patches of the raster `classes` to `output` as measured polygons.

    The options are those of `agriseg vectorize`. The totals are `count`, `area_m2` and `cover_pct`. Bad input
    raises `InputError`.
    """
    return call(VectorizeJob, locals())
