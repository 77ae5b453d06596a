import cv2
import numpy as np
import pytest

from agriseg.core.inference.plan import Plan
from agriseg.core.io.raster.mosaic import Mosaic
from agriseg.core.models import catalog


@pytest.mark.parametrize("enlargement", [1, 2])
def test_a_mosaic_that_was_exported_too_fine_is_mapped_at_the_size_of_its_detail(data, raster, enlargement):
    potato = Mosaic.open([str(data / "potato/field.tif")])
    bands, _ = potato.read(potato.grid, potato.grid.window.split(512, 512)[5])
    resized = [
        cv2.resize(band, None, fx=enlargement, fy=enlargement, interpolation=cv2.INTER_CUBIC)
        for band in bands.values()
    ]
    mosaic = Mosaic.open([str(raster(np.stack(resized), names=tuple(bands), cm=0.56 / enlargement))])
    card = catalog.read_card("weeds-rgb")
    assert Plan.make(mosaic, card).grid.pixel_cm == pytest.approx(0.56, rel=0.1)
    assert Plan.make(mosaic, card, resolution_cm=0.3).grid.pixel_cm == pytest.approx(0.3)
