import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agriseg.core.io.raster.calibration import SOIL_LEVEL, calibrate_camera, calibrate_on_soil

RGB = ("red", "green", "blue")
SOIL, LEAF = {RGB: (150, 110, 80), ("nir", "red"): (90, 100)}, {RGB: (60, 110, 40), ("nir", "red"): (200, 30)}


def make_patch(rng, roles, cover=0.1):
    """(bands, pixels), with the plants first."""
    is_plant = np.arange(2000) < 2000 * cover
    colours = np.where(is_plant[:, None], LEAF[roles], SOIL[roles]).T
    return colours * rng.lognormal(0, 0.2, 2000) + rng.normal(0, 1, colours.shape)


def calibrate(patches, roles):
    """The first patch, calibrated on them all."""
    return np.array(
        list(calibrate_on_soil(patches, roles).apply(dict(zip(roles, patches[0], strict=True))).values())
    )


@given(st.integers(0, 10**6), st.sampled_from(list(SOIL)))
def test_gains_and_offsets_change_nothing(seed, roles):
    rng = np.random.default_rng(seed)
    patches = [make_patch(rng, roles) for _ in range(3)]
    gains, offsets = rng.lognormal(0, 2, (len(roles), 1)), rng.uniform(-30, 30, (len(roles), 1))
    changed = calibrate([(patch + offsets) * gains for patch in patches], roles)
    assert np.allclose(changed, calibrate(patches, roles), atol=1e-6)


def test_soil_becomes_grey_in_sun_and_shade():
    soil = calibrate([make_patch(np.random.default_rng(0), RGB)], RGB)[:, 200:]
    assert soil.mean() == pytest.approx(SOIL_LEVEL, abs=0.05)
    assert np.ptp(soil, axis=0).mean() < 0.02


@pytest.mark.parametrize("roles", SOIL)
def test_water_and_closed_stands_have_no_say(roles):
    rng = np.random.default_rng(0)
    field = [make_patch(rng, roles) for _ in range(3)]
    lake = [rng.normal(20, 2, field[0].shape) for _ in range(6)]
    stand = [make_patch(rng, roles, cover=1) for _ in range(6)]
    assert np.abs(calibrate(field + lake + stand, roles) - calibrate(field, roles)).mean() < 0.02


def test_leaves_get_the_same_ndvi_on_smooth_and_on_rough_soil():
    roles = "nir", "red"
    rng = np.random.default_rng(0)
    colours = np.where(np.arange(2000)[:, None] < 200, (200, 80), SOIL[roles]).T
    ratios = []
    for roughness in (0.02, 0.05):
        nir, red = calibrate([colours * rng.lognormal(0, roughness, 2000)], roles)[:, :200].mean(axis=1)
        ratios.append(nir / red)
    assert ratios[0] == pytest.approx(ratios[1], rel=0.2) and 4 < ratios[0] < 6


def test_ground_with_no_texture_is_soil():
    assert (calibrate([np.full((3, 500), 77.0)], RGB) == SOIL_LEVEL).all()


def test_plants_stay_green_on_soil_of_one_colour():
    patch = make_patch(np.random.default_rng(0), RGB)
    patch[:, 200:] = np.reshape(SOIL[RGB], (3, 1))
    red, green, blue = calibrate([patch], RGB)[:, :200].mean(axis=1)
    assert green > 1.2 * max(red, blue) > 0


@pytest.mark.parametrize("roles", SOIL)
def test_a_shore_does_not_set_the_black_level(roles):
    rng = np.random.default_rng(0)
    colours = np.where(np.arange(2000)[:, None] < 200, LEAF[roles], SOIL[roles]).T
    field = [colours * rng.lognormal(0, 0.1, 2000) + rng.normal(0, 1, colours.shape) for _ in range(8)]
    shore = [np.hstack([patch[:, :1500], rng.normal(-100, 2, (len(roles), 500))]) for patch in field[:3]]
    assert np.abs(calibrate(field + shore, roles) - calibrate(field, roles)).mean() < 0.01


def test_linear_colours_are_calibrated_as_their_photograph_is():
    photograph = make_patch(np.random.default_rng(0), RGB)
    found = [
        calibrate_camera([patch], RGB).apply(dict(zip(RGB, patch, strict=True)))["green"]
        for patch in (photograph, 0.3 * photograph**2.2)
    ]
    assert found[1] == pytest.approx(found[0], abs=1e-6)
