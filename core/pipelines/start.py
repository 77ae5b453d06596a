"""What every job runs inside: checked outputs, a bounded cache, and no needless warnings."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import rasterio
from rasterio.errors import NotGeoreferencedWarning

from ...jobs import Job
from ...options import INPUTS, OUTPUTS, options
from ..inference.workers import CORES
from ..io.inputs import InputFiles
from ..io.staging import OutputRequest, Staging, stage_outputs

CACHE_BYTES = 48 * 2**20 * CORES  # By default GDAL keeps decoded blocks until they fill 5 % of the memory.


@contextmanager
def start_job(job: Job) -> Iterator[Staging]:
    """Give the places to write a job's outputs. They are moved to their own only if the body succeeds."""
    requests = {
        name: OutputRequest(getattr(job, name), OUTPUTS[option.kind])
        for name, option in options(job).items()
        if option.kind in OUTPUTS and getattr(job, name)
    }
    with warnings.catch_warnings(), rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
        # A picture with no georeferencing gets a message of our own, or rightly gives results with none.
        warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
        warnings.filterwarnings("ignore", "'crs' was not provided")
        inputs = InputFiles(
            job.files(*INPUTS),
            mosaics=job.files("rasters", "raster"),
            read_late=job.files("rasters", "raster", "layer", "labels"),
        )
        with stage_outputs(requests, inputs, job.overwrite) as staging:
            yield staging
