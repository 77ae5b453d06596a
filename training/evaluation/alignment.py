"""Putting a map and its labels on one grid, with one set of classes."""

import logging
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from ...core.io import legend
from ...core.io.legend import TREES, UNLABELLED, UNNAMED, WEEDS
from ...core.io.raster.files import open_raster
from ...core.io.raster.grid import Grid
from ...core.io.raster.window import Window
from ...core.io.vector.area import Area
from ...core.io.vector.layer import crs_of, reproject, shapes_of
from ...core.io.vector.reader import read_layer
from ...core.trees.crowns import CrownFinder
from ...core.trees.measures import Imagery
from ...errors import InputError, Mention, Message
from ...jobs import AssessJob, TreesJob
from ..labels import Labels, read_labels
from ..labels.raster import PlacedRaster, RasterLabels, placed
from ..labels.shapes import PlacedShapes, ShapeLabels

log = logging.getLogger(__name__)
PIXELS_ACROSS = 60  # To a typical polygon, where no raster gives a grid.
MAX_PIXELS = 4e8
Placed = PlacedShapes | PlacedRaster


@dataclass(frozen=True)
class Pairing:
    grid: Grid
    area: Area
    classes: tuple[str, ...]  # As they are scored.
    scored_as: np.ndarray  # For each class number in the files.
    mapped: Placed
    labelled: Placed
    confidence: np.ndarray | None = None  # Of mapped trees.

    @classmethod
    def of(cls, job: AssessJob) -> Pairing:
        picture = None
        if job.mosaic:
            with open_raster(str(job.mosaic)) as dataset:
                picture = placed(dataset, None)
        mapped = read_labels(job.input, picture=picture, wanted="trees")
        picture = mapped.raster.grid if isinstance(mapped, RasterLabels) else picture
        labelled = read_labels(job.labels, job.class_field, picture, wanted="trees")
        trees = mapped.classes == TREES or (isinstance(mapped, ShapeLabels) and "tree_id" in mapped.polygons)
        if trees and isinstance(labelled, ShapeLabels) and not (job.only or job.class_names):
            labelled = labelled.as_trees()
        if not labelled.values - {"unlabelled"}:
            raise InputError(f"{job.labels} holds no labels; give a layer with some.")
        grid = (
            labelled.raster.grid if isinstance(labelled, RasterLabels) else picture or _grid(job, mapped, labelled)
        )
        classes = _classes(job, mapped, labelled)
        only = _only(job, classes, mapped, labelled)
        scored_as = np.arange(256, dtype=np.uint8)
        if only:
            scored_as[: len(classes)] = np.arange(len(classes)) == only
        ours, theirs = (_named(side, classes[only or -1]).on(grid, classes) for side in (mapped, labelled))
        shown = ("other", classes[only]) if only else classes
        pairing = cls(grid, Area.read(job.area, grid), shown, scored_as, ours, theirs)
        if pairing.dotted and not pairing.of_trees:
            raise InputError("Points can be scored only as trees; give crop, weeds and other classes as polygons.")
        return pairing._by_trees(mapped) if pairing.of_trees else pairing

    @property
    def of_trees(self) -> bool:
        return self.classes[1:] == TREES[1:] and isinstance(self.labelled, PlacedShapes)

    @property
    def dotted(self) -> bool:
        return any(isinstance(side, PlacedShapes) and side.dotted for side in (self.mapped, self.labelled))

    @property
    def boxed(self) -> bool:
        """Boxes and points say nothing of single pixels."""
        boxes = self.of_trees and isinstance(self.labelled, PlacedShapes) and self.labelled.boxes.mean() > 0.5
        return boxes or self.dotted

    @property
    def window(self) -> Window:
        return self.area.window(self.grid.window)

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Labelled and mapped classes. Ground that is not scored is unlabelled."""
        labelled, mapped = (self.scored_as[side.read(window)] for side in (self.labelled, self.mapped))
        return np.where(self.area.mask(window), labelled, np.uint8(UNLABELLED)), mapped

    def _by_trees(self, source: Labels) -> Pairing:
        """A tree counts, whole, if its centre is on the scored ground."""
        assert isinstance(self.labelled, PlacedShapes)
        if isinstance(self.mapped, PlacedRaster):
            wanted = tuple(value for value, number in self.mapped.numbers.items() if self.scored_as[number] == 1)
            raster = replace(self.mapped.raster, wanted=wanted)
            found = CrownFinder(raster, Imagery(raster.grid)).find_all(Area(), TreesJob.min_area)
            shapes = np.concatenate([shapes_of(batch) for batch in found])
            canopy = np.full(len(shapes), (self.scored_as == 1).argmax(), np.uint8)
            mapped = PlacedShapes(shapes, canopy, np.zeros(len(shapes), bool))
        else:
            mapped = self.mapped
        ground = self.area if self.area.shape else Area(shapely.box(*self.grid.window))

        def counted(side: PlacedShapes) -> np.ndarray:
            return (self.scored_as[side.numbers] == 1) & shapely.intersects(
                ground.shape, shapely.centroid(side.shapes)
            )

        kept, labelled = counted(mapped), self.labelled.only(counted(self.labelled))
        if not len(labelled.shapes):
            raise InputError(
                t"No labelled tree lies on the scored ground; check the labels' place, and {Mention('area')}."
            )
        conf = source.polygons.get("conf") if isinstance(source, ShapeLabels) else None
        conf = conf.to_numpy()[kept] if conf is not None and conf.dtype.kind == "f" else None
        return replace(self, mapped=mapped.only(kept), labelled=labelled, confidence=conf)


def _classes(job: AssessJob, mapped: Labels, labelled: Labels) -> tuple[str, ...]:
    values = mapped.values | labelled.values
    if stated := legend.parse_class_names(job.class_names) or mapped.classes or labelled.classes:
        return stated
    if mapped.of_weeds:
        values |= {"weed"}
    if job.only:
        values |= {legend.normalize_name(job.only)}
    if values & {"crop", "weed"} and values <= {*WEEDS, "1", "2", "background", "unlabelled", UNNAMED}:
        return WEEDS
    return legend.guess_class_names(
        {value for value in values if not value.isdecimal()} - {"background", "unlabelled", UNNAMED} or values
    )


def _only(job: AssessJob, classes: tuple[str, ...], *sides: Labels) -> int:
    """The class to score against all others, or 0. Polygons with no class field can be only one."""
    if job.only:
        return legend.look_up_class(legend.normalize_name(job.only), classes, Mention("only"))
    single = [
        side
        for side in sides
        if side.values - {"background"} <= {UNNAMED} and (side.values or isinstance(side, ShapeLabels))
    ]
    if len(classes) == 2 or not single:
        return 0
    names = " ".join(Path(side.path).stem.lower() for side in single)
    in_name = [number for number, name in enumerate(classes) if number and name in names]
    only = in_name[0] if len(in_name) == 1 else len(classes) - 1
    log.info(
        Message(
            t"{single[0].path} has no classes, so it is scored as {classes[only]}; "
            t"{Mention('only')} names another."
        )
    )
    return only


def _named(side: Labels, name: str) -> Labels:
    if isinstance(side, ShapeLabels):
        return replace(side, names=np.where(side.names == UNNAMED, legend.normalize_name(name), side.names))
    return replace(side, names={value: own or legend.normalize_name(name) for value, own in side.names.items()})


def _grid(job: AssessJob, mapped: Labels, labelled: ShapeLabels) -> Grid:
    """Fine pixels over two polygon layers, and over the area if there is one."""
    assert isinstance(mapped, ShapeLabels)
    crs = crs_of(mapped.polygons) or crs_of(labelled.polygons)
    ours, theirs = (reproject(side.polygons, crs) for side in (mapped, labelled))
    labels_extent = shapely.box(*shapely.total_bounds(theirs)) if shapely.area(theirs).any() else shapely.Polygon()
    if len(ours) and not labels_extent.intersects(
        shapely.box(*shapely.total_bounds(ours)).buffer(labels_extent.length)
    ):
        raise InputError(f"{job.labels} lies nowhere near {job.input}; check its place and its CRS.")
    beyond = int(np.count_nonzero(~shapely.intersects(labels_extent, ours)))
    if not job.area and beyond > max(20, 2 * (len(ours) - beyond)):
        raise InputError(
            t"{beyond} of the {len(ours)} polygons in {job.input} lie beyond the labels; give the fully "
            t"labelled ground with {Mention('area')}, or {Mention('mosaic')} if all of that is labelled."
        )
    extent = [*theirs, *(reproject(read_layer(job.area), crs) if job.area else ours)]
    west, south, east, north = shapely.total_bounds(extent)
    typical = math.sqrt(np.median(shapely.area(theirs)))
    pixel = max(typical / PIXELS_ACROSS, math.sqrt((east - west) * (north - south) / MAX_PIXELS))
    size = math.ceil((east - west) / pixel), math.ceil((north - south) / pixel)
    return Grid.placed(str(job.input), Affine(pixel, 0, west, 0, -pixel, north), size, crs, None if crs else 100)
