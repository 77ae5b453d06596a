"""Labels that are polygons or boxes."""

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

UPRIGHT = 0.97  # The share of its bounds that a box fills.


@dataclass(frozen=True)
class ShapeLabels:
    polygons: GeoDataFrame
    names: np.ndarray  # Each polygon's value.
    dotted: bool = False  # Whether the polygons are discs that stand in for trees given as points.
    classes = None  # Unlike our rasters, layers carry no legend.

    @classmethod
    def of(cls, polygons: GeoDataFrame, class_field: str | None) -> ShapeLabels:
        if holds_points(polygons):
            return replace(
                cls.of(polygons.set_geometry(draw_discs(shapes_of(polygons)), crs=polygons.crs), class_field),
                dotted=True,
            )
        if not (field := legend.find_class_field(fields_of(polygons), source_of(polygons), class_field)):
            return cls(polygons, np.full(len(polygons), legend.UNNAMED, object))
        names = legend.read_class_names(fields_of(polygons), field, source_of(polygons))
        blank = names == legend.UNNAMED
        if blank.any() and (class_field or not blank.all()):
            raise InputError(
                f"{blank.sum()} polygons in {source_of(polygons)} have no {field}; fill it in or delete them."
            )
        return cls(polygons, names)

    @property
    def path(self) -> str:
        return source_of(self.polygons)

    @property
    def values(self) -> set[str]:
        return set(self.names)

    @property
    def of_weeds(self) -> bool:
        """Whether this is a layer that the weeds job wrote."""
        return "patch_id" in self.polygons and "class" not in self.polygons

    def as_trees(self) -> ShapeLabels:
        """Whatever a tree is labelled as, "olive" or "pear", it is canopy."""
        kept = [name in ("background", "unlabelled", *legend.WEEDS) for name in self.names]
        return replace(self, names=np.where(kept, self.names, "canopy").astype(object))

    def on(self, grid: Grid, classes: Sequence[str]) -> PlacedShapes:
        table = {value: legend.look_up_class(value, classes, self.path) for value in self.values}
        numbers, shapes = np.array([table[name] for name in self.names], np.uint8), to_pixels(self.polygons, grid)
        boxes = (_upright(shapes) | _upright(shapes_of(self.polygons))) & (numbers > 0) & (numbers < len(classes))
        for number in np.unique(numbers[boxes]):
            # A weed of a few pixels is a rectangle by chance.
            if classes[number] != "canopy" and boxes[numbers == number].mean() < 0.9:
                boxes[numbers == number] = False
        return PlacedShapes(shapes, numbers, boxes, self.dotted)


@dataclass(frozen=True)
class PlacedShapes:
    shapes: np.ndarray  # In pixels.
    numbers: np.ndarray
    boxes: np.ndarray
    dotted: bool = False

    def only(self, kept: np.ndarray) -> PlacedShapes:
        return PlacedShapes(self.shapes[kept], self.numbers[kept], self.boxes[kept], self.dotted)

    def rounded(self, window: Window, size: float) -> PlacedShapes:
        """Those in a window, with each box as an ellipse of this share of its size."""
        near = self.only(self.tree.query(shapely.box(*window)))
        corners = shapely.bounds(near.shapes[near.boxes]).reshape(-1, 2, 1, 2)
        circle = shapely.get_coordinates(shapely.Point(0, 0).buffer(size / 2))
        near.shapes[near.boxes] = shapely.polygons(corners.mean(1) + circle * np.ptp(corners, axis=1))
        return near

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)

    def objects(self, window: Window) -> np.ndarray:
        """The polygon at each pixel, counted from 1. Where they overlap, the smaller is on top."""
        near = self.tree.query(shapely.box(*window))
        near = near[np.argsort(-shapely.area(self.shapes[near]), kind="stable")]
        drawn = zip(self.shapes[near], near + 1, strict=True)
        return rasterize(drawn, window.shape, transform=Affine.translation(*window[:2]), dtype=np.int32)

    def read(self, window: Window) -> np.ndarray:
        return np.insert(self.numbers, 0, 0)[self.objects(window)]


def _upright(shapes: np.ndarray) -> np.ndarray:
    return shapely.area(shapes) > UPRIGHT * shapely.area(shapely.envelope(shapes))
