"""Putting a map and its reference labels on one grid, with one legend."""

import os
from dataclasses import dataclass, replace

import numpy as np
import shapely
from geopandas import GeoDataFrame

from ...core.io import legend
from ...core.io.legend import UNLABELLED
from ...core.io.raster.files import open_raster
from ...core.io.raster.grid import Grid
from ...core.io.raster.window import Window
from ...core.io.vector.area import Area
from ...core.io.vector.layer import shapes_of
from ...core.trees.crowns import CrownFinder
from ...core.trees.measures import Imagery
from ...errors import InputError, Mention
from ...options import File
from ..labels import Labels, PlacedLabels, read_labels
from ..labels.raster import PlacedRaster, RasterLabels, locate_raster
from ..labels.vector import PlacedShapes, VectorLabels
from .classes import choose_classes, choose_single_class
from .grid import make_fine_grid

TARGET = 1  # Where one class is scored against the rest, as trees are, it has this number.


@dataclass(frozen=True, kw_only=True)
class ScoringOptions:
    area: File | None  # Where the labels are complete.
    mosaic: File | None  # It gives the grid for two vector layers, and places files with no georeferencing.
    only: str | None  # The name of a class to score against the rest.
    class_field: str | None
    class_names: str | None
    min_tree_m2: float  # For the trees in a raster of canopy.


@dataclass(frozen=True)
class Alignment:
    grid: Grid
    area: Area
    classes: tuple[str, ...]  # The legend that is scored.
    scored_as: np.ndarray  # A look-up table from the class numbers of the two sides to those of that legend.
    mapped: PlacedLabels
    labelled: PlacedLabels
    map_layer: GeoDataFrame | None  # The map as it was read, with its notes, if it is no raster.
    confidence: np.ndarray | None = None  # Of each mapped tree.

    @property
    def window(self) -> Window:
        """The part of the grid that is scored."""
        return self.area.window(self.grid.window)

    @property
    def scores_trees(self) -> bool:
        """Whether the labels are single trees, with which mapped trees can be matched."""
        return legend.is_trees(self.classes) and isinstance(self.labelled, PlacedShapes)

    @property
    def has_points(self) -> bool:
        return any(isinstance(side, PlacedShapes) and side.from_points for side in (self.mapped, self.labelled))

    @property
    def scores_pixels(self) -> bool:
        """Points, and trees that are mostly labelled with boxes, say nothing of single pixels."""
        if self.has_points:
            return False
        if self.scores_trees and isinstance(self.labelled, PlacedShapes):
            return bool(self.labelled.is_box.mean() <= 0.5)
        return True

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The labelled and the mapped class numbers. Pixels outside the area are unlabelled."""
        labelled = self.scored_as[self.labelled.read(window)]
        mapped = self.scored_as[self.mapped.read(window)]
        return np.where(self.area.mask(window), labelled, np.uint8(UNLABELLED)), mapped


def align(map_file: File, labels_file: File, options: ScoringOptions) -> Alignment:
    """Read a map and its labels. The grid is that of the labels, of the map, or of the mosaic, in that order."""
    grid = _read_grid(options.mosaic) if options.mosaic else None
    mapped = read_labels(map_file, picture=grid, wanted="trees")
    if isinstance(mapped, RasterLabels):
        grid = mapped.raster.grid
    labelled = read_labels(labels_file, options.class_field, grid, wanted="trees")
    if isinstance(labelled, VectorLabels) and _is_tree_map(mapped) and not (options.only or options.class_names):
        labelled = labelled.merge_species()
    if labelled.distinct_names <= {legend.IGNORED}:
        raise InputError(f"{labels_file} holds no labels; give a layer with some.")
    if isinstance(labelled, RasterLabels):
        grid = labelled.raster.grid
    elif grid is None:
        assert isinstance(mapped, VectorLabels)
        grid = make_fine_grid(mapped, labelled, options.area)

    alignment = _place_sides(mapped, labelled, grid, options)
    if alignment.scores_trees:
        return _select_trees(alignment, _read_confidence(mapped), options.min_tree_m2)
    if alignment.has_points:
        raise InputError("Points can be scored only as trees; give crop, weeds and other classes as polygons.")
    return alignment


def _read_grid(raster: File) -> Grid:
    with open_raster(os.fspath(raster)) as dataset:
        return locate_raster(dataset)


def _is_tree_map(mapped: Labels) -> bool:
    if isinstance(mapped, VectorLabels):
        return "tree_id" in mapped.layer
    return mapped.stated_classes == legend.TREES


def _read_confidence(mapped: Labels) -> np.ndarray | None:
    if isinstance(mapped, VectorLabels) and "conf" in mapped.layer and mapped.layer["conf"].dtype.kind == "f":
        return mapped.layer["conf"].to_numpy()
    return None


def _place_sides(mapped: Labels, labelled: Labels, grid: Grid, options: ScoringOptions) -> Alignment:
    classes = choose_classes(mapped, labelled, options.class_names, options.only)
    single = choose_single_class(mapped, labelled, classes, options.only)
    scored_classes = classes
    scored_as = np.arange(UNLABELLED + 1, dtype=np.uint8)
    if single:
        scored_classes = legend.OTHER, classes[single]
        scored_as[: len(classes)] = np.where(np.arange(len(classes)) == single, TARGET, 0)

    default_name = legend.normalize_name(scored_classes[-1])
    placed_map = mapped.fill_unnamed(default_name).place(grid, classes)
    placed_labels = labelled.fill_unnamed(default_name).place(grid, classes)
    map_layer = mapped.layer if isinstance(mapped, VectorLabels) else None
    area = Area.read(options.area, grid)
    return Alignment(grid, area, scored_classes, scored_as, placed_map, placed_labels, map_layer)


def _select_trees(alignment: Alignment, confidence: np.ndarray | None, min_tree_m2: float) -> Alignment:
    """Both sides as single trees. A tree counts, whole, if its centre is in the scored area."""
    mapped, labelled = alignment.mapped, alignment.labelled
    assert isinstance(labelled, PlacedShapes)
    if isinstance(mapped, PlacedRaster):
        mapped = _extract_crowns(mapped, alignment.scored_as, min_tree_m2)
    scored_area = alignment.area.shape or shapely.box(*alignment.grid.window)

    def is_counted(side: PlacedShapes) -> np.ndarray:
        is_tree = alignment.scored_as[side.numbers] == TARGET
        return is_tree & shapely.intersects(scored_area, shapely.centroid(side.shapes))

    labelled = labelled.select(is_counted(labelled))
    if not len(labelled.shapes):
        raise InputError(
            t"No labelled tree lies on the scored ground; check the labels' place, and {Mention('area')}."
        )
    counted = is_counted(mapped)
    confidence = None if confidence is None else confidence[counted]
    return replace(alignment, mapped=mapped.select(counted), labelled=labelled, confidence=confidence)


def _extract_crowns(mapped: PlacedRaster, scored_as: np.ndarray, min_tree_m2: float) -> PlacedShapes:
    """The trees in a raster of canopy, as the vectorize job would find them."""
    canopy_values = tuple(value for value, number in mapped.numbers.items() if scored_as[number] == TARGET)
    canopy = replace(mapped.raster, wanted=canopy_values)
    batches = CrownFinder(canopy, Imagery(canopy.grid)).find_all(Area(), min_tree_m2)
    crowns = np.concatenate([shapes_of(batch) for batch in batches])
    canopy_number = np.argmax(scored_as == TARGET)
    return PlacedShapes(crowns, np.full(len(crowns), canopy_number, np.uint8), is_box=np.zeros(len(crowns), bool))
