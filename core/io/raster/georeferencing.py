"""Where a raster lies: by its own transform and CRS, or else by control points and a .prj file."""

import os
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.io import DatasetReader
from rasterio.transform import from_gcps


def crs_of(dataset: DatasetReader) -> str | None:
    """As WKT. GDAL reads a picture's world file, but not the .prj that goes with it."""
    if crs := dataset.crs or dataset.gcps[1]:
        return crs.to_wkt()
    beside = Path(dataset.name).with_suffix(".prj")
    return beside.read_text("latin-1") if os.path.isfile(beside) else None


def transform_of(dataset: DatasetReader) -> Affine:
    """The identity, if it has no georeferencing."""
    points = dataset.gcps[0]
    return from_gcps(points) if dataset.transform.is_identity and len(points) > 2 else dataset.transform


def needs_warping(dataset: DatasetReader) -> bool:
    """Whether its control points lie more than a pixel from any one transform."""
    points, transform = dataset.gcps[0], transform_of(dataset)
    if transform == dataset.transform or transform.is_degenerate:
        return False
    misfits = [np.subtract(~transform @ (point.x, point.y), (point.col, point.row)) for point in points]
    return bool(np.abs(misfits).max() > 1)
