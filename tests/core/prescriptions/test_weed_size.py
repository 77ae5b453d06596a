import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from agriseg.core.prescriptions import weed_size
from agriseg.core.prescriptions.weed_size import GAP_M, SLACK, split_by_size


def specks(x, y=0.0, side=0.02):
    return np.atleast_1d(shapely.box(x, y, np.add(x, side), np.add(y, side)))


def count_small(weeds, min_weed_cm2=10):
    return len(split_by_size(np.array(weeds, object), min_weed_cm2)[1])


@pytest.mark.parametrize(("gap", "small"), [(0.05, 0), (0.06, 3)])
def test_near_patches_count_together(gap, small):
    assert count_small(specks(np.arange(3) * (0.02 + gap))) == small


def test_a_weed_of_exactly_the_smallest_size_is_kept():
    assert count_small(shapely.box(np.arange(50) * 1.1, 0, np.arange(50) * 1.1 + 0.05, 0.02)) == 0


def test_a_speck_belongs_to_a_large_weed_only_near_its_outline():
    ring = shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2)
    _, small = split_by_size(np.r_[[ring], specks([1.03, 1.5], 1.5)], 10)
    assert shapely.bounds(small)[:, 0].tolist() == [1.5]


def test_the_parts_of_a_dissolved_layer_are_judged_apart():
    assert count_small([shapely.multipolygons(specks(np.arange(9)))]) == 9


def test_points_and_lines_have_no_size_to_fall_short():
    assert count_small([shapely.Point(0, 0), shapely.LineString([(1, 1), (1, 1.01)])]) == 0


def test_a_dense_stand_is_settled_without_measuring_every_pair(monkeypatch):
    monkeypatch.setattr(weed_size, "_link_all", lambda *_: pytest.fail("every pair was measured"))
    assert count_small(specks(*np.indices((30, 30)).reshape(2, -1) * 0.004, side=0.002)) == 0


@given(st.integers(0, 999), st.integers(0, 120), st.sampled_from([0, 3, 10, 40]))
def test_clusters_are_those_of_all_pairwise_distances(seed, count, min_weed_cm2):
    rng = np.random.default_rng(seed)
    weeds = shapely.buffer(shapely.points(rng.random((count, 2))), rng.lognormal(-4.7, 0.7, count), quad_segs=2)
    _, clusters = connected_components(shapely.distance(weeds[:, None], weeds) <= GAP_M * SLACK)
    is_small = np.bincount(clusters, shapely.area(weeds) * 1e4 * SLACK)[clusters] < min_weed_cm2
    large, small = split_by_size(weeds, min_weed_cm2)
    assert large.tolist() == weeds[~is_small].tolist() and small.tolist() == weeds[is_small].tolist()
