import numpy as np
import shapely

from agriseg.training.evaluation.matching import match_by_overlap
from agriseg.training.evaluation.metrics import TreeCounts


def make_boxes(*lefts):
    return np.array([shapely.box(left, 0, left + 10, 10) for left in lefts])


def test_the_best_fit_gives_way_if_that_makes_more_pairs():
    matches = match_by_overlap(make_boxes(0, -3), make_boxes(0, 3))
    assert matches.partners.tolist() == [1, 0]


def test_a_box_is_compared_with_the_bounds_of_a_crown():
    crown, label = np.array([shapely.Polygon([(0, 0), (10, 2), (2, 10)])]), make_boxes(0)
    assert match_by_overlap(crown, label).counts == TreeCounts(matched=0, mapped=1, labelled=1)
    assert match_by_overlap(crown, label, is_box=np.array([True])).counts.matched == 1
