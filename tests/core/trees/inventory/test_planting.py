"""Rows and missing trees, in plantings whose right answers are known and in real ones."""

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


def near(first, second, distance):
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
    assert (
        len(found.missing.geometry.to_numpy()) == gone.sum()
        and near(places[gone], places_of(found.missing.geometry.to_numpy()), 0.2 * along).all()
    )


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
    found = places_of(Planting.find(crowns(places[~gone])).missing.geometry.to_numpy())
    assert len(found) == 6 and near(found, places[1:3, 3:6].ravel(), 1).all()


@given(st.floats(0, np.pi))
def test_a_headland_at_any_angle_has_next_to_no_missing_trees(turn):
    places = grid(40, 60, jitter=0.1).ravel()
    inside = (grid(40, 60).ravel() - places.mean()) * np.exp(1j * turn)
    kept = (abs(inside.real) < 71) & (abs(inside.imag) < 60)
    # A corner that is cut off by one tree looks like a missing one.
    assert len(Planting.find(crowns(places[kept])).missing.geometry.to_numpy()) <= 4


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
    assert sorted(lengths[kinds == "gap"]) == pytest.approx([3.5, 7], abs=0.01) and not len(
        found.missing.geometry.to_numpy()
    )
    assert (kinds == "hedge").sum() == 8 and lengths[kinds == "hedge"].sum() == pytest.approx(349.5, rel=0.02)
    assert found.blocks[1][1:] == [6, len(hedges), "not determined", 65, "hedge", "4.0"]


@given(st.integers(0, 9999), st.integers(0, 500), st.floats(0, 3.5))
def test_scattered_trees_make_no_rows(seed, count, room):
    places = np.random.default_rng(seed).uniform(0, 5 * count**0.5, (count, 2)) @ [1, 1j]
    crowded = np.triu(abs(places[:, None] - places) < room, 1).any(0)
    found = Planting.find(crowns(places[~crowded]))
    assert found.numbers["row"].count() <= 0.05 * count and not len(found.missing.geometry.to_numpy())


def test_one_line_of_trees_is_one_row():
    found = Planting.find(crowns(np.delete(grid(1, 14).ravel(), 6)))
    assert found.blocks[1][1:4] == [1, 13, 1] and places_of(found.missing.geometry.to_numpy()) == pytest.approx(
        [24]
    )


REGULAR = [
    *(f"olive/grove_{n}.crowns" for n in ("t01", "t02", "t06", "t11", "v11", "v13", "v14")),
    "citrus/block_05.boxes",
]


def test_trees_taken_out_of_real_orchards_are_found(data):
    """False gaps are those that are neither at a removed tree nor found in the whole orchard too."""
    counts = np.zeros(5, int)
    for name in REGULAR:
        trees = np.array(geopandas.read_file(data / f"{name}.gpkg").make_valid())
        trees = shapely.transform(trees, lambda points: points - points.min(0))
        places, own = places_of(trees), places_of(Planting.find(trees).missing.geometry.to_numpy())
        half = np.median(np.sort(abs(places[:, None] - places))[:, 1]) / 2
        inner = shapely.contains_xy(
            shapely.multipoints(centroids(trees)).convex_hull.buffer(-1.2 * half), *centroids(trees).T
        )
        for seed in range(100, 120):
            out = np.random.default_rng(seed).permutation(len(trees))[: round(0.05 * len(trees))]
            found = places_of(Planting.find(np.delete(trees, out)).missing.geometry.to_numpy())
            hit, false = near(places[out], found, half), ~near(found, np.r_[places[out], own], half)
            counts += [len(out), hit.sum(), inner[out].sum(), hit[inner[out]].sum(), false.sum()]
    print("\nremoved, found; of those inside the outer trees, found; false:", counts)
    assert counts[3] >= 0.95 * counts[2] and counts[1] >= 0.85 * counts[0] and counts[4] <= 0.1 * counts[1]


def test_a_long_gap_in_a_curved_row_follows_the_curve():
    places = grid(7, 40, bend=1 / 120)
    gone = np.zeros(places.shape, bool)
    gone[3, 16:23] = True
    missing = places_of(Planting.find(crowns(places[~gone])).missing.geometry.to_numpy())
    assert len(missing) == 7 and near(places[gone], missing, 0.3).all()  # The chord passes 1.2 m away.


def test_more_trees_than_a_32_bit_index_of_their_steps_holds():
    """Every step of a scattered tree is a family of its own."""
    scattered = np.random.default_rng(0).uniform(100, 1000, (20_000, 2)) @ [1, 1j]
    lattice = fit_lattice(np.r_[scattered, grid(8, 12).ravel()])
    assert (lattice.block[-96:] >= 0).all()
