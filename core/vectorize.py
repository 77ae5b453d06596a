"""The vectorize job: any class raster in, measured polygons out."""

from functools import partial

import numpy as np
import shapely
from rasterio.enums import ColorInterp

from ..errors import InputError
from ..jobs import VectorizeJob
from .blocks import Window
from .mosaic.area import Area
from .mosaic.files import no_data, opened
from .mosaic.footprint import note_ground, trace_valid
from .mosaic.grid import Grid
from .objects.classes import ClassRaster
from .objects.crowns import Crowns
from .objects.measures import Layers
from .objects.patches import patches, raster_block
from .outputs.layers import Features, write_layer
from .outputs.staging import staged
from .prediction.stitch import NO_DATA
from .result import Result
from .workers import Progress, bounded_cache, each, share


def run(job: VectorizeJob, progress: Progress | None = None) -> Result:
    with bounded_cache(), staged(job) as staging:
        raster, declared, names = _open(job)
        area = Area.read(job.area, raster.grid)
        counts, outlines = zip(
            *each(partial(_survey, raster, area), raster.blocks(), share(progress, 0, 0.1)), strict=True
        )
        valid, classed, blank = np.sum(counts, 0)
        if blank and not (classed or declared or raster.wanted):
            raise InputError(
                f"{job.input} holds only 0 and 255, which may be a mask or no data; "
                "give --values 255 for a mask, or --nodata 255."
            )
        if job.split:
            found = Crowns(raster, Layers(raster.grid)).everywhere(area, job.min_area, share(progress, 0.1, 1))
        else:
            blocks = each(partial(raster_block, raster, area), raster.blocks(), share(progress, 0.1, 1))
            found = (_named(batch, names) for batch in patches(blocks, raster.grid, job.min_area))
        id_field, notes = "tree_id" if job.split else "patch_id", partial(note_ground, outlines, area, raster.grid)
        totals = write_layer(staging.paths["output"], raster.grid, id_field, found, notes)
        return Result(staging.finals, float(valid * raster.grid.pixel_area), *totals)


def _open(job: VectorizeJob) -> tuple[ClassRaster, bool, list[str]]:
    """The raster; whether the file or the user says what no data is; and its classes' names, if it has any."""
    try:
        wanted = tuple(int(value) for value in job.values.split(",")) if job.values else None
    except ValueError as error:
        raise InputError(f"--values is {job.values!r}; give whole numbers, such as 1,2.") from error
    with opened(str(job.input)) as dataset:
        if any(tag != ColorInterp.alpha for tag in dataset.colorinterp[1:]):
            raise InputError(f"{job.input} has {dataset.count} bands; give a class raster, as segment writes.")
        grid = Grid.of(dataset, job.crs, job.pixel_size)
        declared = no_data(dataset, job.nodata)
        assumed = (NO_DATA,) if dataset.dtypes[0] == "uint8" and NO_DATA not in (wanted or ()) else ()
        names = tag.split(",") if (tag := dataset.tags().get("CLASSES")) else []
    return ClassRaster(str(job.input), grid, wanted, nodata=declared or assumed), bool(declared), names


def _survey(raster: ClassRaster, area: Area, window: Window) -> tuple[list[int], shapely.Geometry]:
    """Counts of valid pixels in the area, and of classed and empty ones anywhere; and the valid ground."""
    classes, valid, _ = raster.read(window)
    counts = [int(np.count_nonzero(pixels)) for pixels in (valid & area.mask(window), classes, ~valid)]
    # QGIS's Rasterize marks 0 as no data, but it is the background all the same.
    return counts, trace_valid(valid | (0 in raster.nodata), window)


def _named(batch: Features, names: list[str]) -> Features:
    if names:
        by_number = dict(enumerate(names))
        batch.fields["class_name"] = np.array([by_number.get(n) for n in batch.fields["class"].tolist()], object)
    return batch
