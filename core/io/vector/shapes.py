"""Small steps on arrays of shapely geometries."""

import numpy as np
import shapely

M2_PER_HA = 10_000


def centroids(shapes: np.ndarray) -> np.ndarray:
    """The x and y of each shape's centre of area, as an array of shape (n, 2)."""
    points = shapely.centroid(shapes)
    return np.column_stack([shapely.get_x(points), shapely.get_y(points)])


def bounding_box(shapes: np.ndarray) -> shapely.Polygon:
    return shapely.box(*shapely.total_bounds(shapes))


def equivalent_diameter(area: np.ndarray | float) -> np.ndarray:
    """The diameter of a circle with this area."""
    return 2 * np.sqrt(area / np.pi)


def repair(shapes: np.ndarray) -> np.ndarray:
    """Valid copies of the shapes. One that is missing, or has no finite coordinates, becomes empty."""
    shapes = np.where(np.isfinite(shapely.length(shapes)), shapes, shapely.Polygon())
    broken = ~shapely.is_valid(shapes)
    # By structure, or overlapping parts would cancel.
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    shapes[mixed] = shapely.buffer(shapes[mixed], 0)
    return shapes
