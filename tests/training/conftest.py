import numpy as np
import pytest
import shapely


@pytest.fixture
def grove(raster, discs):
    """A mosaic of 32 x 32 m with 25 round trees, and their outlines."""
    circles = [(32 + 64 * i, 32 + 64 * j, 14 + (i + 2 * j) % 7) for i in range(5) for j in range(5)]
    noise = np.random.default_rng(0).integers(0, 20, (3, 320, 320), np.uint8)
    crowns = [shapely.Point(500_000 + x / 10, 4_500_000 - y / 10).buffer(r / 10) for x, y, r in circles]
    return raster(discs((320, 320), circles) + noise), np.array(crowns)


@pytest.fixture
def rectangle():
    """Makes a rectangle from its sides, in metres right of and below the mosaics' corner."""
    return lambda left, top, right, bottom: shapely.box(
        500_000 + left, 4_500_000 - bottom, 500_000 + right, 4_500_000 - top
    )
