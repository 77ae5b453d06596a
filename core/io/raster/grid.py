"""A pixel grid, and its true size on the ground whatever its CRS.

The working grid is the mosaic's own grid, scaled until its pixels are square on the ground. Nothing
is reprojected, so results need no way back.
"""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np
import pyproj
import shapely
from affine import Affine
from rasterio.io import DatasetReader
from rasterio.warp import Resampling, reproject, transform_bounds

from ....errors import InputError, Mention, Message
from .. import limits
from .files import display_name
from .georeferencing import read_crs, read_transform
from .window import Window

log = logging.getLogger(__name__)
MAX_SCALE_ERROR = 0.002  # A projection whose scale is this close to 1, as UTM's is, counts as true to scale.
MIN_RESAMPLING = 0.02  # Changing the pixel size by a smaller share than this would only blur.
ADVISED_UPSAMPLING = 3  # For the message on imagery that is too coarse. It is a little inside the limit.
WARP_MARGIN_PIXELS = 4  # Interpolation needs the pixels just outside a window too.
MAX_COORDINATE = 1e12  # Stands in for infinity, which a place outside a CRS is transformed to.
ANY_CRS = "EPSG:3857"  # GDAL's warper needs a CRS. Between two grids that have none, any one will do.


@dataclass(frozen=True)
class Grid:
    """Where a raster's pixels lie, and how large they are. Pixel coordinates are (column, row)."""

    crs: str | None  # As WKT.
    transform: Affine  # From pixels to the CRS.
    width: int
    height: int
    to_metres: Affine  # From pixels to metres on the ground, at the centre.
    is_uniform: bool = True  # Whether `to_metres` holds everywhere.

    @classmethod
    def from_dataset(cls, dataset: DatasetReader, crs: str | None = None, pixel_cm: float | None = None) -> Grid:
        """`crs` overrides the file's; `pixel_cm` stands in for missing georeferencing."""
        name = display_name(dataset.name)
        size = dataset.width, dataset.height
        return cls.from_transform(name, read_transform(dataset), size, crs or read_crs(dataset), pixel_cm)

    @classmethod
    def from_transform(
        cls, name: str, transform: Affine, size: tuple[int, int], crs: str | None, pixel_cm: float | None
    ) -> Grid:
        """A grid of `size`, which is (width, height). `name` is the file to blame in messages."""
        if not np.isfinite(transform[:6]).all() or transform.is_degenerate:
            raise InputError(f"The pixels of {name} have no size; georeference it again.")
        system = parse_crs(crs)
        if system is None or transform.is_identity:
            return _make_unreferenced_grid(name, transform, size, pixel_cm)
        if pixel_cm is not None:
            log.warning(Message(t"{name} is georeferenced, so {Mention('pixel_size')} is not used."))
        return _make_georeferenced_grid(name, transform, size, system)

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    @property
    def pixel_size(self) -> tuple[float, float]:
        """Width and height in metres."""
        return math.hypot(self.to_metres.a, self.to_metres.d), math.hypot(self.to_metres.b, self.to_metres.e)

    @property
    def pixel_area(self) -> float:
        """In square metres."""
        return abs(self.to_metres.determinant)

    @property
    def pixel_cm(self) -> float:
        """The ground sample distance (GSD): the side of a square with a pixel's area."""
        return 100 * math.sqrt(self.pixel_area)

    def pixel_areas(self, shapes: np.ndarray) -> np.ndarray:
        """The square metres in a pixel at the middle of each of these shapes, which are in pixels."""
        if self.is_uniform:
            return np.full(len(shapes), self.pixel_area)
        corners = shapely.bounds(shapes).reshape(-1, 2, 2)
        across, down = _measure_pixels(self, corners.mean(axis=1))
        cross_product = across[0] * down[1] - down[0] * across[1]
        return np.abs(cross_product)

    def fit_resolution(self, finest_cm: float, coarsest_cm: float) -> Grid:
        """This grid if its pixels are square and within the range; otherwise the nearest grid whose pixels are."""
        target_cm = min(max(self.pixel_cm, finest_cm), coarsest_cm)
        if self.pixel_cm > target_cm * limits.UPSAMPLING:
            raise InputError(
                f"The mosaic's pixels are {self.pixel_cm:.3g} cm, too coarse to map at {target_cm:.3g} cm; "
                f"use imagery of {target_cm * ADVISED_UPSAMPLING:.3g} cm or finer."
            )
        width_m, height_m = self.pixel_size
        across = target_cm / 100 / width_m
        down = target_cm / 100 / height_m
        if max(across, down) > limits.DOWNSAMPLING:
            raise InputError(
                t"The mosaic's pixels are {100 * min(width_m, height_m):.3g} cm, too fine to map at "
                t"{target_cm:.3g} cm; check its CRS and {Mention('resolution')}."
            )
        if max(abs(across - 1), abs(down - 1)) < MIN_RESAMPLING:
            return self
        return self.scale_pixels(across, down)

    def scale_pixels(self, across: float, down: float) -> Grid:
        """The same ground in pixels that are this many times as large."""
        scale = Affine.scale(across, down)
        width = max(1, round(self.width / across))
        height = max(1, round(self.height / down))
        return Grid(self.crs, self.transform @ scale, width, height, self.to_metres @ scale, self.is_uniform)

    def crop(self, window: Window) -> Grid:
        """A window as a grid of its own."""
        transform = self.transform @ Affine.translation(window.left, window.top)
        height, width = window.shape
        return replace(self, transform=transform, width=width, height=height)

    def window_covering(self, other: Grid) -> Window:
        """The window of this grid that covers another grid, with a small margin. It is clipped to this grid."""
        bounds = apply_affine(shapely.box(*other.window), other.transform).bounds
        if not is_same_crs(self.crs, other.crs):
            bounds = transform_bounds(other.crs, self.crs, *bounds)
        extent = shapely.box(*np.clip(bounds, -MAX_COORDINATE, MAX_COORDINATE))
        edges = apply_affine(extent, ~self.transform).bounds
        return Window(*map(round, edges)).grow(WARP_MARGIN_PIXELS).clip(self.window)

    def convert_step(self, step: tuple[float, float], to: Grid) -> np.ndarray:
        """A step across and down from this grid's centre, in the pixels of another grid."""
        centre = np.array([self.width, self.height]) / 2
        x, y = self.transform @ tuple(np.column_stack([centre, centre + step]))
        if not is_same_crs(self.crs, to.crs):
            x, y = pyproj.Transformer.from_crs(self.crs, to.crs, always_xy=True).transform(x, y)
        return np.diff(~to.transform @ (x, y)).ravel()

    def overlaps(self, other: Grid) -> bool:
        return not self.window_covering(other).is_empty

    def warp(self, values: np.ndarray, to: Grid, empty: float, resampling: Resampling) -> np.ndarray:
        """Move (bands, rows, columns) from this grid to another. `empty` is the NoData value in both."""
        result = np.full((len(values), to.height, to.width), empty, values.dtype)
        if values.size:
            source_crs = self.crs or to.crs or ANY_CRS
            reproject(
                values,
                result,
                src_transform=self.transform,
                src_crs=source_crs,
                src_nodata=empty,
                dst_transform=to.transform,
                dst_crs=to.crs or source_crs,
                dst_nodata=empty,
                resampling=resampling,
            )
        return result


