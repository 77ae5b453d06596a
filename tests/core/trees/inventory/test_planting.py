"""Rows and missing trees, in plantings whose right answers are known and in real ones."""

from collections import Counter

import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from agriseg.core.io.vector.shapes import centroids
from agriseg.core.trees.inventory.lattice import fit_lattice
from agriseg.core.trees.inventory.planting import Planting


def grid(rows, trees, along=4.0, between=6.0, turn=0.0, stagger=0.0, bend=0.0, jitter=0.0, seed=0):
    """Places as complex numbers, a row of the array for each row of trees."""
    row, position = np.indices((rows, trees))
    x, y = (position + row * stagger % 1) * along, row * between
    places = 1j * (y + 1 / bend) * np.exp(-1j * x * bend) if bend else x + 1j * y
    shake = np.random.default_rng(seed).normal(0, jitter, (2, rows, trees))
    return (places + shake[0] + 1j * shake[1]) * np.exp(1j * turn)


def crowns(places, radius=1.4):
    return shapely.buffer(shapely.points(places.real.ravel(), places.imag.ravel()), radius, quad_segs=4)


def places_of(shapes):
    return centroids(shapes) @ [1, 1j]


def find_missing(shapes, mapped=None):
    return places_of(Planting.find(shapes, mapped=mapped).missing.geometry.to_numpy())


def near(first, second, distance):
    """For each of the first places, whether one of the second is within the distance."""
    return abs(first[:, None] - second).min(1, initial=np.inf) < distance


@given(
    st.floats(0, np.pi),
    st.floats(2.5, 6),
    st.floats(1.2, 2.5),
    st.sampled_from([0, 0.5, 0.3]),
    st.sampled_from([0, 1 / 200]),
    st.integers(0, 999),
)
def test_rows_positions_and_gaps_at_any_angle_staggered_or_curved(turn, along, ratio, stagger, bend, seed):
    places = grid(9, 24, along, along * ratio, turn, stagger, bend, 0.03 * along, seed)
    gone = np.random.default_rng(seed).random(places.shape) < 0.07
    gone[:, [0, -1]] = False
    found = Planting.find(crowns(places[~gone], 0.35 * along))
    for name, truth in zip(("row", "position"), np.indices(places.shape), strict=True):
        numbers, truth = found.numbers[name].fillna(0).to_numpy(int), truth[~gone]
        assert np.array_equal(numbers, truth + 1) or np.array_equal(numbers, truth.max() + 1 - truth)
    assert len(found.missing) == gone.sum()
    assert near(places[gone], places_of(found.missing.geometry.to_numpy()), 0.2 * along).all()


def test_square_planting_has_rows_the_long_way_unless_told():
    trees = crowns(grid(6, 15, 5, 5))
    assert Planting.find(trees).blocks[1] == [1, 6, 90, 0, 90, "5.0", "5.0"]
    assert Planting.find(trees, direction=5).blocks[1] == [1, 15, 90, 0, 0, "5.0", "5.0"]


@pytest.mark.parametrize("apart", [9, 30])
def test_blocks_that_differ_get_their_own_direction_and_spacing(apart):
    north = grid(14, 18, 3, 5, np.radians(55)).ravel()
    places = np.r_[grid(10, 20).ravel(), north[north.imag > 20] + 50 + (34 + apart) * 1j]
    _, first, second = Planting.find(crowns(places)).blocks
    assert (first[3:], second[1:]) == ([0, 35, "3.0", "5.0"], [10, 200, 0, 90, "4.0", "6.0"])


@pytest.mark.parametrize(("width", "slope"), [(4, 0), (6.5, 0), (12, 0), (7, 0.5), (9, -0.9)])
@pytest.mark.parametrize("rows", [4, 20])
def test_a_track_has_no_missing_trees_but_a_dead_patch_has(width, slope, rows):
    places = grid(rows, 70, jitter=0.1)
    gone = abs(places.real - 140 - slope * places.imag) < width / 2
    gone[1:3, 3:6] = True
    found = find_missing(crowns(places[~gone]))
    assert len(found) == 6 and near(found, places[1:3, 3:6].ravel(), 1).all()


