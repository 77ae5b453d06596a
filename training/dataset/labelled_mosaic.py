"""The imagery that a model is trained on: one mosaic with its labels, or a folder of labelled pictures."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import KDTree

from ...core.io import legend
from ...core.io.raster.files import open_raster
from ...core.io.raster.grid import Grid
from ...core.io.raster.mosaic import Mosaic
from ...core.io.vector.area import Area
from ...errors import InputError, Mention, Message
from ...options import File
from ..labels import Labels, PlacedLabels, read_labels
from ..labels.folder import find_labelled_pictures
from ..labels.raster import PlacedRaster

log = logging.getLogger(__name__)
NOMINAL_PIXEL_CM = 1.0  # Stands in for the pixel size of plain pictures.

# For the area among the labels.
NEAREST_LABELS = 5  # The spacing is measured to the farthest of this many labels, counting the label itself.
MAX_PERIMETER = 8  # In spacings. A larger triangle spans a gap among the labels.
RIM_SHARE = 0.25  # Of a typical label's width.
MIN_RIM_PIXELS = 2


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """What the user says of the files, where those do not say it themselves."""

    band_roles: str | Sequence[str] | None
    sensor: str
    crs: str | None
    pixel_cm: float | None
    nodata: float | None
    class_field: str | None

    def open_imagery(self, paths: Sequence[str]) -> Mosaic:
        return Mosaic.open(
            paths,
            band_roles=self.band_roles,
            sensor=self.sensor,
            crs=self.crs,
            pixel_cm=self.pixel_cm,
            nodata=self.nodata,
        )


@dataclass(frozen=True)
class LabelledMosaic:
    imagery: Mosaic
    labels: Labels
    area: File | None  # Polygons within which every object is labelled.
    labelled_throughout: bool = False  # As a picture in a folder is.
    has_scale: bool = True  # Whether the size of its pixels on the ground is known.

    def place_labels(self, grid: Grid, classes: Sequence[str]) -> tuple[PlacedLabels, Area]:
        """The labels on a grid, and the area in which they are complete."""
        labels = self.labels.place(grid, classes)
        area = Area.read(self.area, grid)
        if isinstance(labels, PlacedRaster):
            window = grid.window_covering(labels.raster.grid)
            if not all(window.shape):
                raise self._explain_outside("the mosaic")
            return labels, area if area.shape else Area(shapely.box(*window))
        if self.labelled_throughout:
            return labels, area

        labels = labels.select(shapely.intersects(labels.shapes, shapely.box(*grid.window)))
        if not len(labels.shapes):
            raise self._explain_outside("the mosaic")
        if not area.shape:
            log.info(
                Message(
                    t"With no {Mention('area')}, only the ground among the labels is taken to be fully labelled."
                )
            )
            return labels, Area(enclose_labels(labels.shapes))
        if not shapely.intersects(area.shape, labels.shapes).any():
            raise self._explain_outside(f"the area in {self.area}")
        return labels, area

    def _explain_outside(self, what: str) -> InputError:
        return InputError(
            f"The labels in {self.labels.source} lie outside {what}; check their place and their CRS."
        )


def enclose_labels(shapes: np.ndarray) -> shapely.Geometry:
    """The area between neighbouring shapes, with a narrow rim, in pixels. Trees beyond it may be unlabelled.

    This is a concave hull, much like an alpha shape: the Delaunay triangulation of the centres, without its large
    triangles. So separate groups of labels stay apart.
    """
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    width = np.sqrt(np.median(shapely.area(shapes)))
    distances, _ = KDTree(centres).query(centres, k=[min(len(shapes), NEAREST_LABELS)])
    spacing = max(np.median(distances), width)

    triangles = shapely.get_parts(shapely.delaunay_triangles(shapely.multipoints(centres)))
    between = shapely.coverage_union_all(triangles[shapely.length(triangles) < MAX_PERIMETER * spacing])
    rim = max(RIM_SHARE * width, MIN_RIM_PIXELS)
    with_rims = shapely.buffer(shapely.convex_hull(shapes), rim, quad_segs=2)
    protruding = with_rims[~shapely.contains(between, with_rims)]
    return shapely.union_all([between, *protruding])


def open_labelled_mosaic(
    paths: Sequence[str], labels_file: File, area: File | None, options: ReadingOptions
) -> LabelledMosaic:
    """`paths` are the files of one flight."""
    imagery = options.open_imagery(paths)
    labels = read_labels(labels_file, options.class_field, imagery.grid, paths[0])
    if labels.distinct_names <= {legend.IGNORED}:
        raise InputError(f"{labels_file} holds no labels; draw some, and save the layer.")
    return LabelledMosaic(imagery, labels, area)


def open_labelled_folder(
    picture_folder: Path, label_folder: Path, options: ReadingOptions, needs_scale: bool
) -> list[LabelledMosaic]:
    """Each picture that has a label file. Unless a base model `needs_scale`, their pixel size may be unknown."""
    mosaics = []
    for files in find_labelled_pictures(picture_folder, label_folder):
        may_be_nominal = not (options.pixel_cm or needs_scale or _is_georeferenced(files.picture, options.crs))
        own_options = replace(options, pixel_cm=NOMINAL_PIXEL_CM) if may_be_nominal else options
        imagery = own_options.open_imagery([str(files.picture)])
        labels = read_labels(files.labels, options.class_field, imagery.grid, files.picture)
        has_scale = bool(options.pixel_cm or imagery.grid.crs)
        mosaics.append(LabelledMosaic(imagery, labels, files.area, labelled_throughout=True, has_scale=has_scale))

    if not any(mosaic.has_scale for mosaic in mosaics):
        log.warning(
            Message(
                t"Without {Mention('pixel_size')} the model will use any mosaic pixel for pixel, "
                t"whatever its scale."
            )
        )
    elif not all(mosaic.has_scale for mosaic in mosaics):
        raise InputError(
            t"Some pictures in {label_folder} have no georeferencing; "
            t"give their size with {Mention('pixel_size')}."
        )
    return mosaics


def _is_georeferenced(picture: Path, given_crs: str | None) -> bool:
    with open_raster(str(picture)) as dataset:
        return not dataset.transform.is_identity and bool(dataset.crs or given_crs)
