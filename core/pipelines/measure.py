"""The measure job: any tree polygons and a mosaic in, the same polygons with fresh measures out."""

from dataclasses import replace

import numpy as np
import shapely
from geopandas import GeoDataFrame

from ...errors import InputError
from ...jobs import MeasureJob
from ..inference.workers import Progress, report_stage
from ..io.raster.grid import Grid
from ..io.vector.area import Area
from ..io.vector.checks import require_meeting
from ..io.vector.footprint import note_ground
from ..io.vector.layer import crs_of, fields_of, make_layer, notes_of, reproject, source_of, to_pixels
from ..io.vector.notes import Notes
from ..io.vector.reader import read_layer
from ..io.vector.shapes import repair
from ..io.vector.writer import write_layer
from ..trees.inventory.tree_layer import clear_stale, find_edited, identify_trees, is_standing
from ..trees.measures import Imagery, measure_crowns
from ..trees.zonal import tally_under
from .mosaics import open_heights, open_mosaic
from .result import Result
from .start import start_job

USUAL_PIXEL_CM = 10  # As trees are mapped.
FEWEST_PIXELS_ACROSS = 20  # Of a typical crown. Small ones get finer pixels, if the mosaic has them.


def run(job: MeasureJob, progress: Progress | None = None) -> Result:
    report = report_stage(progress, 0, 1)
    with start_job(job) as staging:
        trees = read_layer(job.input)
        mosaic = open_mosaic(job)
        grid = _choose_grid(trees, mosaic.grid)
        crowns = to_pixels(trees, grid)
        require_meeting(trees, crowns, np.array([shapely.box(*grid.window)]), "the mosaic")
        if shapely.is_empty(crowns).any():
            raise InputError(f"Some shapes in {job.input} do not fit its CRS; correct the CRS, or delete them.")

        imagery = Imagery(grid, mosaic, open_heights(job, grid))
        tallies = tally_under(crowns, imagery, report_stage(progress, 0, 0.95))
        measures = measure_crowns(crowns, tallies, grid)
        edited = find_edited(trees, measures["area_m2"].to_numpy())
        fields = clear_stale(fields_of(trees, without=("tree_id", *measures)), edited).join(measures)
        fields.insert(0, "tree_id", identify_trees(trees))

        area = Area.read(job.area, grid)
        inside = area.holds(shapely.centroid(crowns))
        measured = make_layer(repair(reproject(trees, grid.crs)), fields, grid.crs)
        write_layer(staging.paths["output"], measured[inside], notes=_cut_notes(trees, area, grid))
        counted = measured[inside & is_standing(trees)]
        report(1)
        return Result(staging.final_paths, {"count": len(counted), "area_m2": float(counted["area_m2"].sum())})


def _choose_grid(trees: GeoDataFrame, mosaic: Grid) -> Grid:
    if trees.empty:
        return mosaic.fit_resolution(USUAL_PIXEL_CM, np.inf)
    width_cm = np.sqrt(np.median(shapely.area(to_pixels(trees, mosaic)))) * mosaic.pixel_cm
    return mosaic.fit_resolution(min(USUAL_PIXEL_CM, width_cm / FEWEST_PIXELS_ACROSS), np.inf)


def _cut_notes(trees: GeoDataFrame, area: Area, grid: Grid) -> Notes:
    """The layer's notes in the mosaic's CRS, with the mapped ground cut to the area of interest."""
    notes = notes_of(trees)
    if not notes.mapped:
        return notes
    ground = make_layer(np.array([notes.mapped]), crs=crs_of(trees), source=source_of(trees))
    cut = note_ground(to_pixels(ground, grid), area, grid)
    return replace(notes, mapped=cut.mapped, bounded=notes.bounded or cut.bounded)
