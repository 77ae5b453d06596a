"""The vectorize job: any class raster in, measured polygons out."""

from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from geopandas import GeoDataFrame
from rasterio.enums import ColorInterp

from ...errors import InputError, Mention
from ...jobs import VectorizeJob
from ..inference.stitch import NO_DATA
from ..inference.workers import Progress, map_in_threads, report_stage
from ..io.legend import unpack_tags
from ..io.raster.files import nodata_values, open_raster
from ..io.raster.grid import Grid
from ..io.raster.window import Window
from ..io.vector.area import Area
from ..io.vector.footprint import note_ground, trace_valid
from ..io.vector.writer import stream_layer
from ..polygonize.class_raster import ClassRaster
from ..polygonize.patches import measure_patches, trace_raster
from ..trees.crowns import CrownFinder
from ..trees.measures import Imagery
from .result import MapResult
from .start import start_job


class _Census(NamedTuple):
    """What one block holds."""

    mapped_pixels: int  # Valid, and in the area of interest.
    has_classes: bool
    has_nodata: bool
    outline: shapely.Geometry  # Of the valid ground.


def run(job: VectorizeJob, progress: Progress | None = None) -> MapResult:
    with start_job(job) as staging:
        raster, nodata_is_stated, class_names = _open_raster(job)
        grid = raster.grid
        area = Area.read(job.area, grid)
        census = list(
            map_in_threads(partial(_take_census, raster, area), raster.blocks(), report_stage(progress, 0, 0.1))
        )
        may_be_mask = any(block.has_nodata for block in census) and not any(block.has_classes for block in census)
        if may_be_mask and not (nodata_is_stated or raster.wanted):
            raise InputError(
                t"{job.input} holds only 0 and 255, which may be a mask or no data; "
                t"give {Mention('values')} 255 for a mask, or {Mention('nodata')} 255."
            )

        tracing = report_stage(progress, 0.1, 1)
        if job.split:
            id_field = "tree_id"
            batches = CrownFinder(raster, Imagery(grid)).find_all(area, job.min_area, tracing)
        else:
            id_field = "patch_id"
            blocks = map_in_threads(partial(trace_raster, raster, area), raster.blocks(), tracing)
            batches = (_name_classes(batch, class_names) for batch in measure_patches(blocks, grid, job.min_area))
        notes = partial(note_ground, [block.outline for block in census], area, grid)
        count, area_m2 = stream_layer(staging.paths["output"], grid, id_field, batches, notes)
        mapped_m2 = sum(block.mapped_pixels for block in census) * grid.pixel_area
        return MapResult(staging.final_paths, mapped_m2, count, area_m2)


def _open_raster(job: VectorizeJob) -> tuple[ClassRaster, bool, tuple[str, ...]]:
    """The raster; whether the file or the user says what no data is; and its classes' names, if it has any."""
    try:
        wanted = tuple(int(value) for value in job.values.split(",")) if job.values else None
    except ValueError as error:
        raise InputError(t"{Mention('values')} is {job.values!r}; give whole numbers, such as 1,2.") from error
    with open_raster(str(job.input)) as dataset:
        if any(tag != ColorInterp.alpha for tag in dataset.colorinterp[1:]):
            raise InputError(f"{job.input} has {dataset.count} bands; give a class raster, as segment writes.")
        grid = Grid.from_dataset(dataset, job.crs, job.pixel_size)
        stated = nodata_values(dataset, job.nodata)
        assumed = (NO_DATA,) if dataset.dtypes[0] == "uint8" and NO_DATA not in (wanted or ()) else ()
        class_names = unpack_tags(dataset.tags())
    raster = ClassRaster(str(job.input), grid, wanted, nodata=stated or assumed)
    return raster, bool(stated), class_names


def _take_census(raster: ClassRaster, area: Area, window: Window) -> _Census:
    classes, valid, _ = raster.read(window)
    # QGIS's Rasterize marks 0 as no data, but it is the background all the same.
    outline = trace_valid(valid | (0 in raster.nodata), window)
    return _Census(int(np.count_nonzero(valid & area.mask(window))), bool(classes.any()), not valid.all(), outline)


def _name_classes(patches: GeoDataFrame, names: tuple[str, ...]) -> GeoDataFrame:
    if not names:
        return patches
    return patches.assign(class_name=patches["class"].map(dict(enumerate(names))).astype(str))
