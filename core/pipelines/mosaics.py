"""The steps that jobs on mosaics share. Each turns a job's options into plain values for the code below."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

from ...jobs import BandsJob, MeasureJob, MosaicJob, TreesJob
from ..inference.plan import Plan
from ..inference.run import Prediction, start_prediction
from ..inference.stitch import BlockScores
from ..inference.workers import Progress
from ..io.inputs import stamp_raster
from ..io.raster.grid import Grid
from ..io.raster.heights import Heights
from ..io.raster.mosaic import Mosaic
from ..io.staging import Staging
from ..models.runtimes.runtime import RunningModel


def open_mosaic(job: BandsJob) -> Mosaic:
    return Mosaic.open(
        job.files("rasters"),
        band_roles=job.bands,
        sensor=job.sensor,
        crs=job.crs,
        pixel_cm=job.pixel_size,
        nodata=job.nodata,
    )


def open_heights(job: TreesJob | MeasureJob, grid: Grid) -> Heights | None:
    return Heights.open(grid, job.chm, job.dsm, job.dtm, job.pixel_size)


def predict_mosaic(
    job: MosaicJob,
    plan: Plan,
    network: RunningModel,
    staging: Staging,
    progress: Progress,
    *,
    correct: Callable[[BlockScores], BlockScores] | None = None,
    exact: bool = False,
) -> AbstractContextManager[Prediction]:
    """Start or resume the job's prediction, on its cluster if it names one."""
    return start_prediction(
        plan,
        network,
        staging.blocks_folder,
        progress,
        fingerprint=_take_fingerprint(job),
        correct=correct,
        exact=exact,
        scheduler=job.scheduler,
    )


def _take_fingerprint(job: MosaicJob) -> str:
    """The options and the state of the rasters. An interrupted run is resumed only if these are the same."""
    # QGIS exports the area of interest under a new name every time, so its shape counts instead.
    settings = replace(job, area=None, overwrite=False, scheduler=None)
    rasters = [stamp_raster(path) for path in job.files("rasters", "raster")]
    return repr((settings, rasters))
