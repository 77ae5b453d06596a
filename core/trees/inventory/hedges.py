"""Hedgerows, in which single trees cannot be told apart."""

import numpy as np
import shapely

from ...io.vector.shapes import centroids
from .lattice import as_xy
from .tree_rows import TreeRows

LONG, LONGER_THAN_USUAL = 2.2, 1.8  # A length over the shape's own width, and over the layer's typical one.
SHORTEST_GAP_M = 0.5
REGULAR = 0.7  # The share of links that are whole steps, in rows of single trees.


def stand_ins(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A place for each crown, but a string of places along a stretch of hedge; and the shape of each."""
    places, area = centroids(shapes) @ [1, 1j], shapely.area(shapes)
    length = 2 * shapely.minimum_bounding_radius(shapes)
    usual = np.median(area / length) * 4 / np.pi if len(shapes) else 0
    long = (length**2 > LONG * area * 4 / np.pi) & (length > LONGER_THAN_USUAL * usual)
    strings = [_string(shape, usual) for shape in shapes[long]]
    owners = np.repeat(np.flatnonzero(long), [len(string) for string in strings])
    return np.concatenate([places[~long], *strings]), np.r_[np.flatnonzero(~long), owners]


def _string(shape: shapely.Geometry, step: float) -> np.ndarray:
    outline = shapely.get_coordinates(shapely.segmentize(shape, step / 4)) @ [1, 1j]
    way = np.exp(0.5j * np.angle(((outline - outline.mean()) ** 2).sum()))
    along, across = as_xy(outline / way).T
    count = max(2, round(np.ptp(along) / step))
    slices = ((along - along.min()) / np.ptp(along) * count).astype(int).clip(max=count - 1)
    low, high = np.full((2, count), [[np.inf], [-np.inf]])
    np.minimum.at(low, slices, across)
    np.maximum.at(high, slices, across)
    middles, found = along.min() + (np.arange(count) + 0.5) * np.ptp(along) / count, high >= low
    return (middles[found] + 0.5j * (low[found] + high[found])) * way


def kinds(chains: TreeRows, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each block number: whether it is hedge, and whether it is single trees at whole steps.

    `shapes` has one for each of the chains' trees.
    """
    links, strides = chains.links, chains.strides

    def share(which: np.ndarray) -> np.ndarray:
        blocks, size = chains.block[links], chains.block.max(initial=0) + 1
        return np.bincount(blocks, which, size) / np.maximum(np.bincount(blocks, minlength=size), 1)

    regular = share((abs(strides - strides.round()) < 0.28) & (strides > 0.5)) >= REGULAR
    touching = share(shapely.dwithin(shapes[links], shapes[links + 1], SHORTEST_GAP_M))
    hedge = (share(shapes[links] == shapes[links + 1]) > 0.35) | (~regular & (touching > 0.6))
    return hedge, regular & ~hedge


def stretches(places: np.ndarray, shapes: np.ndarray, on_track: np.ndarray) -> list[tuple[str, shapely.Geometry]]:
    """One hedgerow as lines of hedge and of gap. `on_track` has a value for each link."""
    points, lines = as_xy(places), []
    bridges = shapely.shortest_line(shapes[:-1], shapes[1:])
    start, run = 0, [_tip(points[0], points[1], shapes[0])]
    for link in np.flatnonzero(shapely.length(bridges) >= SHORTEST_GAP_M).tolist():
        leaves, resumes = shapely.get_coordinates(bridges[link])
        lines.append(("hedge", shapely.LineString([*run, *points[start : link + 1], leaves])))
        lines += [] if on_track[link] else [("gap", bridges[link])]
        start, run = link + 1, [resumes]
    return [
        *lines,
        ("hedge", shapely.LineString([*run, *points[start:], _tip(points[-1], points[-2], shapes[-1])])),
    ]


def _tip(end: np.ndarray, before: np.ndarray, shape: shapely.Geometry) -> np.ndarray:
    """Where the row's line leaves its last shape."""
    way = (end - before) / np.linalg.norm(end - before)
    return end + way * ((shapely.get_coordinates(shape) - end) @ way).max()
