"""Labels that are polygons or boxes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from ...core.blocks import Window
from ...core.mosaic.grid import Grid
from ...core.mosaic.polygons import Polygons
from ...errors import InputError
from . import legend

log = logging.getLogger(__name__)
CLASS_FIELDS = ("class", "class_name", "classname", "class_id", "label", "category")
UPRIGHT = 0.97  # The share of its bounds that a box fills.


@dataclass(frozen=True)
class ShapeLabels:
    polygons: Polygons
    names: np.ndarray  # Each polygon's value.
    classes = None  # Unlike our rasters, layers carry no legend.

    @classmethod
    def of(cls, polygons: Polygons, class_field: str | None) -> ShapeLabels:
        if not (field := _class_field(polygons, class_field)):
            return cls(polygons, np.full(len(polygons.shapes), legend.UNNAMED, object))
        names = np.array([legend.spelled(value) for value in polygons.fields[field]], object)
        blank = np.isin(names, ["", "none", "nan"])
        if blank.any() and (class_field or not blank.all()):
            raise InputError(
                f"{blank.sum()} polygons in {polygons.path} have no {field}; fill it in or delete them."
            )
        return cls(polygons, np.where(blank, legend.UNNAMED, names))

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
        return PlacedShapes(shapes, numbers, boxes)


@dataclass(frozen=True)
class PlacedShapes:
    shapes: np.ndarray  # In pixels.
    numbers: np.ndarray
    boxes: np.ndarray

    def only(self, kept: np.ndarray) -> PlacedShapes:
        return PlacedShapes(self.shapes[kept], self.numbers[kept], self.boxes[kept])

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


def _class_field(polygons: Polygons, given: str | None) -> str | None:
    """The user's choice, a field with a usual name, or one whose values are class names."""
    fields = {name.lower(): name for name in polygons.fields}
    if given and given.lower() not in fields:
        raise InputError(f"{polygons.path} has no field {given}; its fields are {', '.join(fields) or 'none'}.")
    if named := [name for name in ([given.lower()] if given else CLASS_FIELDS) if name in fields]:
        return fields[named[0]]
    for name, values in polygons.fields.items():
        if values.dtype == object and {legend.spelled(value) for value in values} & {"crop", "weed", "canopy"}:
            log.info("%s: classes are read from the field %s.", polygons.path, name)
            return name
    return None
