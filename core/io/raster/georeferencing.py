"""Where a raster lies: by its own transform and CRS, or else by ground control points and a .prj file."""

import os
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.io import DatasetReader
from rasterio.transform import from_gcps

MIN_CONTROL_POINTS = 3  # Fewer do not determine an affine transform.
MAX_RESIDUAL_PIXELS = 1  # A picture is warped if a control point lies further than this from the best transform.


def read_crs(dataset: DatasetReader) -> str | None:
    """As WKT. GDAL reads a picture's world file, but not the .prj that goes with it."""
    _, points_crs = dataset.gcps
    crs = dataset.crs or points_crs
    if crs:
        return crs.to_wkt()
    prj_file = Path(dataset.name).with_suffix(".prj")
    return prj_file.read_text("latin-1") if os.path.isfile(prj_file) else None


def read_transform(dataset: DatasetReader) -> Affine:
    """Its own transform, or the best fit to its control points. With neither, it is the identity."""
    points, _ = dataset.gcps
    if dataset.transform.is_identity and len(points) >= MIN_CONTROL_POINTS:
        return from_gcps(points)
    return dataset.transform


def needs_warping(dataset: DatasetReader) -> bool:
    """Whether it is placed by control points that no affine transform fits."""
    transform = read_transform(dataset)
    if transform == dataset.transform or transform.is_degenerate:
        return False
    points, _ = dataset.gcps
    residuals = [np.subtract(~transform @ (point.x, point.y), (point.col, point.row)) for point in points]
    return bool(np.abs(residuals).max() > MAX_RESIDUAL_PIXELS)