@given(st.floats(0, np.pi))
def test_a_headland_at_any_angle_has_next_to_no_missing_trees(turn):
    places = grid(40, 60, jitter=0.1).ravel()
    inside = (grid(40, 60).ravel() - places.mean()) * np.exp(1j * turn)
    kept = (abs(inside.real) < 71) & (abs(inside.imag) < 60)
    # A corner that is cut off by one tree looks like a missing one.
    assert len(find_missing(crowns(places[kept]))) <= 4


@pytest.mark.parametrize("pieces", [False, True])
def test_hedgerows_give_stretches_and_gap_lengths(pieces):
    rng, hedges = np.random.default_rng(0), []
    for row in range(6):
        for start, end in {2: [(0, 20), (23.5, 60)], 4: [(0, 41), (48, 60)]}.get(row, [(0, 60)]):
            cuts = start + np.cumsum(rng.uniform(1, 4.5, 60))
            cuts = [start, *cuts[cuts < end - 1][: 60 * pieces], end]
            hedges += list(shapely.box(cuts[:-1], 4 * row, cuts[1:], 4 * row + 1.4))
    found = Planting.find(np.array([shapely.affinity.rotate(hedge, 25, (0, 0)) for hedge in hedges]))
    lengths, kinds = found.lines["length_m"], found.lines["kind"]
    assert sorted(lengths[kinds == "gap"]) == pytest.approx([3.5, 7], abs=0.01)
    assert found.missing.empty
    assert (kinds == "hedge").sum() == 8 and lengths[kinds == "hedge"].sum() == pytest.approx(349.5, rel=0.02)
    assert found.blocks[1][1:] == [6, len(hedges), "not determined", 65, "hedge", "4.0"]


@given(st.integers(0, 9999), st.integers(0, 500), st.floats(0, 3.5))
def test_scattered_trees_make_no_rows(seed, count, room):
    places = np.random.default_rng(seed).uniform(0, 5 * count**0.5, (count, 2)) @ [1, 1j]
    crowded = np.triu(abs(places[:, None] - places) < room, 1).any(0)
    found = Planting.find(crowns(places[~crowded]))
    assert found.numbers["row"].count() <= 0.05 * count
    assert found.missing.empty


def test_one_line_of_trees_is_one_row():
    found = Planting.find(crowns(np.delete(grid(1, 14).ravel(), 6)))
    assert found.blocks[1][1:4] == [1, 13, 1]
    assert places_of(found.missing.geometry.to_numpy()) == pytest.approx([24])


REGULAR = [
    *(f"olive/grove_{n}.crowns" for n in ("t01", "t02", "t06", "t11", "v11", "v13", "v14")),
    "citrus/block_05.boxes",
]


def test_trees_taken_out_of_real_orchards_are_found(data):
    """False gaps are those that are neither at a removed tree nor found in the whole orchard too."""
    counts = Counter()
    for name in REGULAR:
        trees = np.array(geopandas.read_file(data / f"{name}.gpkg").make_valid())
        trees = shapely.transform(trees, lambda points: points - points.min(0))
        places, own = places_of(trees), find_missing(trees)
        half = np.median(np.sort(abs(places[:, None] - places))[:, 1]) / 2
        inner = shapely.contains_xy(
            shapely.multipoints(centroids(trees)).convex_hull.buffer(-1.2 * half), *centroids(trees).T
        )
        for seed in range(100, 120):
            out = np.random.default_rng(seed).permutation(len(trees))[: round(0.05 * len(trees))]
            found = find_missing(np.delete(trees, out))
            hit = near(places[out], found, half)
            false = ~near(found, np.r_[places[out], own], half)
            counts.update(removed=len(out), found=hit.sum(), false=false.sum())
            counts.update(removed_inside=inner[out].sum(), found_inside=hit[inner[out]].sum())
    print("\n" + ", ".join(f"{name}: {count}" for name, count in counts.items()))
    assert counts["found_inside"] >= 0.95 * counts["removed_inside"]
    assert counts["found"] >= 0.85 * counts["removed"]
    assert counts["false"] <= 0.1 * counts["found"]


