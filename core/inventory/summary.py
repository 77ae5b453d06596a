"""An orchard's totals, by block or by plot. Shapes are in metres."""

import numpy as np
import shapely

from ..mosaic.polygons import centres
from ..objects.overlay import covered
from .lattice import edges, nearest

MEANS = ("ndvi", "ndre", "height_m")
LONGEST_SIDE = 3  # Of the triangles between a block's trees, as a multiple of the usual.


def outline(crowns: np.ndarray, missing: np.ndarray) -> shapely.Geometry:
    """The ground that trees take up: between them, and half-way to where the next would stand."""
    places, radius = centres(np.r_[crowns, missing]), np.sqrt(np.median(shapely.area(crowns)) / np.pi)
    if len(places) < 4:
        return shapely.convex_hull(shapely.geometrycollections(crowns))
    first, second = places[edges(places @ [1, 1j])]
    sides, corners = np.linalg.norm(first - second, axis=1).reshape(-1, 3), first.reshape(-1, 3, 2)
    triangles = shapely.polygons(corners[sides.max(1) < LONGEST_SIDE * np.median(sides.max(1))])
    triangles = triangles[shapely.area(triangles) > 1e-3 * np.median(sides) ** 2]
    if len(triangles) < len(places) / 2:  # One line of trees.
        return shapely.convex_hull(shapely.geometrycollections(crowns))
    margin = max(np.sqrt(2 * np.median(shapely.area(triangles))) / 2, radius)
    between = shapely.make_valid(shapely.coverage_union_all(triangles))
    return shapely.buffer(between, margin, join_style="mitre", mitre_limit=2)


def members(zones: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Pairs of a zone and a shape whose middle is in it. On the line between two zones, it counts for one."""
    nudged = shapely.points(centres(shapes) + np.array([1e-6, 1.3e-6]))
    return shapely.STRtree(nudged).query(zones, "contains")


def totals(
    zones: np.ndarray, crowns: np.ndarray, fields: dict[str, np.ndarray], trees: np.ndarray, missing: np.ndarray
) -> dict[str, np.ndarray]:
    """`trees` pairs zones with crowns, and `missing` is the count in each zone."""
    zone, tree = trees
    count, ground = np.bincount(zone, minlength=len(zones)), shapely.area(zones)
    area, canopy = shapely.area(crowns), covered(zones, crowns)

    def mean(values: np.ndarray) -> np.ndarray:
        values = np.ma.filled(values.astype(float), np.nan)[tree]
        known = np.bincount(zone, np.isfinite(values), len(zones))
        return np.bincount(zone, np.nan_to_num(values), len(zones)) / np.where(known, known, np.nan)

    sizes = np.split(area[tree][np.argsort(zone, kind="stable")], count.cumsum()[:-1])[: len(zones)]
    smallest, median, largest = (
        np.array([np.percentile(s, (0, 50, 100)) if len(s) else [np.nan] * 3 for s in sizes]).reshape(-1, 3).T
    )
    found = {
        "count": count,
        "missing": missing,
        "area_ha": (ground / 1e4).round(4),
        "per_ha": (1e4 * count / ground).round(1),
        "canopy_m2": canopy.round(2),
        "cover_pct": (100 * canopy / ground).round(2),
        "mean_m2": mean(area).round(2),
        "median_m2": median.round(2),
        "min_m2": smallest.round(2),
        "max_m2": largest.round(2),
        "diam_m": mean(2 * np.sqrt(area / np.pi)).round(2),
    }
    return found | {name: mean(fields[name]).round(3) for name in MEANS if name in fields}


def blocks(given: np.ndarray, crowns: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each block's value and outline; and pairs of a block with its crowns, and with its missing trees.

    Trees that are in no block come last, under no value.
    """
    blank = np.ma.getmaskarray(given) | np.array(
        [value is None or value != value for value in np.ma.getdata(given)], bool
    )
    values, numbers = np.unique(np.ma.getdata(given)[~blank], return_inverse=True)
    zone = np.full(len(crowns), len(values))
    zone[~blank] = numbers
    values = np.ma.concatenate([values, np.ma.array(np.zeros(int(blank.any()), values.dtype), mask=True)])
    numbered = ~blank if len(numbers) else blank
    stands, lacks = (centres(shapes) @ [1, 1j] for shapes in (crowns[numbered], missing))
    vacant = zone[numbered][nearest(stands, lacks, 1)[1][:, 0]] if len(crowns) else np.zeros(0, int)
    missing = missing[: len(vacant)]
    outlines = [
        # Stray trees take up only their own ground.
        outline(crowns[zone == n], missing[vacant == n])
        if numbered[zone == n].any()
        else shapely.union_all(crowns[zone == n])
        for n in range(len(values))
    ]
    return (
        values,
        np.array(outlines, object),
        np.stack([zone, np.arange(len(zone))]),
        np.stack([vacant, np.arange(len(vacant))]),
    )
