"""Our resampling gives what GDAL's warper does."""

import numpy as np
import pytest
from affine import Affine
from rasterio.warp import Resampling, reproject

from agriseg.core.io.raster.resample import resample, weigh_axis


@pytest.mark.parametrize(
    ("scale", "method"), [(3.7, Resampling.average), (1.3, Resampling.average), (0.6, Resampling.bilinear)]
)
def test_shrinking_is_an_area_average_and_enlarging_is_bilinear(scale, method):
    values = np.random.default_rng(0).uniform(0, 255, (1, 100, 100)).astype(np.float32)
    offset = 5.25
    axis = weigh_axis(range(20), scale, offset, source_size=100)
    needed = values[:, axis.start : axis.stop, axis.start : axis.stop]
    ours, valid = resample(needed, np.ones(needed.shape[1:], bool), axis, axis)

    source = Affine(1, 0, 1000, 0, -1, 1000)
    target = source @ Affine.translation(offset, offset) @ Affine.scale(scale)
    expected = np.zeros((1, 20, 20), np.float32)
    reproject(
        values, expected, src_transform=source, dst_transform=target, src_crs=3857, dst_crs=3857, resampling=method
    )
    assert valid.all()
    assert ours == pytest.approx(expected, abs=1e-3)
