"""An orchard's totals, by block or by plot. Shapes are in metres."""

from dataclasses import dataclass

import numpy as np
import shapely

from ..mosaic.polygons import centres
from ..objects.overlay import clip, covered, dissolve
from .lattice import edges, nearest

MEANS = ("ndvi", "ndre", "height_m")
LONGEST_SIDE = 3  # Of the triangles between a block's trees, as a multiple of the usual.
FILLED = 0.5  # Blocks that take up this much of an area of interest are what it was drawn around.


@dataclass(frozen=True)
class Zones:
    """Plots or blocks."""

    shapes: np.ndarray
    trees: np.ndarray  # Pairs of a zone and a crown, as two rows.
    vacant: np.ndarray  # Pairs of a zone and a missing tree.
    ground_m2: np.ndarray  # What each was seen to take up. NaN if that is not known.
    canopy_m2: np.ndarray

    def count(self, pairs: np.ndarray) -> np.ndarray:
        return np.bincount(pairs[0], minlength=len(self.shapes))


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
    zones: Zones, crowns: np.ndarray, fields: dict[str, np.ndarray], checked: np.ndarray
) -> dict[str, np.ndarray]:
    """`checked` has the crowns among which missing trees could be told. What is not determined is empty."""
    (zone, tree), size = zones.trees, len(zones.shapes)
    count, area, unseen = zones.count(zones.trees), shapely.area(crowns), zones.ground_m2 == 0
    ground = np.where(unseen, np.nan, zones.ground_m2)
    missing = zones.count(zones.vacant)
    told = (np.bincount(zone, checked[tree], size) > 0) | (missing > 0) | (checked.all() & checked.any() & ~unseen)

    def mean(values: np.ndarray) -> np.ndarray:
        values = np.ma.filled(values.astype(float), np.nan)[tree]
        known = np.bincount(zone, np.isfinite(values), size)
        return np.bincount(zone, np.nan_to_num(values), size) / np.where(known, known, np.nan)

    sizes = np.split(area[tree][np.argsort(zone, kind="stable")], count.cumsum()[:-1])[:size]
    smallest, median, largest = (
        np.array([np.percentile(s, (0, 50, 100)) if len(s) else [np.nan] * 3 for s in sizes]).reshape(-1, 3).T
    )
    found = {
        "count": np.ma.masked_where(unseen & (count == 0), count),
        "missing": np.ma.masked_where(~told, missing),
        "area_ha": (zones.ground_m2 / 1e4).round(4),
        "per_ha": (1e4 * count / ground).round(1),
        "canopy_m2": np.where(unseen, np.nan, zones.canopy_m2).round(2),
        "cover_pct": (100 * zones.canopy_m2 / ground).round(2),
        "mean_m2": mean(area).round(2),
        "median_m2": median.round(2),
        "min_m2": smallest.round(2),
        "max_m2": largest.round(2),
        "diam_m": mean(2 * np.sqrt(area / np.pi)).round(2),
    }
    return found | {name: mean(fields[name]).round(3) for name in MEANS if name in fields}


def plots(shapes: np.ndarray, crowns: np.ndarray, missing: np.ndarray, mapped: shapely.Geometry | None) -> Zones:
    """Canopy is cut at a plot's edge."""
    seen = clip(shapes, mapped) if mapped else shapes
    return Zones(
        shapes, members(shapes, crowns), members(shapes, missing), shapely.area(seen), covered(seen, crowns)
    )


def blocks(
    given: np.ndarray, crowns: np.ndarray, missing: np.ndarray, mapped: shapely.Geometry | None, bounded: bool
) -> tuple[np.ndarray, Zones]:
    """Each block's value, and the blocks. Trees that are in none come last, under no value.

    If the `mapped` ground was `bounded` by the user, and is the orchard's own, the blocks share all of it.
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
    outlines = np.empty(len(values), object)
    for number in range(len(values)):
        own = crowns[zone == number]
        outlines[number] = (
            outline(own, missing[vacant == number]) if numbered[zone == number].any() else shapely.union_all(own)
        )

    # Trees in no row take up no ground that could be measured.
    measurable = ~np.ma.getmaskarray(values)
    if mapped:
        within = clip(outlines, mapped)
        if bounded and (not measurable.any() or shapely.area(within).sum() >= FILLED * mapped.area):
            within, measurable = _shares(mapped, crowns, zone, len(values)), np.ones(len(values), bool)
        outlines = np.where(shapely.is_empty(within), outlines, within)
    ground = np.where(measurable, shapely.area(outlines), np.nan)
    canopy = np.bincount(zone, shapely.area(dissolve(crowns)), len(values))
    trees, lacking = (np.stack([owner, np.arange(len(owner))]) for owner in (zone, vacant))
    return values, Zones(outlines, trees, lacking, ground, canopy)


def _shares(ground: shapely.Geometry, crowns: np.ndarray, zone: np.ndarray, count: int) -> np.ndarray:
    """The ground, each part given to the zone of the nearest tree."""
    if count < 2:
        return np.array([ground] * count, object)
    places, first = np.unique(centres(crowns).round(3), axis=0, return_index=True)
    cells = shapely.get_parts(
        shapely.voronoi_polygons(shapely.multipoints(places), extend_to=ground, ordered=True)
    )
    return clip(np.array([shapely.union_all(cells[zone[first] == number]) for number in range(count)]), ground)
