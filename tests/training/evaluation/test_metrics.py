import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from agriseg.training.evaluation.metrics import ConfusionMatrix, RocHistogram


def test_no_data_in_the_map_is_wrong_and_absent_classes_are_not_averaged():
    confusion = ConfusionMatrix.count(np.uint8([0, 0, 1, 1]), np.uint8([0, 0, 1, 255]), 3)
    assert confusion.unmapped.tolist() == [0, 1, 0]
    assert confusion.score_classes()["iou"].tolist() == [1, 0.5, 0]
    assert (confusion.score()["miou"], confusion.score()["accuracy"]) == (0.75, 0.75)


@given(st.integers(0, 10**6), st.sampled_from([1, 0.01]))
def test_auc_is_the_chance_that_a_positive_scores_higher(seed, scale):
    rng = np.random.default_rng(seed)
    positive = np.arange(200) < 70
    scores = (rng.integers(0, 80, 200) + 20 * positive) * scale
    halves = RocHistogram.count(scores[::2], positive[::2]) + RocHistogram.count(scores[1::2], positive[1::2])
    assert halves.auc == pytest.approx(mannwhitneyu(scores[:70], scores[70:]).statistic / (70 * 130))
