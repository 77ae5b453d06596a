import numpy as np
import pytest

from agriseg.training.crowns import make_crown_targets
from agriseg.training.synthetic.field import generate_field
from agriseg.training.synthetic.layout import OrchardLayout
from agriseg.training.synthetic.lighting import Sun, cast_shadows
from agriseg.training.synthetic.orchard import generate_orchard
from agriseg.training.synthetic.plants import BANDS, CROP, SOIL, WEED


def test_scenes_repeat_from_their_seeds():
    assert np.array_equal(generate_orchard(5, 96).image, generate_orchard(5, 96).image)
    assert not np.array_equal(generate_orchard(5, 96).image, generate_orchard(6, 96).image)
    assert np.array_equal(generate_field(5, 96).image, generate_field(5, 96).image)


def test_an_orchard_has_the_crowns_of_its_layout():
    crowns = generate_orchard(1, 320, OrchardLayout(diameter=30, tree_gap=50, row_gap=60, missing=0)).crowns
    _, areas = np.unique(crowns, return_counts=True)
    assert np.median(areas) == pytest.approx(np.pi * 15**2, rel=0.3)

    core = make_crown_targets(crowns)[..., 1]
    central_crowns = np.unique(crowns[100:200, 100:200])[1:]
    assert all(core[crowns == number].max() == 1 for number in central_crowns)


def test_generated_plants_are_brighter_than_soil_in_the_infrared():
    scene = generate_field(3)
    ratio = scene.image[..., BANDS.index("nir")] / scene.image[..., BANDS.index("red")]
    soil, crop, weed = (np.median(ratio[scene.classes == kind]) for kind in (SOIL, CROP, WEED))
    assert min(crop, weed) > 1.3 * soil


def test_a_pole_casts_a_shadow_of_its_own_length_away_from_a_sun_at_45_degrees():
    height = np.zeros((40, 40), np.float32)
    height[20, 30] = 10
    rows, columns = np.nonzero(cast_shadows(height, Sun(azimuth=0, elevation=np.pi / 4)))
    assert set(rows) == {20}
    assert list(columns) == list(range(21, 30))
