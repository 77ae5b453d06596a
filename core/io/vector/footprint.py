"""The ground that was mapped, as polygons: traced in each block, then joined."""

from collections.abc import Iterable

import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes, sieve

from ..raster.grid import Grid, apply_affine
from ..raster.window import Window
from .area import Area
from .notes import Notes

SPECK_PIXELS = 256  # Smaller holes and islands are noise in the mask.
MOST_VERTICES = 20_000


def trace_valid(valid: np.ndarray, window: Window) -> shapely.Geometry:
    """The valid pixels of a window, in the pixels of its grid."""
    if valid.all():
        return shapely.box(*window)
    if not valid.any():
        return shapely.MultiPolygon()
    mask = valid.view(np.uint8)
    if mask.size > SPECK_PIXELS:
        mask = sieve(mask, SPECK_PIXELS)
    parts = shapes(mask, mask.view(bool), transform=Affine.translation(window.left, window.top))
    return shapely.MultiPolygon([shapely.geometry.shape(part) for part, _ in parts])


def note_ground(outlines: Iterable[shapely.Geometry], area: Area, grid: Grid) -> Notes:
    """The blocks' outlines as one, within the area of interest and in the grid's CRS."""
    traced, tolerance = shapely.union_all(shapely.make_valid(list(outlines))), 1.0
    # One pixel's tolerance turns stairs into straight edges.
    while shapely.get_num_coordinates(ground := traced.simplify(tolerance)) > MOST_VERTICES:
        tolerance *= 2
        parts = shapely.get_parts(ground.buffer(tolerance, quad_segs=1).buffer(-tolerance, quad_segs=1))
        traced = shapely.MultiPolygon(list(parts[shapely.area(parts) > tolerance**2]))
    if area.shape:
        ground = (ground & area.shape).buffer(0)
    return Notes(apply_affine(ground, grid.transform), bounded=bool(area.shape))
