"""The spray job: weed polygons and a field in, a prescription out."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame

from ...errors import InputError, Mention, Message
from ...jobs import SprayJob
from ...options import File
from ..inference.workers import Progress, report_stage
from ..io.staging import Staging
from ..io.vector.layer import make_layer, shapes_of
from ..io.vector.reader import read_layer
from ..io.vector.shapes import M2_PER_HA, repair
from ..io.vector.writer import write_layer
from ..polygonize.overlay import clip, covered_area
from ..prescriptions import isoxml, terminals
from ..prescriptions.field import Field, align_frame, read_boundary
from ..prescriptions.prescription import Prescription, Settings, split_holes
from ..prescriptions.rate_grid import RateGrid
from ..prescriptions.weed_layer import find_seen_ground, find_unseen_ground, require_weeds_meet, select_weeds
from .result import Result
from .start import start_job

log = logging.getLogger(__name__)
GRID_TERMINALS = ("isoxml", "dji-agras")


def run(job: SprayJob, progress: Progress | None = None) -> Result:
    report = report_stage(progress, 0, 1)
    if not job.rate:
        raise InputError(t"{Mention('rate')} is 0; give the litres a hectare to spray.")
    with start_job(replace(job, folder=_choose_folder(job))) as staging:
        layer = select_weeds(read_layer(job.input, job.crs, "any"), job.weed_classes)
        boundary = read_boundary(job.field, layer.crs)
        frame = align_frame(boundary, job.direction, job.pixel_size)
        weeds = frame.to_metres(layer)
        seen = find_seen_ground(layer, weeds, frame, job.mapped)
        require_weeds_meet(boundary, frame.to_metres(boundary), layer, weeds, seen)
        field = Field.place(boundary, frame, job.exclude)
        unseen = find_unseen_ground(field.allowed, seen)
        if unseen.area:
            text = "%.3g ha, %.3g %% of the field, was not mapped, and is sprayed."
            log.warning(text, unseen.area / M2_PER_HA, 100 * unseen.area / field.shape.area)
        report(0.3)

        prescription = Prescription.make(weeds, unseen, field, read_settings(job))
        if prescription.added_m2 > 0:
            _warn_of_added_ground(prescription.added_m2 / M2_PER_HA, job.max_polygons)
        report(0.8)
        shapes, owners = split_holes(repair(field.to_degrees(prescription.shapes)), 0)
        rates = make_layer(shapes, {"rate": prescription.sprayed[owners] * float(job.rate)}, terminals.DEGREES)
        write_layer(staging.paths["output"], rates)
        sprayed_m2 = prescription.sprayed_m2
        if job.terminal != "none" and (grid_m2 := _write_terminal(job, staging, field, rates)) is not None:
            sprayed_m2 = grid_m2
        report(1)

        totals = _total_spraying(field, sprayed_m2, job.rate) | _total_left_weeds(prescription, weeds, field)
        unseen_ha = None if seen is None else unseen.area / M2_PER_HA
        return Result(staging.final_paths, {**totals, "unseen_ha": unseen_ha, "count": len(rates)})


def read_settings(job: SprayJob | type[SprayJob]) -> Settings:
    """A job's own settings; or, given the class, the defaults."""
    return Settings(
        min_weed_cm2=job.min_weed,
        buffer_m=job.buffer,
        cell_m=job.cell,
        min_patch_m2=job.min_patch,
        max_polygons=0 if job.terminal in GRID_TERMINALS else job.max_polygons,
    )


def _warn_of_added_ground(added_ha: float, max_polygons: int) -> None:
    log.warning(
        Message(
            t"To stay within {max_polygons} polygons, about {added_ha:.2f} ha more is sprayed. "
            t"Raise {Mention('max_polygons')} if the terminal can load more."
        )
    )


def _choose_folder(job: SprayJob) -> File | None:
    if job.terminal != "none":
        return job.folder or Path(job.output).absolute().with_suffix("")
    if job.folder:
        raise InputError(t"{Mention('folder')} is for a terminal's files; choose one with {Mention('terminal')}.")
    return None


def _write_terminal(job: SprayJob, staging: Staging, field: Field, rates: GeoDataFrame) -> float | None:
    """A grid sprays a little more than the polygons do, so for one this returns the area that it sprays."""
    outline, closed = field.to_degrees(np.array([field.shape]))[0], field.to_degrees(np.array([field.closed]))[0]
    name = terminals.simplify_name(Path(job.output).stem)
    stick = terminals.Stick(staging.paths["folder"], staging.final_paths["folder"], name, outline)
    sprayed_m2 = None
    if job.terminal in GRID_TERMINALS:
        grid = RateGrid.rasterize(shapes_of(rates[rates["rate"] > 0]), outline, closed, job.cell)
        sprayed_m2 = grid.sprayed_share(outline) * field.shape.area
        if job.terminal == "isoxml":
            isoxml.write_task(stick, grid, job.rate, field.shape.area)
        else:
            terminals.write_dji(stick, grid, job.rate)
    else:
        terminals.write_shapefile(stick, terminals.SHAPEFILE_FOLDERS[job.terminal], rates)
    stick.check_room(job.overwrite)
    log.info("The terminal's files go to %s.", staging.final_paths["folder"])
    return sprayed_m2


def _total_spraying(field: Field, sprayed_m2: float, rate: float) -> dict[str, float]:
    """`rate` is in litres a hectare."""
    saved_share = field.saved_share(sprayed_m2)
    return {
        "field_ha": field.shape.area / M2_PER_HA,
        "sprayed_ha": sprayed_m2 / M2_PER_HA,
        "litres": sprayed_m2 / M2_PER_HA * rate,
        "saved_l": saved_share * field.allowed.area / M2_PER_HA * rate,
        "saving_pct": 100 * saved_share,
    }


def _total_left_weeds(prescription: Prescription, weeds: np.ndarray, field: Field) -> dict[str, float]:
    """The small weeds that stay unsprayed, and their share of all the weed on ground that may be sprayed."""
    unsprayed = prescription.shapes[~prescription.sprayed]
    left_m2 = float(covered_area(unsprayed, clip(prescription.small_weeds, field.allowed)).sum())
    if not left_m2:
        return {"left_m2": 0.0, "left_pct": 0.0}
    weed_m2 = float(shapely.area(clip(weeds, field.allowed)).sum())
    return {"left_m2": left_m2, "left_pct": 100 * left_m2 / weed_m2}
