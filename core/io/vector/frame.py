"""Metres on the ground around a layer, whatever its CRS."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyproj
import shapely
from affine import Affine
from geopandas import GeoDataFrame

from ....errors import InputError, Mention
from ....options import File
from ..raster.grid import Grid, apply_affine
from .checks import require_meeting
from .layer import crs_of, extent_of, make_layer, notes_of, reproject, shapes_of, source_of
from .shapes import repair

DEGREE_STEP = 1e-5  # About a metre.


@dataclass(frozen=True)
class LocalFrame:
    """Coordinates in metres, with their origin in the middle of a layer.

    A CRS that is true to scale there, such as UTM, is only shifted and scaled, and keeps its own north. Any other
    is first projected onto a Lambert azimuthal equal-area plane, which has true north.
    """

    crs: str | None
    affine: Affine
    projection: pyproj.Transformer | None = None

    @classmethod
    def fit(cls, layer: GeoDataFrame, pixel_cm: float | None = None) -> LocalFrame:
        """`pixel_cm` gives the scale of a layer that was mapped with no georeferencing."""
        extent = extent_of(layer)
        if extent is None:
            return cls(crs_of(layer), Affine.identity())
        if not layer.crs and pixel_cm is None:
            raise InputError(
                t"{source_of(layer)} has no CRS, so areas are unknown; "
                t"give {Mention('crs')}, or {Mention('pixel_size')}."
            )
        corners = shapely.bounds([extent] if layer.empty else shapes_of(layer))[:, :2]
        x, y = np.median(corners, axis=0)  # Not the mean, which one stray shape would move.

        # A tiny grid at that place tells whether the CRS is true to scale.
        step = DEGREE_STEP if layer.crs and layer.crs.is_geographic else 1
        probe = Grid.from_transform(
            source_of(layer), Affine(step, 0, x, 0, -step, y), (2, 2), crs_of(layer), pixel_cm
        )
        if probe.is_uniform:
            return cls(probe.crs, Affine.scale(probe.pixel_size[0]) @ Affine.translation(-round(x), -round(y)))
        longitude, latitude = pyproj.Transformer.from_crs(layer.crs, 4326, always_xy=True).transform(x, y)
        plane = f"+proj=laea +lon_0={longitude} +lat_0={latitude} +datum=WGS84"
        return cls(probe.crs, Affine.identity(), pyproj.Transformer.from_crs(layer.crs, plane, always_xy=True))

    def rotate(self, degrees: float) -> LocalFrame:
        """A frame with y along a direction that is this far clockwise from north."""
        return replace(self, affine=Affine.rotation(degrees) @ self.affine)

    def to_metres(self, layer: GeoDataFrame) -> np.ndarray:
        """The shapes of a layer in any CRS."""
        shapes = reproject(layer, self.crs)
        if self.projection:
            shapes = shapely.transform(shapes, self.projection.transform, interleaved=False)
        shapes = repair(apply_affine(shapes, self.affine))
        if shapely.is_empty(shapes).any():
            raise InputError(
                f"Some shapes in {source_of(layer)} do not fit its CRS; correct the CRS, or delete them."
            )
        return shapes

    def to_crs[Shapes](self, shapes: Shapes) -> Shapes:
        """From metres back to the frame's CRS."""
        shapes = apply_affine(shapes, ~self.affine)
        if not self.projection:
            return shapes
        unproject = partial(self.projection.transform, direction="INVERSE")
        return shapely.transform(shapes, unproject, interleaved=False)

    def place_beside(
        self, side: GeoDataFrame, data: np.ndarray, data_file: File, within_m: float = 0
    ) -> np.ndarray:
        """A side input in metres. It must meet the `data`, which are in metres already."""
        shapes = self.to_metres(side)
        require_meeting(side, shapes, data, data_file, within_m)
        return shapes

    def mapped_ground(self, layer: GeoDataFrame) -> shapely.Geometry | None:
        """The ground that a layer was mapped on, in metres. None if it does not record that."""
        mapped = notes_of(layer).mapped
        if not mapped:
            return mapped
        return self.to_metres(make_layer(np.array([mapped]), crs=crs_of(layer), source=source_of(layer)))[0]
