"""Labels that are polygons, bounding boxes or points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from affine import Affine
from geopandas import GeoDataFrame
from rasterio.features import rasterize

from ...core.io import legend
from ...core.io.raster.grid import Grid
from ...core.io.raster.window import Window
from ...core.io.vector.layer import fields_of, holds_points, shapes_of, source_of, to_pixels
from ...core.trees.inventory.tree_layer import draw_discs
from ...errors import InputError

BOX_FILL = 0.97  # A shape that fills more than this share of its bounds is an upright rectangle.
# A weed of a few pixels is a rectangle by chance. So, trees apart, this share of a class must be rectangles
# before they are taken for bounding boxes.
BOXED_SHARE = 0.9


@dataclass(frozen=True)
class VectorLabels:
    layer: GeoDataFrame
    names: np.ndarray  # Each polygon's normalized class name.
    from_points: bool = False  # Whether the polygons are discs that stand in for trees given as points.
    stated_classes = ()  # Unlike our rasters, layers carry no legend.

    @classmethod
    def from_layer(cls, layer: GeoDataFrame, class_field: str | None) -> VectorLabels:
        from_points = holds_points(layer)
        if from_points:
            layer = layer.set_geometry(draw_discs(shapes_of(layer)), crs=layer.crs)
        return cls(layer, _read_names(layer, class_field), from_points)

    @property
    def source(self) -> str:
        return source_of(self.layer)

    @property
    def distinct_names(self) -> set[str]:
        return set(self.names)

    @property
    def is_weed_map(self) -> bool:
        """Whether this is a layer that the weeds job wrote."""
        return "patch_id" in self.layer and "class" not in self.layer

    def merge_species(self) -> VectorLabels:
        """Whatever a tree is labelled as, "olive" or "pear", it becomes canopy."""
        not_trees = (legend.BACKGROUND, legend.IGNORED, *legend.WEEDS)
        names = [name if name in not_trees else legend.CANOPY for name in self.names]
        return replace(self, names=np.array(names, object))

    def fill_unnamed(self, name: str) -> VectorLabels:
        """The same labels, with the polygons that have no class as this one."""
        return replace(self, names=np.where(self.names == legend.UNNAMED, name, self.names))

    def place(self, grid: Grid, classes: Sequence[str]) -> PlacedShapes:
        number_of = {name: legend.look_up_class(name, classes, self.source) for name in self.distinct_names}
        numbers = np.array([number_of[name] for name in self.names], np.uint8)
        shapes = to_pixels(self.layer, grid)

        # A box may have been drawn upright on the mosaic, or in the layer's own CRS.
        is_rectangle = _is_upright_rectangle(shapes) | _is_upright_rectangle(shapes_of(self.layer))
        is_box = is_rectangle & (numbers > 0) & (numbers < len(classes))
        for number in np.unique(numbers[is_box]):
            in_class = numbers == number
            if classes[number] != legend.CANOPY and is_box[in_class].mean() < BOXED_SHARE:
                is_box[in_class] = False
        return PlacedShapes(shapes, numbers, is_box, self.from_points)


@dataclass(frozen=True)
class PlacedShapes:
    """Polygons in the pixels of a grid. Each array has one entry for each of them."""

    shapes: np.ndarray
    numbers: np.ndarray  # Of their classes.
    is_box: np.ndarray  # Whether it is a bounding box around an object, and not the object's outline.
    from_points: bool = False

    def select(self, which: np.ndarray) -> PlacedShapes:
        """A copy with the shapes that a mask or a list of indices picks."""
        return PlacedShapes(self.shapes[which], self.numbers[which], self.is_box[which], self.from_points)

    def inscribe_ellipses(self, window: Window, scale: float = 1) -> PlacedShapes:
        """The shapes in a window, with each box replaced by the ellipse inside it, shrunk by `scale`."""
        near = self.select(self._find_near(window))
        corners = shapely.bounds(near.shapes[near.is_box]).reshape(-1, 2, 1, 2)  # Box, corner, vertex, x and y.
        centres = corners.mean(axis=1)
        sizes = np.ptp(corners, axis=1)
        circle = shapely.get_coordinates(shapely.Point(0, 0).buffer(scale / 2))
        near.shapes[near.is_box] = shapely.polygons(centres + circle * sizes)
        return near

    def read_instances(self, window: Window) -> np.ndarray:
        """The shape at each pixel, counted from 1, or 0 where there is none. The smaller of two lies on top."""
        near = self._find_near(window)
        largest_first = near[np.argsort(-shapely.area(self.shapes[near]), kind="stable")]
        numbered = zip(self.shapes[largest_first], largest_first + 1, strict=True)
        transform = Affine.translation(window.left, window.top)
        return rasterize(numbered, window.shape, transform=transform, dtype=np.int32)

    def read(self, window: Window) -> np.ndarray:
        """Class numbers. Pixels under no shape are background."""
        class_of_instance = np.insert(self.numbers, 0, 0)
        return class_of_instance[self.read_instances(window)]

    def _find_near(self, window: Window) -> np.ndarray:
        return self._index.query(shapely.box(*window))

    @cached_property
    def _index(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)


def _read_names(layer: GeoDataFrame, class_field: str | None) -> np.ndarray:
    fields, source = fields_of(layer), source_of(layer)
    field = legend.find_class_field(fields, source, class_field)
    if not field:
        return np.full(len(layer), legend.UNNAMED, object)
    names = legend.read_class_names(fields, field, source)
    # A field that is empty throughout is as good as none, unless the user chose it.
    is_blank = names == legend.UNNAMED
    if is_blank.any() and (class_field or not is_blank.all()):
        raise InputError(f"{is_blank.sum()} polygons in {source} have no {field}; fill it in or delete them.")
    return names


def _is_upright_rectangle(shapes: np.ndarray) -> np.ndarray:
    return shapely.area(shapes) > BOX_FILL * shapely.area(shapely.envelope(shapes))
