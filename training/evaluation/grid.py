"""A grid on which to compare two vector layers, where no raster gives one."""

import math

import numpy as np
import shapely
from affine import Affine

from ...core.io.raster.grid import Grid
from ...core.io.vector.layer import crs_of, reproject
from ...core.io.vector.reader import read_layer
from ...core.io.vector.shapes import bounding_box
from ...errors import InputError, Mention
from ...options import File
from ..labels.raster import UNIT_PIXEL_CM
from ..labels.vector import VectorLabels

PIXELS_ACROSS = 60  # To a typical labelled polygon.
MAX_PIXELS = 4e8  # Over a larger extent, the pixels are coarser.
# The labels seem to cover only part of the map if more mapped polygons lie beyond them than both of these allow.
MAX_BEYOND = 20
MAX_BEYOND_PER_INSIDE = 2


def make_fine_grid(mapped: VectorLabels, labelled: VectorLabels, area: File | None) -> Grid:
    """Square pixels over the labels and the area; or, with no area, over the labels and the map."""
    crs = crs_of(mapped.layer) or crs_of(labelled.layer)
    map_shapes = reproject(mapped.layer, crs)
    label_shapes = reproject(labelled.layer, crs)

    label_extent = bounding_box(label_shapes) if shapely.area(label_shapes).any() else shapely.Polygon()
    if len(map_shapes):
        around_map = bounding_box(map_shapes).buffer(label_extent.length)
        if not label_extent.intersects(around_map):
            raise InputError(f"{labelled.source} lies nowhere near {mapped.source}; check its place and its CRS.")
    if not area:
        _require_cover(label_extent, map_shapes, mapped.source)

    other_shapes = reproject(read_layer(area), crs) if area else map_shapes
    west, south, east, north = shapely.total_bounds([*label_shapes, *other_shapes])
    width, height = east - west, north - south
    typical_size = math.sqrt(np.median(shapely.area(label_shapes)))
    pixel = max(typical_size / PIXELS_ACROSS, math.sqrt(width * height / MAX_PIXELS))
    transform = Affine(pixel, 0, west, 0, -pixel, north)
    size = math.ceil(width / pixel), math.ceil(height / pixel)
    return Grid.from_transform(mapped.source, transform, size, crs, None if crs else UNIT_PIXEL_CM)


def _require_cover(label_extent: shapely.Polygon, map_shapes: np.ndarray, map_source: str) -> None:
    """Otherwise all that is mapped beyond the labels would count as false."""
    inside = int(np.count_nonzero(shapely.intersects(label_extent, map_shapes)))
    beyond = len(map_shapes) - inside
    if beyond > max(MAX_BEYOND, MAX_BEYOND_PER_INSIDE * inside):
        raise InputError(
            t"{beyond} of the {len(map_shapes)} polygons in {map_source} lie beyond the labels; give the fully "
            t"labelled ground with {Mention('area')}, or {Mention('mosaic')} if all of that is labelled."
        )
