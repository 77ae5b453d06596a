"""What a weed map is worth to a sprayer: its prescription, against the one that the labels would give.

The field is the labelled ground. Each side's weeds are taken as `spray` would get them, and not from the scored
pixels, since resampling would change which of them are specks. Only one side's weeds are in memory at a time.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import shapely
from geopandas import GeoDataFrame

from ...core.inference.workers import Progress, map_in_threads
from ...core.io import legend
from ...core.io.raster.grid import Grid, apply_affine
from ...core.io.raster.window import Window
from ...core.io.vector.area import Area
from ...core.io.vector.footprint import note_ground, trace_valid
from ...core.io.vector.layer import make_layer, shapes_of
from ...core.polygonize.class_raster import BLOCK_SIDE
from ...core.polygonize.overlay import clip, covered_area
from ...core.polygonize.patches import measure_patches, trace_raster
from ...core.prescriptions.field import Field, align_frame
from ...core.prescriptions.prescription import Prescription, Settings
from ...core.prescriptions.weed_layer import find_unseen_ground
from ..labels import PlacedLabels
from ..labels.raster import PlacedRaster
from .alignment import Alignment

SOURCE = "The labelled ground"  # For messages.


def can_spray(alignment: Alignment) -> bool:
    """Whether weeds are scored, on ground whose size is known."""
    return legend.WEED in alignment.classes and alignment.grid.crs is not None


def score_spraying(alignment: Alignment, settings: Settings, report: Progress) -> dict[str, float]:
    """Shares from 0 to 1. With no labelled weed, there is no share of it."""
    boundary = _trace_ground(alignment.labelled, alignment.grid, alignment.window, alignment.area)
    if boundary.empty:
        return {}
    field = Field.place(boundary, align_frame(boundary, None, None))
    unseen = find_unseen_ground(field.allowed, _find_seen_ground(alignment, field))
    report(0.2)

    of_map = Prescription.make(_find_weeds(alignment, alignment.mapped, field), unseen, field, settings)
    report(0.6)
    weeds = _find_weeds(alignment, alignment.labelled, field)
    of_labels = Prescription.make(weeds, shapely.Polygon(), field, settings)
    weed_m2 = covered_area(of_map.shapes, weeds)

    totals = {"weed_sprayed": float(weed_m2[of_map.sprayed].sum() / weed_m2.sum())} if weed_m2.any() else {}
    return totals | {
        "saving": field.saved_share(of_map.sprayed_m2),
        "label_saving": field.saved_share(of_labels.sprayed_m2),
    }


def _trace_ground(side: PlacedLabels, grid: Grid, window: Window, area: Area) -> GeoDataFrame:
    """Where a side has data, within a window of its grid and an area. The layer has one shape, or none."""

    def trace(block: Window) -> shapely.Geometry:
        return trace_valid(side.read(block) != legend.UNLABELLED, block)

    outlines = map_in_threads(trace, window.split(BLOCK_SIDE, BLOCK_SIDE))
    ground = note_ground(outlines, area, grid).mapped
    return make_layer(np.array([ground] if ground else [], object), crs=grid.crs, source=SOURCE)


def _find_own_window(alignment: Alignment, side: PlacedRaster) -> Window:
    """The scored ground, in a raster's own pixels."""
    return side.raster.grid.window_covering(alignment.grid.crop(alignment.window))


def _find_seen_ground(alignment: Alignment, field: Field) -> shapely.Geometry | None:
    """Where the map's weeds were looked for, in metres. None if that is not known."""
    side = alignment.mapped
    if isinstance(side, PlacedRaster):
        grid = side.raster.grid
        ground = _trace_ground(replace(side, grid=grid), grid, _find_own_window(alignment, side), Area())
        return shapely.union_all(field.frame.to_metres(ground))
    assert alignment.map_layer is not None
    return field.frame.mapped_ground(alignment.map_layer)


def _find_weeds(alignment: Alignment, side: PlacedLabels, field: Field) -> np.ndarray:
    """A side's weeds on the labelled ground, in metres."""
    is_weed = alignment.scored_as == alignment.classes.index(legend.WEED)  # By class number.
    if isinstance(side, PlacedRaster):
        grid = side.raster.grid
        values = tuple(value for value, number in side.numbers.items() if is_weed[number])
        raster = replace(side.raster, wanted=values)
        blocks = _find_own_window(alignment, side).split(BLOCK_SIDE, BLOCK_SIDE)
        traced = map_in_threads(partial(trace_raster, raster, Area()), blocks)
        batches = (shapes_of(patches) for patches in measure_patches(traced, grid, 0))
        return np.concatenate([_place_in_field(shapes, grid, field) for shapes in batches])
    return _place_in_field(side.shapes[is_weed[side.numbers]], alignment.grid, field)


def _place_in_field(shapes: np.ndarray, grid: Grid, field: Field) -> np.ndarray:
    """From the pixels of a grid to metres. What lies outside the field is cut off."""
    in_crs = apply_affine(shapes[~shapely.is_empty(shapes)], grid.transform)
    inside = clip(field.frame.to_metres(make_layer(in_crs, crs=grid.crs, source=SOURCE)), field.allowed)
    return inside[~shapely.is_empty(inside)]
