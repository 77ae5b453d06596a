"""Where trees are missing: within rows, and just beyond their ends. Places and steps are complex: see `places`."""

from dataclasses import dataclass

import numpy as np
import shapely

from .groups import group_size
from .places import as_xy, find_nearest
from .tree_rows import TreeRows

# Beyond the end of a row.
SHORTEST_ROW_TREES = 3  # Fewer do not show where a row is heading.
END_NEIGHBOURS = 40  # The ends of the rows on both sides are looked for among this many nearest trees.
# In a regular planting, the line between two rows' ends passes through a place, or half or third steps from it.
IN_LINE_STEPS = 0.27
FAR_ROW_MARGIN_STEPS = 0.1  # Taken off a line that is drawn to the next row but one.
RAGGED_STEPS = 2  # If the rows on the two sides end this far apart, they show no edge.

ROOM_STEPS = 0.55  # A missing tree is further than this from the nearest standing one.
CROWN_RIM = 0.2  # How deep in a crown a missing tree may lie, as a share of the square root of the crown's area.
IN_VIEW_STEPS = 0.2  # A missing tree is further than this from the edge of the mapped ground.


@dataclass(frozen=True)
class Gaps:
    """Places in rows at which no tree stands."""

    places: np.ndarray
    beside: np.ndarray  # The index in row order of a tree in the same row.
    steps: np.ndarray  # How many places after that tree. It is -1 before the first tree of a row.

    def __getitem__(self, which: np.ndarray) -> Gaps:
        return Gaps(self.places[which], self.beside[which], self.steps[which])

    def __add__(self, other: Gaps) -> Gaps:
        return Gaps(
            np.r_[self.places, other.places], np.r_[self.beside, other.beside], np.r_[self.steps, other.steps]
        )


def find_missing_trees(
    rows: TreeRows, crowns: np.ndarray, regular: np.ndarray, on_track: np.ndarray, mapped: shapely.Geometry | None
) -> Gaps:
    """The gaps that count as missing trees. All `crowns`, also those in no row, and `mapped` are in metres.

    `regular` says for each block number whether its trees stand at whole steps, and `on_track` for each link
    whether it crosses a track.
    """
    skipped = np.maximum(rows.strides.round() - 1, 0).astype(int)
    skipped[on_track] = 0
    gaps = spread_along_links(rows, skipped)
    if not len(rows.links):
        return gaps
    gaps += _find_end_gaps(rows)
    gaps = gaps[regular[rows.block[gaps.beside]]]
    gaps = gaps[_has_room(rows, gaps)]
    gaps = gaps[~_is_under_crown(gaps, crowns)]
    if mapped:
        gaps = gaps[_is_in_view(rows, gaps, mapped)]
    return gaps


def spread_along_links(rows: TreeRows, counts: np.ndarray) -> Gaps:
    """For each link, as many evenly spaced places as `counts` says. They follow the curve of the row.

           .   x   .
        x      | bow   x
      o--------+---------o
    start    chord      end
    """
    beside = np.repeat(rows.links, counts)
    first_of_link = np.repeat(counts.cumsum() - counts, counts)
    steps = np.arange(len(beside)) - first_of_link + 1
    share = steps / np.repeat(counts + 1, counts)  # Of the way from the start to the end.

    # A parabola stands in for the arc. The bow is imaginary, so times the chord it points across the chord.
    turn_rad = np.angle(rows.step[beside + 1] / rows.step[beside])
    bow = -0.5j * turn_rad * share * (1 - share)
    start = rows.places[beside]
    chord = rows.places[beside + 1] - start
    return Gaps(start + chord * (share + bow), beside, steps)


