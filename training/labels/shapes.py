"""Labels that are polygons or boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from ...core import legend
from ...core.blocks import Window
from ...core.inventory.trees import discs
from ...core.mosaic.grid import Grid
from ...core.mosaic.polygons import Polygons
from ...errors import InputError

UPRIGHT = 0.97  # The share of its bounds that a box fills.


@dataclass(frozen=True)
class ShapeLabels:
    polygons: Polygons
    names: np.ndarray  # Each polygon's value.
    dotted: bool = False  # Whether the polygons are discs that stand in for trees given as points.
    classes = None  # Unlike our rasters, layers carry no legend.

    @classmethod
    def of(cls, polygons: Polygons, class_field: str | None) -> ShapeLabels:
        if polygons.are_points:
            return replace(cls.of(replace(polygons, shapes=discs(polygons.shapes)), class_field), dotted=True)
        if not (field := legend.class_field(polygons.fields, polygons.path, class_field)):
            return cls(polygons, np.full(len(polygons.shapes), legend.UNNAMED, object))
        names = legend.class_names(polygons.fields, field, polygons.path)
        blank = names == legend.UNNAMED
        if blank.any() and (class_field or not blank.all()):
            raise InputError(
                f"{blank.sum()} polygons in {polygons.path} have no {field}; fill it in or delete them."
            )
        return cls(polygons, names)

    @property
    def path(self) -> str:
        return self.polygons.path

    @property
    def values(self) -> set[str]:
        return set(self.names)

    @property
    def of_weeds(self) -> bool:
        """Whether this is a layer that the weeds job wrote."""
        return "patch_id" in self.polygons.fields and "class" not in self.polygons.fields

    def as_trees(self) -> ShapeLabels:
        """Whatever a tree is labelled as, "olive" or "pear", it is canopy."""
        kept = [name in ("background", "unlabelled", *legend.WEEDS) for name in self.names]
        return replace(self, names=np.where(kept, self.names, "canopy").astype(object))

    def on(self, grid: Grid, classes: Sequence[str]) -> PlacedShapes:
        table = {value: legend.number(value, classes, self.path) for value in self.values}
        numbers, shapes = np.array([table[name] for name in self.names], np.uint8), self.polygons.on(grid)
        boxes = (_upright(shapes) | _upright(self.polygons.shapes)) & (numbers > 0) & (numbers < len(classes))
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
