"""The scores of a weed map's prescription."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from agriseg import assess, spray, vectorize
from agriseg.core.io import limits

NAMES = ("weed_sprayed", "saving", "label_saving")
SPRAYED_M2 = 2.25  # For one weed in the middle of a cell: that cell and the eight around it.


def field(*weeds):
    """10 x 6 m at 2 cm. A weed is the lane and column of its 50 cm cell, and its side in pixels."""
    classes = np.zeros((300, 500), np.uint8)
    classes[:5] = 1
    for lane, column, side in weeds:
        classes[25 * lane + 10 :, 25 * column + 10 :][:side, :side] = 2
    return classes


@pytest.fixture
def score(raster):
    def run(mapped, labelled, **options):
        files = raster(mapped, "map.tif", cm=2), raster(labelled, "labels.tif", cm=2)
        totals = assess(files[0], labels=files[1], **options).totals
        return [totals.get(name) for name in NAMES]

    return run


def test_a_missed_weed_a_false_one_and_a_speck(score, tmp_path):
    labelled = field((3, 3, 4), (8, 3, 4), (8, 8, 5))
    mapped = field((3, 3, 3), (3, 8, 3), (8, 8, 1))
    expected = [16 / 57, 1 - 2 * SPRAYED_M2 / 60, 1 - 3 * SPRAYED_M2 / 60]
    assert score(mapped, labelled, output=tmp_path / "report.html") == pytest.approx(expected)
    assert "<b>0.281</b>Weed area sprayed" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("by_area", [False, True])
def test_unlabelled_ground_counts_for_nothing(score, layer, by_area):
    mapped, labelled, options = field((3, 3, 4), (8, 14, 4)), field((3, 3, 4), (8, 17, 4)), {}
    if by_area:
        options["area"] = layer([shapely.box(500_000, 4_499_994, 500_007, 4_500_000)])
    else:
        labelled[:, 350:] = 255
    assert score(mapped, labelled, **options) == pytest.approx([1, 1 - SPRAYED_M2 / 42, 1 - SPRAYED_M2 / 42])


def test_a_clean_field_has_a_saving_but_no_share_of_weed(score):
    assert score(field((3, 3, 4)), field()) == [None, pytest.approx(1 - SPRAYED_M2 / 60), pytest.approx(1)]


def test_other_scores_stand_where_no_prescription_can_be_made(score, monkeypatch, caplog):
    monkeypatch.setattr(limits, "CELLS", 10)
    assert score(field((3, 3, 4)), field((3, 3, 4))) == [None] * 3 and "none is scored" in caplog.text


def test_only_weeds_of_a_known_size_are_scored(score, raster):
    classes = field((3, 3, 4))
    assert score(classes, classes, only="crop") == [None] * 3
    plain = raster(classes, "plain.tif", crs=None)
    assert "saving" not in assess(plain, labels=plain).totals


@settings(max_examples=4)
@given(st.integers(0, 999))
def test_rasters_and_polygons_score_what_spray_does_with_them(raster, layer, tmp_path, seed):
    """The map has a hole, which is sprayed; and pixels finer than the labels', whose specks are smaller."""
    rng = np.random.default_rng(seed)
    mapped = field(*rng.integers(1, (12, 20, 7), (12, 3)))
    mapped[100:160, 200:260] = 255
    classes = raster(mapped, "map.tif", cm=2)
    labels = raster(field((5, 9, 5))[::5, ::5], "labels.tif", cm=10)
    weeds = vectorize(classes, tmp_path / "weeds.gpkg", values="2", overwrite=True).output
    boundary = layer([shapely.box(500_000, 4_499_994, 500_010, 4_500_000)])
    done = spray(weeds, tmp_path / "rx.gpkg", field=boundary, rate=100, overwrite=True)
    for result in (classes, weeds):
        found = assess(result, labels=labels)
        assert (found.weed_sprayed, 100 * found.saving) == pytest.approx((1, done.saving_pct))
