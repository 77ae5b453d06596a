"""The zones that an orchard is totalled by: the user's plots, or else its blocks. Shapes are in metres."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from ...io.vector.shapes import centroids, equivalent_diameter
from ...polygonize.overlay import clip, covered_area, dissolve
from .places import delaunay_edges, find_nearest, places_of

LONGEST_SIDE = 3  # Of the triangles between a block's trees, as a multiple of the usual.
FLAT = 1e-3  # A triangle with less area than this, in squares of the usual side, lies along one row.
FILLED = 0.5  # Blocks that take up this much of an area of interest are what it was drawn around.
NUDGE_M = (1e-6, 1.3e-6)  # Off the line between two plots, whichever way that runs.


@dataclass(frozen=True)
class Zones:
    shapes: np.ndarray
    trees: pd.Series  # The number of a zone, indexed by that of a crown in it. Plots may share a crown.
    missing: pd.Series  # The same for missing trees.
    ground_m2: np.ndarray  # What each zone was seen to take up. NaN if that is not known.
    canopy_m2: np.ndarray


def zone_by_plots(
    plots: np.ndarray, crowns: np.ndarray, missing: np.ndarray, mapped: shapely.Geometry | None
) -> Zones:
    """A tree counts for the plot that holds its centre, but canopy is cut at a plot's edge."""
    seen = clip(plots, mapped) if mapped else plots
    trees, gaps = _find_plots(plots, crowns), _find_plots(plots, missing)
    return Zones(plots, trees, gaps, shapely.area(seen), covered_area(seen, crowns))


def _find_plots(plots: np.ndarray, shapes: np.ndarray) -> pd.Series:
    centres = shapely.points(centroids(shapes) + NUDGE_M)
    plot, shape = shapely.STRtree(centres).query(plots, "contains")
    return pd.Series(plot, shape)


def zone_by_blocks(
    blocks: pd.Series, crowns: np.ndarray, missing: np.ndarray, mapped: shapely.Geometry | None, bounded: bool
) -> tuple[pd.Series, Zones]:
    """Each zone's value among the crowns' `blocks`, and the zones. Trees in no block come last, with no value.

    If the `mapped` ground was `bounded` by the user, and is the orchard's own, the blocks share all of it.
    """
    zone, values = pd.factorize(blocks, sort=True, use_na_sentinel=False)
    in_block = blocks.notna().to_numpy()
    # A missing tree belongs with the nearest tree that has a block, or with the nearest of all if none has.
    hosts = in_block if in_block.any() else ~in_block
    if len(crowns):
        _, nearest = find_nearest(places_of(crowns[hosts]), places_of(missing), 1)
        missing_zone = zone[hosts][nearest[:, 0]]
    else:
        missing_zone = np.zeros(0, int)

    outlines = np.empty(len(values), object)
    for number in range(len(values)):
        own = zone == number
        if hosts[own].any():
            outlines[number] = outline_block(crowns[own], missing[missing_zone == number])
        else:
            outlines[number] = shapely.union_all(crowns[own])

    measurable = np.asarray(values.notna())  # Trees in no row take up no ground that could be measured.
    if mapped:
        seen = clip(outlines, mapped)
        if bounded and (not measurable.any() or shapely.area(seen).sum() >= FILLED * mapped.area):
            seen = _divide_ground(mapped, crowns, zone, len(values))
            measurable = np.ones(len(values), bool)
        outlines = np.where(shapely.is_empty(seen), outlines, seen)
    ground_m2 = np.where(measurable, shapely.area(outlines), np.nan)
    canopy_m2 = np.bincount(zone, shapely.area(dissolve(crowns)), len(values))
    return pd.Series(values), Zones(outlines, pd.Series(zone), pd.Series(missing_zone), ground_m2, canopy_m2)


def outline_block(crowns: np.ndarray, missing: np.ndarray) -> shapely.Geometry:
    """The ground that trees take up: between them, and half-way to where the next would stand.

    The ground between them is an alpha shape: the Delaunay triangles of their places that have no long side.
    """
    places = centroids(np.r_[crowns, missing])
    if len(places) < 4:
        return shapely.convex_hull(shapely.geometrycollections(crowns))
    starts, ends = places[delaunay_edges(places @ [1, 1j])]
    sides = np.linalg.norm(starts - ends, axis=1).reshape(-1, 3)
    longest = sides.max(axis=1)
    triangles = shapely.polygons(starts.reshape(-1, 3, 2)[longest < LONGEST_SIDE * np.median(longest)])
    triangles = triangles[shapely.area(triangles) > FLAT * np.median(sides) ** 2]
    if len(triangles) < len(places) / 2:  # One line of trees.
        return shapely.convex_hull(shapely.geometrycollections(crowns))

    spacing = np.sqrt(2 * np.median(shapely.area(triangles)))  # Each tree has the ground of two triangles.
    crown_width = equivalent_diameter(np.median(shapely.area(crowns)))
    between = shapely.make_valid(shapely.coverage_union_all(triangles))
    return shapely.buffer(between, max(spacing, crown_width) / 2, join_style="mitre", mitre_limit=2)


def _divide_ground(ground: shapely.Geometry, crowns: np.ndarray, zone: np.ndarray, count: int) -> np.ndarray:
    """A Voronoi partition: each part of the ground goes to the zone of the nearest tree."""
    if count < 2:
        return np.array([ground] * count, object)
    places, first = np.unique(centroids(crowns).round(3), axis=0, return_index=True)
    diagram = shapely.voronoi_polygons(shapely.multipoints(places), extend_to=ground, ordered=True)
    cells = shapely.get_parts(diagram)
    shares = [shapely.union_all(cells[zone[first] == number]) for number in range(count)]
    return clip(np.array(shares), ground)
