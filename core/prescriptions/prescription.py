"""A field as polygons that are sprayed or not. Shapes are in metres, with x along the driving direction."""

import math
from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine

from ...errors import InputError, Mention
from ..io import limits
from ..io.raster.grid import apply_affine
from ..polygonize.outlines import trace_outlines
from ..polygonize.runs import Runs
from .cells import grow_patches, mark_cells
from .field import Field
from .lanes import simplify_cells, stack_runs
from .weed_size import split_by_size

MARGIN_M = 1e-3  # More than rounding, or the change to degrees, can move an edge.
SLIVER_M2 = 1e-6
NEXT_AIM = 0.97  # Of the last, at most, so that few tries are needed.


@dataclass(frozen=True, kw_only=True)
class Settings:
    min_weed_cm2: float
    buffer_m: float
    cell_m: float
    min_patch_m2: float
    max_polygons: int  # 0 is no limit.


@dataclass(frozen=True)
class Prescription:
    shapes: np.ndarray  # Single parts with no holes, which together are the field.
    sprayed: np.ndarray
    small_weeds: np.ndarray  # They were ignored, so they are sprayed only where others are near.
    added_m2: float  # About this much is sprayed only to keep the polygons few.

    @property
    def sprayed_m2(self) -> float:
        return float(shapely.area(self.shapes[self.sprayed]).sum())

    @classmethod
    def make(cls, weeds: np.ndarray, unseen: shapely.Geometry, field: Field, settings: Settings) -> Prescription:
        """Spray every cell that a weed worth spraying, or `unseen` ground, touches with its buffer."""
        cell_m, max_polygons = settings.cell_m, settings.max_polygons
        large_weeds, small_weeds = split_by_size(weeds, settings.min_weed_cm2)
        targets = np.r_[large_weeds, shapely.get_parts(unseen)]
        allowed = field.allowed
        excluded, _ = split_holes(np.array([field.shape & field.excluded]))
        to_metres, size = _lay_grid(field, cell_m)
        weedy = mark_cells(apply_affine(targets, ~to_metres), (settings.buffer_m + MARGIN_M) / cell_m, size)
        allowed_parts, _ = split_holes(np.array([allowed]))
        allowed_cells = mark_cells(apply_affine(allowed_parts, ~to_metres), 0, size)
        cells = grow_patches(weedy, allowed_cells, settings.min_patch_m2 / cell_m**2)

        # The boundary may cut a polygon in two, so the count is known only afterwards, and the aim may be lowered.
        shapely.prepare(allowed)
        aim = max_polygons - len(excluded)
        while True:
            runs = simplify_cells(cells, aim) if max_polygons else Runs.encode(cells)
            shapes, sprayed = _to_polygons(runs, to_metres, allowed)
            count = len(shapes) + len(excluded)
            if not max_polygons or count <= max_polygons:
                break
            if aim <= 1:
                raise InputError(
                    t"The field and its exclusions alone need {count} polygons; raise {Mention('max_polygons')}."
                )
            aim = min(aim - (count - max_polygons), int(NEXT_AIM * aim))

        added_cells = runs.decode(runs.values)[allowed_cells].sum() - cells.sum()
        is_sprayed = np.r_[sprayed, np.zeros(len(excluded), bool)]
        return cls(np.r_[shapes, excluded], is_sprayed, small_weeds, float(added_cells * cell_m**2))


def _lay_grid(field: Field, cell_m: float) -> tuple[Affine, tuple[int, int]]:
    """The transform from cells to metres, and the count of lanes and of columns."""
    west, south, east, north = field.shape.bounds
    lanes, columns = math.ceil((north - south) / cell_m), math.ceil((east - west) / cell_m)
    if lanes * columns > limits.CELLS:
        raise InputError(
            t"{field.source} spans {lanes * columns:,} cells, and the limit is {limits.CELLS:,}; "
            t"raise {Mention('cell')}, or give one field at a time."
        )
    return Affine(cell_m, 0, west, 0, cell_m, south), (lanes, columns)


def _to_polygons(runs: Runs, to_metres: Affine, allowed: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    """The stacks of runs, cut to the `allowed` ground; and whether each is sprayed."""
    stacks = stack_runs(runs)
    is_sprayed = np.bincount(stacks, runs.values) > 0
    labels = runs.decode(stacks.astype(np.int32) + 1)
    shapes = apply_affine(trace_outlines(labels), to_metres)
    on_edge = ~shapely.contains_properly(allowed, shapes)
    shapes[on_edge] = shapely.intersection(shapes[on_edge], allowed)
    shapes, owners = split_holes(shapes)
    return shapes, is_sprayed[owners]


def split_holes(shapes: np.ndarray, sliver: float = SLIVER_M2) -> tuple[np.ndarray, np.ndarray]:
    """Single polygons with no holes and more area than `sliver`; and the index of the shape that each came from.

    A polygon is cut in two by a level line through its first hole, and the same is done to the halves.
    """
    # Twice, since a collection may hold multipolygons.
    members, member_owners = shapely.get_parts(shapes, return_index=True)
    parts, member = shapely.get_parts(members, return_index=True)
    owners = member_owners[member]
    has_hole = shapely.get_num_interior_rings(parts) > 0
    is_done = (shapely.area(parts) > sliver) & ~has_hole
    if not has_hole.any():
        return parts[is_done], owners[is_done]

    west, south, east, north = shapely.bounds(parts[has_hole]).T
    _, hole_south, _, hole_north = shapely.bounds(shapely.get_interior_ring(parts[has_hole], 0)).T
    middle = (hole_south + hole_north) / 2
    below_and_above = shapely.box(west - 1, [south - 1, middle], east + 1, [middle, north + 1])
    halves = shapely.intersection(parts[has_hole], below_and_above).ravel()
    pieces, half = split_holes(halves, sliver)
    half_owners = np.tile(owners[has_hole], 2)
    return np.r_[parts[is_done], pieces], np.r_[owners[is_done], half_owners[half]]
