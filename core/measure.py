"""The measure job: any tree polygons and a mosaic in, the same polygons with fresh measures out."""

from dataclasses import replace
from functools import partial

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from ..errors import InputError
from ..jobs import MeasureJob
from .blocks import Window
from .inventory.trees import edited, identities, standing, without_stale
from .mosaic.area import Area
from .mosaic.footprint import note_ground
from .mosaic.grid import Grid
from .mosaic.ground import read_layer, require_meeting
from .mosaic.heights import Heights
from .mosaic.notes import Notes
from .mosaic.polygons import Polygons, repaired
from .mosaic.reader import Mosaic
from .objects.classes import BLOCK
from .objects.measures import Layers, beside_empty, measures
from .objects.overlay import overlapping
from .objects.trace import tally
from .outputs.layers import Features, write_features
from .outputs.staging import staged
from .result import Outcome
from .workers import Progress, bounded_cache, each, share

USUAL_CM, FEWEST_ACROSS = 10, 20  # As trees are mapped; but small shapes get finer pixels, if there are any.
Tallies = dict[str, np.ndarray]


def run(job: MeasureJob, progress: Progress | None = None) -> Outcome:
    with bounded_cache(), staged(job) as staging:
        trees, mosaic = read_layer(job.input), Mosaic.open(job)
        width = np.sqrt(np.median(shapely.area(trees.on(mosaic.grid)))) if len(trees.shapes) else np.inf
        grid = mosaic.grid.working(min(USUAL_CM, width * mosaic.grid.pixel_cm / FEWEST_ACROSS), np.inf)
        shapes = trees.on(grid)
        require_meeting(trees, shapes, np.array([shapely.box(*grid.window)]), "the mosaic")
        if shapely.is_empty(shapes).any():
            raise InputError(f"Some shapes in {job.input} do not fit its CRS; correct the CRS, or delete them.")

        layers = Layers(grid, mosaic, Heights.open(job, grid))
        fresh = measures(shapes, _tallies(shapes, mosaic, layers, share(progress, 0, 0.95)), grid)
        own = without_stale(trees.fields_but("tree_id", *fresh), edited(trees, fresh["area_m2"]))
        fields, area = {"tree_id": identities(trees), **own, **fresh}, Area.read(job.area, grid)
        kept = area.holds(shapely.centroid(shapes))
        measured = Features(repaired(trees.within(grid.crs)), fields)[kept]
        write_features(staging.paths["output"], measured, grid.crs, notes=_notes(trees, area, grid))
        kept &= standing(trees)
        share(progress, 0, 1)(1)
        return Outcome(staging.finals, {"count": int(kept.sum()), "area_m2": float(fresh["area_m2"][kept].sum())})


def _notes(trees: Polygons, area: Area, grid: Grid) -> Notes:
    """The layer's own in the mosaic's CRS, with the mapped ground cut to the area of interest."""
    if not trees.notes.mapped:
        return trees.notes
    mapped = Polygons(trees.path, np.array([trees.notes.mapped]), trees.crs).on(grid)
    cut = note_ground(mapped, area, grid)
    return replace(trees.notes, mapped=cut.mapped, bounded=trees.notes.bounded or cut.bounded)


def _tallies(shapes: np.ndarray, mosaic: Mosaic, layers: Layers, progress: Progress) -> Tallies:
    # Crowns that overlap are drawn in turns, so that each gets all its pixels.
    turns, (first, second) = np.zeros(len(shapes), int), overlapping(shapes)
    while (clashing := second[turns[first] == turns[second]]).size:
        turns[clashing] += 1
    index, whole = shapely.STRtree(shapes), layers.grid.window
    # The first block is always read, to give the fields of an empty layer.
    windows = [w for w in whole.split(BLOCK, BLOCK) if w[:2] == (0, 0) or index.query(shapely.box(*w)).size]
    parts = [
        part for found in each(partial(_block, index, turns, mosaic, layers), windows, progress) for part in found
    ]
    owners = np.concatenate([near for near, _ in parts])
    found = {
        name: tally(name, owners, np.concatenate([t[name] for _, t in parts]), len(shapes)) for name in parts[0][1]
    }
    found["edge"] += ~shapely.contains(shapely.box(*whole), shapes)
    return found


def _block(
    index: shapely.STRtree, turns: np.ndarray, mosaic: Mosaic, layers: Layers, window: Window
) -> list[tuple[np.ndarray, Tallies]]:
    around = index.query(shapely.box(*window))
    planes = {
        "edge": beside_empty(mosaic.read(layers.grid, window.grown(1))[1])[1:-1, 1:-1],
        **layers.read(window),
    }
    parts, corner = [], Affine.translation(*window[:2])
    for near in (around[turns[around] == turn] for turn in np.unique(np.append(turns[around], 0))):
        drawn = zip(index.geometries[near], range(1, len(near) + 1), strict=True)
        numbers = rasterize(drawn, window.shape, transform=corner, dtype=np.int32)
        inside = numbers > 0
        parts.append((near, {n: tally(n, numbers[inside] - 1, p[inside], len(near)) for n, p in planes.items()}))
    return parts