def test_a_long_gap_in_a_curved_row_follows_the_curve():
    places = grid(7, 40, bend=1 / 120)
    gone = np.zeros(places.shape, bool)
    gone[3, 16:23] = True
    missing = find_missing(crowns(places[~gone]))
    assert len(missing) == 7 and near(places[gone], missing, 0.3).all()  # The chord passes 1.2 m away.


def test_more_trees_than_a_32_bit_index_of_their_steps_holds():
    """Every step of a scattered tree is a family of its own."""
    scattered = np.random.default_rng(0).uniform(100, 1000, (20_000, 2)) @ [1, 1j]
    lattice = fit_lattice(np.r_[scattered, grid(8, 12).ravel()])
    assert (lattice.block[-96:] >= 0).all()


@pytest.mark.parametrize("gone", [(3, 0), (3, 11), (0, 0), (6, 0)])
def test_a_tree_is_missed_at_the_end_of_a_row_and_in_a_corner(gone):
    places = grid(7, 12)
    assert find_missing(crowns(places[places != places[gone]])) == pytest.approx([places[gone]], abs=0.01)


@pytest.mark.parametrize(("radius", "missing"), [(4.5, 1), (8, 0)])
def test_no_tree_is_missing_deep_under_the_crown_of_its_neighbour(radius, missing):
    places = grid(7, 12)
    trees = crowns(places).reshape(places.shape)
    trees[3, 4] = crowns(places[3, 4], radius)[0]
    assert len(find_missing(trees[places != places[3, 5]])) == missing


def test_a_tree_that_stands_out_of_line_is_not_missing():
    places = grid(7, 14, along=5, between=5.5)
    places[3, 5] += 2.5j
    found = Planting.find(crowns(places, 1))
    assert found.numbers["row"].count() == places.size - 1
    assert found.missing.empty


def test_a_stray_tree_between_two_rows_is_no_row():
    places = grid(7, 12)
    numbers = Planting.find(crowns(np.append(places, places[3, 5] + 2 + 3j), 1)).numbers
    assert numbers["row"].max() == 7
    assert numbers.iloc[-1].isna().all()


def test_no_tree_is_missing_from_rows_of_irregular_spacing():
    along = np.random.default_rng(0).uniform(2, 6, (6, 40))
    along[2, 20] = 12
    places = along.cumsum(axis=1) + 12j * np.arange(6)[:, None]
    found = Planting.find(crowns(places, 0.5), direction=90)
    assert found.numbers["row"].count() > 0.9 * places.size
    assert found.missing.empty


@pytest.mark.parametrize(("distance", "missing"), [(0.5, 0), (1.5, 1)])
def test_a_missing_tree_must_be_well_in_view(distance, missing):
    places = grid(7, 12)
    gone = places[3, 5]
    hole = shapely.Point(gone.real, gone.imag + distance + 1).buffer(1)
    mapped = shapely.box(-5, -5, 50, 42) - hole
    assert len(find_missing(crowns(places[places != gone]), mapped)) == missing


def hedge_gaps(broken_rows, mapped=None):
    """The lengths of the gaps in twelve hedgerows, some of which are open from 28 to 33 m."""
    hedges = [
        shapely.box(start, 4 * row, end, 4 * row + 1.4)
        for row in range(12)
        for start, end in ([(0, 28), (33, 60)] if row in broken_rows else [(0, 60)])
    ]
    lines = Planting.find(np.array(hedges), mapped=mapped).lines
    return lines["length_m"][lines["kind"] == "gap"].tolist()


def test_a_hedge_has_no_gap_where_it_was_not_mapped():
    everything = shapely.box(-5, -5, 65, 50)
    assert hedge_gaps([2], everything) == [5]
    assert hedge_gaps([2], everything - shapely.box(28, 7, 33, 10)) == []


def test_a_track_through_hedges_is_no_gap():
    assert hedge_gaps(range(3)) == [5, 5, 5]
    assert hedge_gaps(range(9)) == []
