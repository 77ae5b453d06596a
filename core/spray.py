"""The spray job: weed polygons and a field in, a prescription out."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from ..errors import InputError
from ..jobs import SprayJob
from .mosaic.grid import parsed
from .mosaic.ground import NEARBY_M, Ground, join_field, some_polygons
from .mosaic.polygons import Polygons, repaired
from .objects.overlay import filled
from .outputs.layers import Features, write_features
from .outputs.staging import staged
from .result import Outcome
from .spraying import isoxml, terminals
from .spraying.prescription import Prescription, simple
from .spraying.rates import RateGrid
from .spraying.weeds import read_weeds, require_weeds_meet, seen_ground, unseen_ground
from .workers import Progress, share

log = logging.getLogger(__name__)
LONGEST_EDGE_M = 25  # A straight line in metres is a curve in degrees.


def run(job: SprayJob, progress: Progress | None = None) -> Outcome:
    report, gridded = share(progress, 0, 1), job.terminal in ("isoxml", "dji-agras")
    if not job.rate:
        raise InputError("--rate is 0; give the litres a hectare to spray.")
    if job.folder and job.terminal == "none":
        raise InputError("--folder is for a terminal's files; choose one with --terminal.")
    folder = None if job.terminal == "none" else job.folder or Path(job.output).absolute().with_suffix("")
    with staged(replace(job, folder=folder)) as staging:
        layer, boundary = read_weeds(job), some_polygons(job.field, "parts")
        boundary = replace(boundary, crs=boundary.crs or layer.crs)
        if not (system := parsed(boundary.crs)) or not system.geodetic_crs:
            raise InputError(
                f"{job.field} has no CRS that places it on Earth, which a sprayer needs; give it one."
            )
        ground = Ground.of(boundary, job)
        heading = _heading(shapely.union_all(ground.metres(boundary))) if job.direction is None else job.direction
        ground = ground.turned(heading - 90)
        weeds, parts = ground.metres(layer), ground.metres(boundary)
        seen = seen_ground(job, ground, layer, weeds)
        require_weeds_meet(boundary, parts, layer, weeds, seen)
        excluded = _exclusions(job, ground, parts)
        field = join_field(parts, boundary.path, "give it as --exclude, or cut it out as a hole", excluded)
        if (unseen := unseen_ground(field - excluded, seen)).area:
            share_pct = 100 * unseen.area / field.area
            log.warning(
                "%.3g ha, %.3g %% of the field, was not mapped, and is sprayed.", unseen.area / 1e4, share_pct
            )
        report(0.3)
        targets = np.r_[weeds, shapely.get_parts(unseen)]
        prescription = Prescription.of(targets, field, excluded, job, 0 if gridded else job.max_polygons)
        report(0.8)

        def in_degrees(shapes: np.ndarray) -> np.ndarray:
            placed = ground.back(shapely.segmentize(shapes, LONGEST_EDGE_M))
            return Polygons(str(job.field), placed, ground.crs).within(terminals.DEGREES, straight=True)

        shapes, owners = simple(repaired(in_degrees(prescription.shapes)), 0)
        features = Features(shapes, {"rate": prescription.sprayed[owners] * float(job.rate)})
        write_features(staging.paths["output"], features, terminals.DEGREES)
        sprayed = float(shapely.area(prescription.shapes[prescription.sprayed]).sum())
        if folder:
            (outline,) = in_degrees(np.array([field]))
            name = terminals.plain_name(Path(job.output).stem)
            stick = terminals.Stick(staging.paths["folder"], staging.finals["folder"], name, outline)
            if gridded:
                (closed,) = in_degrees(np.array([excluded | (filled(field) - field)]))
                grid = RateGrid.of(shapes[features.fields["rate"] > 0], outline, closed, job.cell)
                sprayed = grid.share(outline) * field.area
                if job.terminal == "isoxml":
                    isoxml.write_task(stick, grid, job.rate, field.area)
                else:
                    terminals.write_dji(stick, grid, job.rate)
            else:
                terminals.write_shapefile(stick, terminals.SHAPEFILE_FOLDERS[job.terminal], features)
            stick.check_room(job.overwrite)
            log.info("The terminal's files go to %s.", staging.finals["folder"])
        report(1)
        # The saving is against spraying all that may be sprayed.
        whole = (field - excluded).area
        saved = max(whole - sprayed, 0)
        totals = {"field_ha": field.area / 1e4, "sprayed_ha": sprayed / 1e4, "litres": sprayed / 1e4 * job.rate}
        totals |= {"saved_l": saved / 1e4 * job.rate, "saving_pct": 100 * saved / whole if whole else 0.0}
        return Outcome(
            staging.finals,
            {**totals, "unseen_ha": None if seen is None else unseen.area / 1e4, "count": len(shapes)},
        )


def _exclusions(job: SprayJob, ground: Ground, field: np.ndarray) -> shapely.Geometry:
    if not job.exclude:
        return shapely.Polygon()
    zones = Polygons.read(job.exclude, wanted="parts")
    if zones.skipped:
        raise InputError(
            f"{zones.skipped} features of {job.exclude} are points or open lines, which keep no ground free; "
            "buffer them by the distance to keep, or delete them."
        )
    return shapely.union_all([shapely.Polygon(), *ground.beside(zones, field, job.field, NEARBY_M)])


def _heading(field: shapely.Geometry) -> float:
    """Along the longer side of the smallest rectangle around the field, clockwise from north."""
    sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(field))[:3], axis=0)
    return float(np.degrees(np.arctan2(*max(sides, key=np.linalg.norm))))
