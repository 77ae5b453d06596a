import numpy as np
import pytest

from agriseg import map_trees
from agriseg.core.trees.spacing import enforce_spacing
from agriseg.training.synthetic.layout import OrchardLayout
from agriseg.training.synthetic.orchard import generate_orchard


@pytest.mark.parametrize("crown_m", [1.2, 12])
def test_saplings_and_giants_are_counted_alike(raster, tmp_path, crown_m):
    scene = generate_orchard(3, 440, OrchardLayout(diameter=42, tree_gap=50, row_gap=62, missing=0))
    mosaic = raster(np.moveaxis(scene.image, 2, 0), cm=crown_m * 100 / 42)
    found = map_trees(mosaic, tmp_path / "trees.gpkg", min_area=0.1 * crown_m**2)
    assert found.count == pytest.approx((np.bincount(scene.crowns.ravel())[1:] > 180).sum(), rel=0.08)


def test_a_planting_distance_cuts_a_hedge_into_its_trees(raster, discs, green_model, tmp_path):
    hedge = raster(discs((80, 260), [(x, 40, 15) for x in range(30, 211)]))
    counts = [map_trees(hedge, tmp_path / f"{m}.gpkg", model=green_model, spacing=m).count for m in (None, 3, 2)]
    assert counts == [1, 7, 10]


def test_a_planting_distance_joins_the_parts_of_one_crown():
    crowns = np.zeros((40, 100), np.int32)
    crowns[5:35, 5:20], crowns[5:35, 20:35], crowns[5:35, 35:65] = 1, 2, 3
    joined = enforce_spacing(crowns, 32)
    assert joined[9, 9] == joined[9, 30] != joined[9, 50] and np.array_equal(joined > 0, crowns > 0)


def test_heights_settle_doubtful_canopy(raster, discs, toy_model, tmp_path):
    unsure = toy_model(("red", "green"), ("background", "canopy"), [[0, 0], [-10, 0]], [0, 2.6])
    mosaic = raster(discs((100, 200), [(50, 50, 20), (150, 50, 20)]))
    chm = raster(np.float32(discs((100, 200), [(50, 50, 20)])[1] == 140) * 3, "chm.tif")
    assert map_trees(mosaic, tmp_path / "a.gpkg", model=unsure).count == 2
    assert map_trees(mosaic, tmp_path / "b.gpkg", model=unsure, chm=chm).count == 1
