"""Labels that are a class raster or a mask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from rasterio.enums import ColorInterp, Resampling
from rasterio.io import DatasetReader

from ...core.inference.workers import map_in_threads
from ...core.io import legend
from ...core.io.legend import UNLABELLED
from ...core.io.raster.files import nodata_values, open_raster
from ...core.io.raster.georeferencing import read_crs, read_transform
from ...core.io.raster.grid import Grid
from ...core.io.raster.window import Window
from ...core.polygonize.class_raster import ClassRaster
from ...errors import InputError

UNIT_PIXEL_CM = 100  # With no georeferencing, a unit counts as a metre, so that areas come out in pixels.
THUMBNAIL = (256, 256)  # Enough of a raster to tell a grey mask from a colour picture.


@dataclass(frozen=True)
class RasterLabels:
    raster: ClassRaster
    names: dict[int, str]  # The normalized class name of each pixel value that occurs.
    stated_classes: tuple[str, ...]  # The legend that our own rasters carry. It is empty for any other.
    is_weed_map = False  # Only a vector layer can be one.

    @classmethod
    def open(cls, path: str, picture: Grid | None) -> RasterLabels:
        """A raster with no georeferencing lies on `picture`. All of it is read once, to find its values."""
        with open_raster(path) as dataset:
            if _has_colour(dataset):
                raise InputError(f"{path} has {dataset.count} bands; give one band of class numbers.")
            grid = locate_raster(dataset, picture)
            nodata = nodata_values(dataset)
            classes = legend.unpack_tags(dataset.tags())
        # QGIS's Rasterize marks 0 as no data, but it is the background all the same.
        raster = ClassRaster(path, grid, nodata=tuple(value for value in nodata if value != 0))

        names = {value: _name_value(value, classes) for value in _find_values(raster)}
        is_black_and_white = names.keys() == {0, UNLABELLED} and not nodata
        if is_black_and_white:
            names[UNLABELLED] = legend.UNNAMED
        return cls(raster, names, classes)

    @property
    def source(self) -> str:
        return self.raster.path

    @property
    def distinct_names(self) -> set[str]:
        return set(self.names.values())

    def fill_unnamed(self, name: str) -> RasterLabels:
        """The same labels, with the white of a mask as this class."""
        return replace(self, names={value: own or name for value, own in self.names.items()})

    def place(self, grid: Grid, classes: Sequence[str]) -> PlacedRaster:
        numbers = {value: legend.look_up_class(name, classes, self.source) for value, name in self.names.items()}
        return PlacedRaster(self.raster, grid, numbers)


@dataclass(frozen=True)
class PlacedRaster:
    """A class raster as it is seen on another grid, and in another legend."""

    raster: ClassRaster
    grid: Grid
    numbers: dict[int, int]  # The class number of each pixel value.

    def read(self, window: Window) -> np.ndarray:
        """Class numbers, resampled by nearest neighbour. They are UNLABELLED where the raster has no data."""
        own_grid = self.raster.grid
        if (own_grid.crs, own_grid.transform) == (self.grid.crs, self.grid.transform):
            return self._read_own(window)
        target = self.grid.crop(window)
        own_window = own_grid.window_covering(target)
        classes = self._read_own(own_window)
        return own_grid.crop(own_window).warp(classes[None], target, UNLABELLED, Resampling.nearest)[0]

    def _read_own(self, window: Window) -> np.ndarray:
        """Class numbers in a window of the raster's own grid."""
        classes = np.full(window.shape, UNLABELLED, np.uint8)
        overlap = window.clip(self.raster.grid.window)
        if all(overlap.shape):
            values, valid, _ = self.raster.read(window)
            for value, number in self.numbers.items():
                classes[valid & (values == value)] = number
        return classes


def locate_raster(dataset: DatasetReader, picture: Grid | None = None) -> Grid:
    """A raster's grid. One with no georeferencing lies on `picture`, pixel for pixel."""
    has_transform = not read_transform(dataset).is_identity
    if has_transform and read_crs(dataset):
        return Grid.from_dataset(dataset)
    if has_transform or not picture:
        return Grid.from_dataset(dataset, None, UNIT_PIXEL_CM)
    if dataset.shape != picture.window.shape:
        raise InputError(
            f"{dataset.name} has no georeferencing, and its {dataset.width} x {dataset.height} pixels are not the "
            f"{picture.width} x {picture.height} that it should cover; save it at that size, or georeference it."
        )
    return picture


def _has_colour(dataset: DatasetReader) -> bool:
    """Whether its bands differ. Paint programs save a grey mask as three equal bands."""
    bands = [band for band, role in enumerate(dataset.colorinterp, 1) if role != ColorInterp.alpha]
    return len(bands) > 1 and bool(np.ptp(dataset.read(bands, out_shape=THUMBNAIL), axis=0).any())


def _find_values(raster: ClassRaster) -> list[int]:
    """The valid pixel values that occur, in the order in which the blocks show them."""

    def find_in_block(window: Window) -> list[int]:
        values, valid, _ = raster.read(window)
        return np.unique(values[valid]).tolist()

    by_block = map_in_threads(find_in_block, raster.blocks())
    return list(dict.fromkeys(value for values in by_block for value in values))


def _name_value(value: int, classes: Sequence[str]) -> str:
    if value < 0:
        return legend.IGNORED
    return legend.normalize_name(classes[value] if value < len(classes) else value)
