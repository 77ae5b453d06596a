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
from .georeferencing import crs_of, transform_of
from .window import Window

log = logging.getLogger(__name__)
TRUE_SCALE = 0.002  # A projection this close to the ground, as UTM is, is taken at its word.
SAME_SIZE = 0.02  # Resampling by less than this would only blur.


@dataclass(frozen=True)
class Grid:
    crs: str | None  # As WKT.
    transform: Affine  # From pixels to the CRS.
    width: int
    height: int
    metres: Affine  # From pixels to metres on the ground, at the centre.
    uniform: bool = True  # Whether `metres` holds everywhere.

    @classmethod
    def of(cls, dataset: DatasetReader, crs: str | None = None, pixel_cm: float | None = None) -> Grid:
        """`crs` overrides the file's; `pixel_cm` stands in for missing georeferencing."""
        size = dataset.width, dataset.height
        return cls.placed(
            display_name(dataset.name), transform_of(dataset), size, crs or crs_of(dataset), pixel_cm
        )

    @classmethod
    def placed(
        cls, name: str, transform: Affine, size: tuple[int, int], crs: str | None, pixel_cm: float | None
    ) -> Grid:
        if not (np.isfinite(transform[:6]).all() and transform.determinant):
            raise InputError(f"The pixels of {name} have no size; georeference it again.")
        system = parse_crs(crs)
        if system is None or transform.is_identity:
            if pixel_cm is None:
                raise InputError(
                    t"{name} has no {'georeferencing' if transform.is_identity else 'CRS'}, so areas "
                    t"are unknown; give its pixel size in centimetres with {Mention('pixel_size')}."
                )
            # QGIS draws a plain picture downwards from the origin.
            placed = Affine.scale(1, -1) if transform.is_identity else transform
            return cls(None, placed, *size, Affine.scale(pixel_cm / 100))
        if pixel_cm is not None:
            log.warning(Message(t"{name} is georeferenced, so {Mention('pixel_size')} is not used."))

        unit = system.axis_info[0].unit_conversion_factor
        nominal = Affine.scale(unit) @ Affine(transform.a, transform.b, 0, transform.d, transform.e, 0)
        grid = cls(system.to_wkt(), transform, *size, nominal)
        if system.geodetic_crs is None:  # A local survey grid.
            return grid
        (east, north), (east_down, north_down) = grid._steps(np.array([size]) / 2)[..., 0]
        true = replace(grid, metres=Affine(east, east_down, 0, north, north_down, 0), uniform=False)
        if not true.pixel_area > 0:
            raise InputError(
                t"The coordinates of {name} do not fit its CRS, {system.name}; give {Mention('crs')}."
            )
        faithful = system.is_projected and np.allclose(grid.pixel_size, true.pixel_size, TRUE_SCALE, 0)
        return grid if faithful else true

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    @property
    def pixel_size(self) -> tuple[float, float]:
        """Width and height in metres."""
        return math.hypot(self.metres.a, self.metres.d), math.hypot(self.metres.b, self.metres.e)

    @property
    def pixel_area(self) -> float:
        return abs(self.metres.determinant)

    @property
    def pixel_cm(self) -> float:
        return 100 * math.sqrt(self.pixel_area)

    def pixel_areas(self, shapes: np.ndarray) -> np.ndarray:
        """Square metres to a pixel at each of these shapes, which are in pixels."""
        if self.uniform:
            return np.full(len(shapes), self.pixel_area)
        (a, d), (b, e) = self._steps(shapely.bounds(shapes).reshape(-1, 2, 2).mean(1))
        return np.abs(a * e - b * d)

    def working(self, finest_cm: float, coarsest_cm: float) -> Grid:
        """This grid if its pixels are square and within the range; otherwise the nearest that is."""
        target = min(max(self.pixel_cm, finest_cm), coarsest_cm)
        if self.pixel_cm > target * limits.UPSAMPLING:
            raise InputError(
                f"The mosaic's pixels are {self.pixel_cm:.3g} cm, too coarse to map at {target:.3g} cm; "
                f"use imagery of {target * 3:.3g} cm or finer."
            )
        across, down = (target / 100 / size for size in self.pixel_size)
        if max(across, down) > limits.DOWNSAMPLING:
            raise InputError(
                t"The mosaic's pixels are {100 * min(self.pixel_size):.3g} cm, too fine to map at "
                t"{target:.3g} cm; check its CRS and {Mention('resolution')}."
            )
        if max(abs(across - 1), abs(down - 1)) < SAME_SIZE:
            return self
        return self.scaled(across, down)

    def scaled(self, across: float, down: float) -> Grid:
        """The same ground in pixels that are this many times as large."""
        scale = Affine.scale(across, down)
        width, height = max(1, round(self.width / across)), max(1, round(self.height / down))
        return Grid(self.crs, self.transform @ scale, width, height, self.metres @ scale, self.uniform)

    def cropped(self, window: Window) -> Grid:
        transform = self.transform @ Affine.translation(window.left, window.top)
        return replace(self, transform=transform, height=window.shape[0], width=window.shape[1])

    def under(self, other: Grid) -> Window:
        """The window of this grid that holds all of another."""
        bounds = apply_affine(shapely.box(*other.window), other.transform).bounds
        if not same_crs(self.crs, other.crs):
            bounds = transform_bounds(other.crs, self.crs, *bounds)
        edges = apply_affine(shapely.box(*np.clip(bounds, -1e12, 1e12)), ~self.transform).bounds
        return Window(*map(round, edges)).grown(4).clipped(self.window)

    def warped(self, values: np.ndarray, to: Grid, empty: float, resampling: Resampling) -> np.ndarray:
        """Values on this grid, bands first, moved to another. `empty` marks no data in both."""
        out = np.full((len(values), to.height, to.width), empty, values.dtype)
        crs = self.crs or to.crs or "EPSG:3857"  # With no CRS, any one will do.
        source = {"src_transform": self.transform, "src_crs": crs, "src_nodata": empty}
        target = {"dst_transform": to.transform, "dst_crs": to.crs or crs, "dst_nodata": empty}
        return reproject(values, out, **source, **target, resampling=resampling)[0] if values.size else out

    def overlaps(self, other: Grid) -> bool:
        return all(self.under(other).shape)

    def _steps(self, pixels: np.ndarray) -> np.ndarray:
        """Metres east and north of a step to the next column, and of one to the next row."""
        to_degrees = pyproj.Transformer.from_crs(self.crs, "EPSG:4326", always_xy=True)
        here, *next_to = (
            to_degrees.transform(*(self.transform @ tuple((pixels + step).T))) for step in ((0, 0), (1, 0), (0, 1))
        )
        legs = [pyproj.Geod(ellps="WGS84").inv(*here, *there) for there in next_to]
        return np.array([[far * np.sin(np.radians(to)), far * np.cos(np.radians(to))] for to, _, far in legs])


def parse_crs(crs: str | None) -> pyproj.CRS | None:
    try:
        return pyproj.CRS(crs) if crs else None
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"{crs!r} is not a CRS; give a code such as EPSG:32632, or WKT.") from error


def same_crs(first: str | None, second: str | None) -> bool:
    """A missing CRS is taken to be the other's."""
    return first == second or not first or not second or pyproj.CRS(first) == pyproj.CRS(second)


def apply_affine[Shapes](shapes: Shapes, by: Affine) -> Shapes:
    """`shapes` is one geometry, or an array of them."""
    return shapely.transform(shapes, lambda points: np.column_stack(by @ tuple(points.T)))
