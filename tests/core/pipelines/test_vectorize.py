import geopandas
import numpy as np
import pytest
import shapely

from agriseg import InputError
from agriseg.core.pipelines import vectorize
from agriseg.jobs import VectorizeJob

CLASSES = np.uint8([[1, 1, 0, 2], [0, 0, 1, 2], [255, 0, 0, 2]])


@pytest.fixture
def polygons(tmp_path):
    def run(path, **options):
        result = vectorize.run(VectorizeJob(path, tmp_path / "out.gpkg", overwrite=True, **options))
        return geopandas.read_file(result.output), result

    return run


def areas(found):
    return sorted(zip(found["class"], found.area_m2, strict=True))


def test_each_patch_of_each_class(polygons, raster):
    found, result = polygons(raster(CLASSES, cm=100))
    assert areas(found) == [(1, 1), (1, 2), (2, 3)]
    assert result.cover_pct == pytest.approx(600 / 11)


def test_chosen_classes_minimum_area_and_area_of_interest(polygons, raster, layer):
    path = raster(CLASSES, cm=100)
    assert areas(polygons(path, values="0,2", min_area=2)[0]) == [(0, 4), (2, 3)]
    assert areas(polygons(path, area=layer([shapely.box(500_001, 4_499_999, 500_009, 4_500_009)]))[0]) == [
        (1, 1),
        (2, 1),
    ]


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_other_types_with_their_own_no_data(polygons, raster, dtype):
    path = raster(np.array([[-1, 255, 300, -9999]], dtype), cm=100, nodata=-9999)
    assert areas(polygons(path)[0]) == [(-1, 1), (255, 1), (300, 1)]


def test_a_mask_of_0_and_255_is_ambiguous_until_named(polygons, raster):
    path = raster(np.uint8([[0, 255]]), cm=100)
    with pytest.raises(InputError, match="`values` 255"):
        polygons(path)
    assert areas(polygons(path, values="255")[0]) == [(255, 1)]


def test_split_gives_measured_crowns(polygons, raster, discs):
    found, _ = polygons(raster(np.uint8(discs((80, 120), [(40, 40, 20), (76, 40, 20)])[0] == 60)), split=True)
    assert found.diam_m.tolist() == pytest.approx([4, 4], abs=0.1)


def test_what_is_no_class_raster_is_refused(polygons, raster, discs):
    with pytest.raises(InputError, match="3 bands"):
        polygons(raster(discs((9, 9), [])))
    with pytest.raises(InputError, match="fractions"):
        polygons(raster(np.float32([[0.5]])))
