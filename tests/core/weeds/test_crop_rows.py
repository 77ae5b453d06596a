import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st

from agriseg import map_weeds
from agriseg.core.weeds.close_look import NO_DESCRIPTIONS
from agriseg.core.weeds.crop_rows import find_crop_rows
from agriseg.core.weeds.evidence import FAMILIAR_BIAS, weigh_evidence
from agriseg.core.weeds.plants import Plants
from agriseg.core.weeds.position import weigh_position


def sow_rows(seed, angle, gap, pixel=0.03, size=260):
    """Plants, and each pixel's distance from the nearest row in metres."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((size, size)) * pixel
    off = np.abs((x * np.cos(angle) + y * np.sin(angle)) % gap - gap / 2)
    return np.float32(rng.random(off.shape) < np.where(off < 0.05, 0.6, 0.03)), off


@given(st.integers(0, 10**6), st.floats(0, np.pi), st.floats(0.3, 1.0))
def test_rows_are_found_at_any_angle_and_spacing(seed, angle, gap):
    plants, off = sow_rows(seed, angle, gap)
    rows = find_crop_rows(plants, np.ones_like(plants), 0.03)
    assert rows.clarity == 1
    assert (rows.nearness[off < 0.03] > 0).mean() > 0.97
    assert (rows.nearness[off > 0.12] < 0).mean() > 0.97


@given(st.integers(0, 10**6))
def test_scattered_plants_make_no_rows(seed):
    plants = np.float32(np.random.default_rng(seed).random((260, 260)) < 0.1)
    assert find_crop_rows(plants, np.ones_like(plants), 0.03).clarity == 0


def make_plants(cover, crop_share=0.5, valid=None):
    crop, weed = (np.uint8(cover * share * 254) for share in (crop_share, 1 - crop_share))
    return Plants.find(crop, weed, np.ones(cover.shape, bool) if valid is None else valid, pixel_cm=3)


def test_a_sure_network_and_a_closed_crop_are_left_alone():
    cover, _ = sow_rows(0, 1, 0.5)
    sure = make_plants(cover, crop_share=1)
    verdict = weigh_evidence(sure, sure.cover[:, None], NO_DESCRIPTIONS, use_rows=True)
    assert verdict.odds == pytest.approx(sure.odds + FAMILIAR_BIAS, abs=1e-3)
    closed = make_plants(np.ones_like(cover))
    assert not weigh_position(closed, closed.odds).odds.any()


def judge(plants):
    return weigh_evidence(plants, np.ones((len(plants.odds), 1)), NO_DESCRIPTIONS, use_rows=True).odds


def test_rows_are_crop_even_if_the_network_is_sure_that_they_are_weed():
    cover, off = sow_rows(0, 1, 0.5)
    plants = make_plants(cover, crop_share=0.01)
    odds, off = judge(plants), off[plants.places]
    assert (odds[off < 0.03] > 0).mean() > 0.9 and (odds[off > 0.15] < 0).mean() > 0.95


def test_a_plant_that_dwarfs_the_crop_is_a_weed_even_in_a_row():
    cover = np.zeros((260, 260), np.float32)
    cover[::2, 10::20] = 0.6
    cover[100:109, 106:115] = 1
    plants = make_plants(cover, crop_share=0.7)
    odds = plants.draw_map(judge(plants))
    assert (odds[101:108, 107:114] < 0).all() and (odds[:90][cover[:90] > 0] > 0).all()


def test_position_counts_less_in_a_corner_where_rows_are_short():
    cover, off = sow_rows(0, np.pi / 4, 0.5)
    plants = make_plants(cover)
    odds = weigh_position(plants, plants.odds).odds
    along_diagonal, in_row = np.add(*plants.places), off[plants.places] < 0.03
    in_corner, in_middle = along_diagonal < 50, np.abs(along_diagonal - 260) < 30
    assert odds[in_row & in_corner].mean() < 0.7 * odds[in_row & in_middle].mean()


def test_separate_pieces_of_ground_have_rows_of_their_own():
    (left, left_off), (right, right_off) = sow_rows(0, 0.2, 0.5), sow_rows(1, 1.3, 0.6)
    valid = np.ones((260, 520), bool)
    valid[:, 258:262] = False
    plants = make_plants(np.hstack([left, right]) * valid, valid=valid)
    odds = weigh_position(plants, plants.odds).odds
    off = np.hstack([left_off, right_off])[plants.places]
    assert (odds[off < 0.03] > 0).mean() > 0.95 and (odds[off > 0.15] < 0).mean() > 0.95


@given(st.integers(0, 10**6))
def test_evidence_spreads_through_a_plant_and_no_further(seed):
    cover = np.zeros((9, 20), np.float32)
    cover[2:6, 2:6] = cover[2:6, 10:14] = 1
    plants = make_plants(cover)
    is_left = plants.places[1] < 8
    evidence = np.random.default_rng(seed).normal(0, 1, len(is_left)) * is_left
    spread = plants.spread(evidence)
    assert not spread[~is_left].any()
    assert spread[is_left].std() < 0.75 * evidence[is_left].std()


@pytest.fixture
def mapped(raster, toy_model, tmp_path):
    """A field at 2 cm whose plants a model cannot tell apart. Weeds are paler, and some stand in the rows."""
    model = toy_model(("ndvi",), ("soil", "crop", "weed"), [[-40], [0], [0]], [26, 0, -0.2])
    y, x = np.indices((700, 700))
    crop = (x % 25 < 6) & (y % 10 < 6)
    weeds = np.random.default_rng(0).random((140, 140)).repeat(5, 0).repeat(5, 1) < 0.04
    weeds &= (x % 25 >= 10) & (x % 25 < 20)
    in_row = crop & (y % 230 < 10)
    red = np.select([weeds | in_row, crop], [45, 20], 100)
    mosaic = raster(np.uint8([np.where(weeds | crop, 200, 110), red]), names=("nir", "red"), cm=2)

    def run(**options):
        done = map_weeds(
            mosaic, tmp_path / "w", classes=tmp_path / "c", model=model, resolution=2, overwrite=True, **options
        )
        with rasterio.open(done.outputs["classes"]) as classes:
            whole_field = classes.window(500_000, 4_499_986, 500_014, 4_500_000).round()
            return classes.read(1, window=whole_field, boundless=True)

    return run, crop & ~in_row, weeds, in_row


def test_plants_off_the_rows_are_weeds_and_show_which_in_the_rows_are(mapped):
    run, crop, weeds, in_row = mapped
    found = run()
    assert (found[weeds] == 2).mean() > 0.95
    assert (found[crop] == 1).mean() > 0.95
    assert not found[~(crop | weeds | in_row)].any()
    sensitive = run(sensitivity=80)
    assert (sensitive[in_row] == 2).mean() > (sensitive[crop] == 2).mean() + 0.2
    assert not (run(no_rows=True) == 2).any()


def test_fallow_and_sensitivity(mapped):
    run, crop, weeds, in_row = mapped
    assert np.array_equal(run(fallow=True), 2 * (crop | weeds | in_row))
    assert [(run(sensitivity=level, no_rows=True)[weeds] == 2).mean() for level in (40, 60)] == [0, 1]


def test_the_area_of_interest_changes_no_pixel(mapped, layer):
    run, *_ = mapped
    part = run(area=layer([shapely.box(500_001, 4_499_996, 500_004, 4_499_999)]))
    inside = part != 255
    assert inside.sum() == 150**2
    assert np.array_equal(part[inside], run()[inside])