def _find_end_gaps(rows: TreeRows) -> Gaps:
    """The place just beyond a row's end, if the rows beside it show that the planting goes that far.

    o  o  o  o          o  o  o  o  o         o  o  o  x
    o  o  o  x          o  o  o  o            o  o  o  o
    o  o  o  o          o  o  o               o  o  o  o
    a missing tree      a slanting edge       a missing corner
    """
    firsts = [span.start for span in rows.spans]
    lasts = [span.stop - 1 for span in rows.spans]
    beside = np.r_[firsts, lasts]
    steps = np.repeat([-1, 1], len(firsts))
    outwards = rows.step[beside] * steps
    gaps = Gaps(rows.places[beside] + outwards, beside, steps)
    far_right, right, left, far_left = _measure_row_ends(rows, gaps, outwards)

    # The edge of the planting is interpolated between a row on each side, and the outermost result counts.
    edge = np.fmax.reduce(
        [
            (left + right) / 2,
            (far_left + 2 * right) / 3 - FAR_ROW_MARGIN_STEPS,
            (far_right + 2 * left) / 3 - FAR_ROW_MARGIN_STEPS,
        ]
    )
    inside = (edge > -IN_LINE_STEPS) & (edge < 1 + IN_LINE_STEPS) & (abs(left - right) < RAGGED_STEPS)
    # The outermost row has neighbours on one side only, and both must end level with the place.
    left_corner = np.isnan(left) & (abs(right) < IN_LINE_STEPS) & (abs(far_right) < IN_LINE_STEPS)
    right_corner = np.isnan(right) & (abs(left) < IN_LINE_STEPS) & (abs(far_left) < IN_LINE_STEPS)
    has_heading = group_size(rows.row)[beside] >= SHORTEST_ROW_TREES
    return gaps[(inside | left_corner | right_corner) & has_heading]


def _measure_row_ends(rows: TreeRows, gaps: Gaps, outwards: np.ndarray) -> list[np.ndarray]:
    """How many steps beyond each gap the two rows on each side end, from right to left. NaN if there is no row."""
    _, nearest = find_nearest(rows.places, gaps.places, END_NEIGHBOURS)
    step = outwards[:, None]
    offsets = (rows.places[nearest] - gaps.places[:, None]) / step
    rows_to_left = (offsets.imag * abs(step) / rows.width[gaps.beside, None]).round()
    in_same_block = rows.block[nearest] == rows.block[gaps.beside, None]
    ends = []
    for side in (-2, -1, 1, 2):
        beyond = np.where(in_same_block & (rows_to_left == side), offsets.real, np.nan)
        ends.append(np.fmax.reduce(beyond, axis=1))
    return ends


def _has_room(rows: TreeRows, gaps: Gaps) -> np.ndarray:
    """A tree that stands a little out of line is in no row, but it is not missing."""
    distances, _ = find_nearest(rows.lattice.places, gaps.places, 1)
    return distances[:, 0] > ROOM_STEPS * abs(rows.step[gaps.beside])


def _is_under_crown(gaps: Gaps, crowns: np.ndarray) -> np.ndarray:
    """Crowns that are drawn as boxes overlap their neighbours' places, so only a crown's middle counts."""
    points = shapely.points(as_xy(gaps.places))
    gap, crown = shapely.STRtree(crowns).query(points, "within")
    depth_m = shapely.distance(points[gap], shapely.boundary(crowns[crown]))
    rim_m = CROWN_RIM * np.sqrt(shapely.area(crowns[crown]))
    covered = np.zeros(len(points), bool)
    covered[gap[depth_m > rim_m]] = True
    return covered


def _is_in_view(rows: TreeRows, gaps: Gaps, mapped: shapely.Geometry) -> np.ndarray:
    """Nothing is known to be missing where nothing was mapped."""
    points = shapely.points(as_xy(gaps.places))
    edge = mapped.boundary
    shapely.prepare([mapped, edge])
    margin_m = IN_VIEW_STEPS * abs(rows.step[gaps.beside])
    return shapely.contains(mapped, points) & ~shapely.dwithin(edge, points, margin_m)
