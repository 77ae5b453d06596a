"""The terrain that is estimated under a surface model."""

import numpy as np
import pytest

from agriseg.core.io.raster.files import open_raster
from agriseg.core.io.raster.grid import Grid
from agriseg.core.io.raster.heights import HeightModel
from agriseg.core.io.raster.terrain import estimate_terrain
from agriseg.core.io.raster.window import Window


def test_a_slope_is_found_under_an_orchard_in_any_window(raster):
    rows, columns = np.indices((800, 800))
    slope = 900 + 0.02 * columns - 0.01 * rows
    is_tree = np.hypot(columns % 30 - 15, rows % 30 - 15) < 9
    path = raster(np.float32(slope + 3 * is_tree), "dsm.tif", cm=20)
    with open_raster(str(path)) as dataset:
        grid = Grid.from_dataset(dataset)
    surface = HeightModel.open(path, grid, pixel_cm=None)

    window = Window(333, 351, 470, 440)
    whole, _ = estimate_terrain(surface.read, grid, grid.window)
    part, known = estimate_terrain(surface.read, grid, window)
    assert known.all()
    assert part == pytest.approx(slope[window.slices_in(grid.window)], abs=0.02)
    assert part == pytest.approx(whole[window.slices_in(grid.window)], abs=0.001)
