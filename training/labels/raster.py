"""Labels that are a class raster or a mask."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.enums import ColorInterp, Resampling
from rasterio.io import DatasetReader

from ...core.inference.workers import each
from ...core.io import legend
from ...core.io.legend import UNLABELLED
from ...core.io.raster.files import nodata_values, open_raster
from ...core.io.raster.georeferencing import crs_of, transform_of
from ...core.io.raster.grid import Grid
from ...core.io.raster.window import Window
from ...core.polygonize.class_raster import ClassRaster
from ...errors import InputError


@dataclass(frozen=True)
class RasterLabels:
    raster: ClassRaster
    names: dict[int, str]  # Of the pixel values that occur.
    classes: tuple[str, ...] | None  # The legend that our own rasters carry.
    of_weeds = False

    @classmethod
    def open(cls, path: str, picture: Grid | None) -> RasterLabels:
        with open_raster(path) as dataset:
            colours = [band for band, tag in enumerate(dataset.colorinterp, 1) if tag != ColorInterp.alpha]
            if len(colours) > 1 and np.ptp(dataset.read(colours, out_shape=(256, 256)), axis=0).any():
                raise InputError(f"{path} has {dataset.count} bands; give one band of class numbers.")
            grid, declared, tag = placed(dataset, picture), nodata_values(dataset), dataset.tags().get("CLASSES")
        # QGIS's Rasterize marks 0 as no data, but it is the background all the same.
        raster = ClassRaster(path, grid, nodata=tuple(value for value in declared if value))

        def survey(window: Window) -> list[int]:
            classes, valid, _ = raster.read(window)
            return np.unique(classes[valid]).tolist()

        found = each(survey, raster.blocks())
        classes = tuple(tag.split(",")) if tag else None
        named = dict(enumerate(classes or ()))
        names = {value: legend.normalize_name(named.get(value, value)) for values in found for value in values}
        names |= {value: "unlabelled" for value in names if value < 0}
        if names.keys() == {0, UNLABELLED} and not declared:  # A mask in black and white.
            names[UNLABELLED] = legend.UNNAMED
        return cls(raster, names, classes)

    @property
    def path(self) -> str:
        return self.raster.path

    @property
    def values(self) -> set[str]:
        return set(self.names.values())

    def on(self, grid: Grid, classes: Sequence[str]) -> PlacedRaster:
        numbers = {value: legend.look_up_class(name, classes, self.path) for value, name in self.names.items()}
        return PlacedRaster(self.raster, grid, numbers)


@dataclass(frozen=True)
class PlacedRaster:
    raster: ClassRaster
    grid: Grid
    numbers: dict[int, int]  # By pixel value.

    def read(self, window: Window) -> np.ndarray:
        own, target = self.raster.grid, self.grid.cropped(window)
        same = (own.crs, own.transform) == (self.grid.crs, self.grid.transform)
        needed = window if same else own.under(target)
        classes = np.full(needed.shape, UNLABELLED, np.uint8)
        if all(needed.clipped(own.window).shape):
            values, valid, _ = self.raster.read(needed)
            for value, number in self.numbers.items():
                classes[valid & (values == value)] = number
        return (
            classes
            if same
            else own.cropped(needed).warped(classes[None], target, UNLABELLED, Resampling.nearest)[0]
        )


def placed(dataset: DatasetReader, picture: Grid | None) -> Grid:
    """A raster with no georeferencing lies on `picture`, pixel for pixel."""
    placeless = transform_of(dataset).is_identity
    if not (picture and placeless):
        return Grid.of(dataset, None, None if crs_of(dataset) and not placeless else 100)
    if dataset.shape != picture.window.shape:
        raise InputError(
            f"{dataset.name} has no georeferencing, and its {dataset.width} x {dataset.height} pixels are not the "
            f"{picture.width} x {picture.height} that it should cover; save it at that size, or georeference it."
        )
    return picture