def _make_unreferenced_grid(name: str, transform: Affine, size: tuple[int, int], pixel_cm: float | None) -> Grid:
    if pixel_cm is None:
        lacking = "georeferencing" if transform.is_identity else "CRS"
        raise InputError(
            t"{name} has no {lacking}, so areas are unknown; "
            t"give its pixel size in centimetres with {Mention('pixel_size')}."
        )
    if transform.is_identity:
        transform = Affine.scale(1, -1)  # QGIS draws a plain picture downwards from the origin.
    return Grid(None, transform, *size, to_metres=Affine.scale(pixel_cm / 100))


def _make_georeferenced_grid(name: str, transform: Affine, size: tuple[int, int], system: pyproj.CRS) -> Grid:
    """Pixels are measured in the CRS where that is true to scale, and otherwise on the ellipsoid."""
    unit_m = system.axis_info[0].unit_conversion_factor
    without_offset = Affine(transform.a, transform.b, 0, transform.d, transform.e, 0)
    nominal = Grid(system.to_wkt(), transform, *size, to_metres=Affine.scale(unit_m) @ without_offset)
    if system.geodetic_crs is None:  # A local survey grid has no ellipsoid to measure on.
        return nominal

    centre = np.array([size]) / 2
    across, down = _measure_pixels(nominal, centre)[..., 0]
    geodesic = replace(nominal, to_metres=Affine(across[0], down[0], 0, across[1], down[1], 0), is_uniform=False)
    if not geodesic.pixel_area > 0:  # It may be NaN.
        raise InputError(t"The coordinates of {name} do not fit its CRS, {system.name}; give {Mention('crs')}.")
    is_true_to_scale = np.allclose(nominal.pixel_size, geodesic.pixel_size, rtol=MAX_SCALE_ERROR, atol=0)
    return nominal if system.is_projected and is_true_to_scale else geodesic


def _measure_pixels(grid: Grid, places: np.ndarray) -> np.ndarray:
    """The two sides of a pixel as vectors in metres on the WGS 84 ellipsoid, at (n, 2) `places` in pixels.

    The result is (2, 2, n): the step to the next column and to the next row, each as metres east and north.
    """
    transformer = pyproj.Transformer.from_crs(grid.crs, "EPSG:4326", always_xy=True)
    ellipsoid = pyproj.Geod(ellps="WGS84")

    def to_degrees(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = grid.transform @ tuple(pixels.T)
        return transformer.transform(x, y)

    start = to_degrees(places)
    sides = []
    for step in ((1, 0), (0, 1)):
        azimuth_degrees, _, length_m = ellipsoid.inv(*start, *to_degrees(places + step))
        azimuth = np.radians(azimuth_degrees)
        sides.append([length_m * np.sin(azimuth), length_m * np.cos(azimuth)])
    return np.array(sides)


def parse_crs(crs: str | None) -> pyproj.CRS | None:
    try:
        return pyproj.CRS(crs) if crs else None
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"{crs!r} is not a CRS; give a code such as EPSG:32632, or WKT.") from error


def is_same_crs(first: str | None, second: str | None) -> bool:
    """A missing CRS is taken to be the other's."""
    return first == second or not first or not second or pyproj.CRS(first) == pyproj.CRS(second)


def apply_affine[Shapes](shapes: Shapes, by: Affine) -> Shapes:
    """`shapes` is one geometry, or an array of them."""
    return shapely.transform(shapes, lambda points: np.column_stack(by @ tuple(points.T)))
