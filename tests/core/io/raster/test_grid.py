"""Pixels have their true size on the ground in any CRS, and the working grid's are square."""

import math

import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from agriseg import InputError
from agriseg.core.io.raster.grid import Grid, apply_affine


def grid_of(crs, transform, size=1000, **options):
    with rasterio.MemoryFile() as file, file.open("GTiff", size, size, 1, crs, transform, "uint8") as dataset:
        return Grid.from_dataset(dataset, **options)


def true_area(grid, shape):
    to_degrees = pyproj.Transformer.from_crs(grid.crs, 4326, always_xy=True).transform
    outline = shapely.transform(apply_affine(shape, grid.transform), to_degrees, interleaved=False)
    return abs(pyproj.Geod(ellps="WGS84").geometry_area_perimeter(outline)[0])


@given(
    st.sampled_from(
        [("EPSG:4326", 1e-6), ("EPSG:3857", 0.1), ("+proj=tmerc +lon_0=9 +units=ft +ellps=GRS80", 0.3)]
    ),
    st.floats(-70, 70),
    st.floats(0, 360),
    st.floats(0.6, 1.6),
)
def test_pixel_area_is_on_the_ground_and_working_pixels_are_square(system, latitude, turn, stretch):
    crs, step = system
    corner = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(9, latitude)
    grid = grid_of(crs, Affine.translation(*corner) @ Affine.rotation(turn) @ Affine.scale(step, -step * stretch))
    assert grid.pixel_area * 1e6 == pytest.approx(true_area(grid, shapely.box(*grid.window)), rel=0.0041)
    working = grid.fit_resolution(10, 10)
    assert working.pixel_size == pytest.approx((0.1, 0.1), rel=0.021)
    assert working.width * working.pixel_size[0] == pytest.approx(1000 * grid.pixel_size[0], abs=0.06)


def test_scale_follows_the_latitude_across_a_large_raster():
    grid = grid_of("EPSG:4326", Affine(0.01, 0, 0, 0, -0.01, 65))
    pixels = shapely.box([0, 0], [0, 999], [1, 1], [1, 1000])
    assert grid.pixel_areas(pixels) == pytest.approx([true_area(grid, pixel) for pixel in pixels], rel=1e-3)


@pytest.mark.parametrize(("cm", "expected"), [(2, 10), (11.5, 11.5), (30, 13)])
def test_resolution_goes_to_the_nearer_end_of_the_range(cm, expected):
    grid = grid_of("EPSG:32632", Affine(cm / 100, 0, 5e5, 0, -cm / 100, 4e6))
    assert grid.fit_resolution(10, 13).transform.a == pytest.approx(expected / 100)


def test_far_coarser_imagery_is_refused_with_both_resolutions():
    with pytest.raises(InputError, match=r"50 cm.*13 cm"):
        grid_of("EPSG:32632", Affine(0.5, 0, 5e5, 0, -0.5, 4e6)).fit_resolution(10, 13)


def test_no_georeferencing_needs_a_pixel_size():
    with pytest.raises(InputError, match="`pixel_size`"):
        grid_of(None, None)
    assert grid_of(None, None, pixel_cm=5).pixel_area == pytest.approx(0.0025)


def test_a_local_survey_grid_is_taken_in_its_own_unit():
    grid = grid_of('LOCAL_CS["site",UNIT["foot",0.3048]]', Affine(1, 0, 10, 0, -1, 10))
    assert np.allclose(grid.pixel_size, 0.3048)


def test_coordinates_that_cannot_be_in_the_crs_are_refused():
    with pytest.raises(InputError, match="do not fit"):
        grid_of("EPSG:4326", Affine(0.1, 0, 5e5, 0, -0.1, 4e6))
    assert math.isclose(grid_of("EPSG:32632", Affine(0.1, 0, 5e5, 0, -0.1, 4e6)).pixel_cm, 10)
