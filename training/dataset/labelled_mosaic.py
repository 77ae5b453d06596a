"""The mosaics or pictures of a training job, each with its labels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import KDTree

from ...core.io.raster.files import open_raster
from ...core.io.raster.grid import Grid
from ...core.io.raster.mosaic import Mosaic
from ...core.io.vector.area import Area
from ...core.pipelines.mosaics import open_mosaic
from ...errors import InputError, Mention, Message
from ...jobs import TrainJob
from ...options import File
from ..labels import Labels, read_labels
from ..labels.folder import pairs
from ..labels.raster import PlacedRaster
from ..labels.shapes import PlacedShapes

log = logging.getLogger(__name__)
NOMINAL_CM = 1.0  # Stands in for the pixel size of plain pictures.


@dataclass(frozen=True)
class Site:
    mosaic: Mosaic
    labels: Labels
    area: File | None
    whole: bool = False  # A picture in a folder is labelled all over.

    def placed(self, grid: Grid, classes: Sequence[str]) -> tuple[PlacedShapes | PlacedRaster, Area]:
        """The labels on a grid, and the ground where they are complete."""
        labels, area = self.labels.on(grid, classes), Area.read(self.area, grid)
        if isinstance(labels, PlacedRaster):
            window = grid.under(labels.raster.grid)
            if not all(window.shape):
                raise self._missing("the mosaic")
            return labels, area if area.shape else Area(shapely.box(*window))
        if self.whole:
            return labels, area
        labels = labels.only(shapely.intersects(labels.shapes, shapely.box(*grid.window)))
        if not len(labels.shapes):
            raise self._missing("the mosaic")
        if area.shape and not shapely.intersects(area.shape, labels.shapes).any():
            raise self._missing(f"the area in {self.area}")
        if not area.shape:
            log.info(
                Message(
                    t"With no {Mention('area')}, only the ground among the labels is taken to be fully labelled."
                )
            )
        return labels, area if area.shape else Area(among(labels.shapes))

    def _missing(self, what: str) -> InputError:
        return InputError(f"The labels in {self.labels.path} lie outside {what}; check their place and their CRS.")


def among(shapes: np.ndarray) -> shapely.Geometry:
    """The ground between shapes that are neighbours, with a narrow rim. Trees beyond it may be unlabelled."""
    centres, size = shapely.get_coordinates(shapely.centroid(shapes)), np.sqrt(np.median(shapely.area(shapes)))
    neighbours = min(len(shapes), 5)
    spacing = max(np.median(KDTree(centres).query(centres, [neighbours])[0]), size)
    triangles = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(centres)))
    between = shapely.coverage_union_all(triangles[shapely.length(triangles) < 8 * spacing])
    rims = shapely.buffer(shapely.convex_hull(shapes), max(size / 4, 2), quad_segs=2)
    return shapely.union_all([between, *rims[~shapely.contains(between, rims)]])


def open_sites(job: TrainJob) -> tuple[list[Site], bool]:
    """The sites, and whether their size on the ground is known."""
    mosaics, labels = [Path(path) for path in job.files("rasters")], Path(job.labels)
    if not labels.is_dir():
        if not mosaics or mosaics[0].is_dir():
            raise InputError(
                t"Give the mosaic that {labels} was drawn on, or a folder of labels with {Mention('labels')}."
            )
        mosaic = open_mosaic(job)
        site = Site(mosaic, read_labels(labels, job.class_field, mosaic.grid, job.files("rasters")[0]), job.area)
        if not site.labels.values - {"unlabelled"}:
            raise InputError(f"{labels} holds no labels; draw some, and save the layer.")
        return [site], True
    if job.area or len(mosaics) > 1 or (mosaics and not mosaics[0].is_dir()):
        raise InputError(
            t"The folder {labels} holds its own pictures; leave out the mosaic and {Mention('area')}."
        )

    sites = []
    for pair in pairs(mosaics[0] if mosaics else labels, labels):
        with open_raster(str(pair.picture)) as picture:
            plain = picture.transform.is_identity or not (picture.crs or job.crs)
        pixel_size = job.pixel_size or (NOMINAL_CM if plain and not job.base else None)
        mosaic = open_mosaic(replace(job, input=pair.picture, pixel_size=pixel_size))
        drawn = read_labels(pair.labels, job.class_field, mosaic.grid, pair.picture)
        sites.append(Site(mosaic, drawn, pair.area, whole=True))
    sized = {bool(job.pixel_size or site.mosaic.grid.crs) for site in sites}
    if len(sized) > 1:
        raise InputError(
            t"Some pictures in {labels} have no georeferencing; give their size with {Mention('pixel_size')}."
        )
    if sized == {False}:
        log.warning(
            Message(
                t"Without {Mention('pixel_size')} the model will use any mosaic pixel for pixel, "
                t"whatever its scale."
            )
        )
    return sites, sized.pop()
