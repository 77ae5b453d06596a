"""A vector layer in memory is a GeoDataFrame.

Its `attrs` name its source for messages, and hold its notes. Whole numbers have pandas's nullable types, so that
they stay whole when a value is missing.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyproj
import shapely
from geopandas import GeoDataFrame

from ....errors import InputError
from ..raster.grid import Grid, apply_affine, is_same_crs, parse_crs
from .notes import Notes, find_notes
from .shapes import bounding_box, repair

SOURCE, NOTES = "source", "agriseg_notes"  # Keys of `attrs`.
GEOPACKAGE_COLUMNS = ("fid", "geom")  # An export may repeat them as fields, which no GeoPackage can hold.
OUTLINE_STEPS = 200  # Before a change of CRS, no edge is longer than this part of the way around the layer.


def make_layer(
    shapes: np.ndarray,
    fields: Mapping[str, Any] | pd.DataFrame | None = None,
    crs: str | None = None,
    source: str = "",
) -> GeoDataFrame:
    """A layer whose rows are numbered from 0. The `fields` are in the order of the `shapes`."""
    table = fields.reset_index(drop=True) if isinstance(fields, pd.DataFrame) else fields
    layer = GeoDataFrame(table, index=pd.RangeIndex(len(shapes)), geometry=shapes, crs=parse_crs(crs))
    layer.attrs = {SOURCE: source}
    return layer


def shapes_of(layer: GeoDataFrame) -> np.ndarray:
    return layer.geometry.to_numpy()


def fields_of(layer: GeoDataFrame, without: tuple[str, ...] = ()) -> pd.DataFrame:
    """The attribute table. Names to leave out are in lower case, since most formats ignore case."""
    dropped = [name for name in layer.columns if name.lower() in without]
    return pd.DataFrame(layer.drop(columns=[layer.geometry.name, *dropped]))


def source_of(layer: GeoDataFrame) -> str:
    return layer.attrs[SOURCE]


def crs_of(layer: GeoDataFrame) -> str | None:
    """As the text that it was made from."""
    return layer.crs.srs if layer.crs else None


def notes_of(layer: GeoDataFrame) -> Notes:
    """The notes in the layer's CRS. Since they were written, it may have been reprojected or assigned another."""
    notes, written_in = find_notes(layer.attrs.get(NOTES, ""), layer.attrs.get(SOURCE, "the layer"))
    if not notes.mapped or is_same_crs(written_in, crs_of(layer)):
        return notes
    ground = make_layer(np.array([notes.mapped]), crs=written_in, source=layer.attrs.get(SOURCE, ""))
    (moved,) = repair(reproject(ground, crs_of(layer)))
    was_reprojected = layer.empty or moved.intersects(bounding_box(shapes_of(layer)))
    return replace(notes, mapped=moved) if was_reprojected and not moved.is_empty else notes


def attach_notes(layer: GeoDataFrame, notes: Notes) -> None:
    """They are kept as text, which pandas can copy cheaply and save in any format."""
    layer.attrs[NOTES] = notes.pack(crs_of(layer))


def extent_of(layer: GeoDataFrame) -> shapely.Geometry | None:
    """The box around the shapes, or else around the ground on which none was found."""
    if not layer.empty:
        return bounding_box(shapes_of(layer))
    mapped = notes_of(layer).mapped
    return mapped.envelope if mapped else None


def holds_points(layer: GeoDataFrame) -> bool:
    return not layer.empty and not shapely.get_dimensions(shapes_of(layer)).any()


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind == "O"


def to_floats(column: pd.Series) -> np.ndarray:
    """With NaN for a missing value."""
    return column.to_numpy(float, na_value=np.nan)


def reproject(layer: GeoDataFrame, crs: str | None, straight: bool = False) -> np.ndarray:
    """The shapes in another CRS. Those that have no place in it are empty.

    Unlike in `GeoDataFrame.to_crs`, a missing CRS is taken to be the other. And since long edges bend from one CRS
    to another, they get more vertices, unless they are to stay `straight`.
    """
    shapes = shapes_of(layer).copy()
    if is_same_crs(crs_of(layer), crs) or shapely.is_empty(shapes).all():
        return shapes
    try:
        transformer = pyproj.Transformer.from_crs(layer.crs, crs, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"Cannot transform {source_of(layer)} to the other inputs' CRS; save it in that CRS."
        ) from error
    if not straight:
        step = bounding_box(shapes).length / OUTLINE_STEPS
        long = shapely.length(shapes) > step
        shapes[long] = shapely.segmentize(shapes[long], step)
    shapes = shapely.transform(shapes, transformer.transform, interleaved=False)
    has_place = np.isfinite(shapely.bounds(shapes)).all(axis=1)
    return np.where(has_place, shapes, shapely.Polygon())


def to_pixels(layer: GeoDataFrame, grid: Grid) -> np.ndarray:
    """The shapes in a grid's pixels. Those that have no place in its CRS are empty."""
    return repair(apply_affine(reproject(layer, grid.crs), ~grid.transform))
