"""The trees job, with a toy model whose right answers are known."""

import geopandas
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.warp import Resampling, calculate_default_transform, reproject

from agriseg import InputError, map_trees
from agriseg.core.polygonize import class_raster

FIELDS = ["tree_id", "area_m2", "diam_m", "perim_m", "x", "y", "conf", "on_edge"]
CIRCLES = [(48, 48, 20), (150, 60, 22), (188, 64, 21), (96, 144, 30)]
RGB = ("red", "green", "blue")


@pytest.fixture
def trees(green_model, tmp_path):
    def run(mosaic, **options):
        result = map_trees(mosaic, tmp_path / "trees.gpkg", model=green_model, overwrite=True, **options)
        return geopandas.read_file(result.output), result

    return run


@pytest.fixture
def scene(discs):
    return discs((200, 240), CIRCLES)


def test_measures_and_totals(trees, raster, scene):
    found, result = trees(raster(scene))
    assert list(found.columns) == [*FIELDS, "geometry"] and found.crs == "EPSG:32632"
    assert found.tree_id.tolist() == [1, 2, 3, 4] and not found.on_edge.any()
    first = found.iloc[0]
    assert [first.area_m2, first.diam_m, first.perim_m] == pytest.approx([4 * np.pi, 4, 4 * np.pi], rel=0.01)
    assert [first.x, first.y] == pytest.approx([500_004.8, 4_499_995.2], abs=0.005)
    assert np.allclose(found.area, found.area_m2, atol=1e-4) and (found.conf > 0.95).all()
    assert (result.count, result.mapped_m2) == (4, pytest.approx(480))
    assert result.area_m2 == pytest.approx(found.area_m2.sum())
    assert result.cover_pct == pytest.approx(100 * (scene[0] == 60).mean(), rel=0.002)


@pytest.mark.parametrize("block", [48, 70])
def test_crowns_on_block_corners_come_out_whole_and_once(trees, raster, scene, monkeypatch, block):
    expected, _ = trees(raster(scene))
    monkeypatch.setattr(class_raster, "BLOCK_SIDE", block)
    assert trees(raster(scene))[0].equals(expected)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=tmerc +lon_0=9.1 +units=ft +ellps=GRS80"])
def test_any_crs_gives_the_same_trees_and_ground_areas(trees, raster, scene, crs):
    at_60_north = Affine(0.1, 0, 500_000, 0, -0.1, 6_650_000)
    with rasterio.open(raster(scene, transform=at_60_north)) as source:
        transform, width, height = calculate_default_transform(source.crs, crs, 720, 600, *source.bounds)
        warped = np.zeros((3, height, width), np.uint8)
        reproject(
            rasterio.band(source, (1, 2, 3)),
            warped,
            dst_transform=transform,
            dst_crs=crs,
            resampling=Resampling.bilinear,
        )
        expected, _ = trees(source.name)
    found, _ = trees(raster(warped, "warped.tif", crs=crs, transform=transform))
    assert found.crs.equals(crs, ignore_axis_order=True)
    assert sorted(found.area_m2) == pytest.approx(sorted(expected.area_m2), rel=0.02)
    assert found.area_m2.sum() == pytest.approx(expected.area_m2.sum(), rel=0.01)
    assert found.to_crs(32632).union_all().hausdorff_distance(expected.union_all()) < 0.2


def test_turned_south_up_and_finer_pixels_give_the_same_trees_in_the_same_places(trees, raster, scene):
    expected = trees(raster(scene))[0].sort_values("x")
    for values, transform in [
        (scene[:, ::-1], Affine(0.1, 0, 500_000, 0, 0.1, 4_499_980)),
        (scene.transpose(0, 2, 1), Affine(0, 0.1, 500_000, -0.1, 0, 4_500_000)),
        (scene.repeat(5, 1).repeat(2, 2), Affine(0.05, 0, 500_000, 0, -0.02, 4_500_000)),
    ]:
        found = trees(raster(values, transform=transform))[0].sort_values("x")
        assert np.allclose(found[["x", "y"]], expected[["x", "y"]], 0, 0.03)
        assert np.allclose(found.area_m2, expected.area_m2, 0.02)


@pytest.mark.parametrize(("dtype", "factor"), [("uint16", 257), ("uint16", 16), ("float32", 1e-5)])
def test_the_data_type_changes_nothing(trees, raster, scene, dtype, factor):
    expected, _ = trees(raster(scene))
    assert trees(raster(scene.astype(dtype) * factor, names=RGB))[0].geometry.equals(expected.geometry)


@pytest.mark.parametrize(("shape", "fill"), [((1, 1), 90), ((100, 700), 90), ((80, 80), 0)])
def test_no_trees_give_an_empty_layer_with_its_fields(trees, raster, shape, fill):
    found, result = trees(raster(np.full((3, *shape), fill, np.uint8)))
    assert (len(found), result.count, result.cover_pct) == (0, 0, 0)
    assert list(found.columns) == [*FIELDS, "geometry"]


def test_crowns_cut_by_an_edge_or_by_empty_ground_are_flagged(trees, raster, discs):
    values = discs((100, 200), [(5, 30, 15), (80, 50, 15), (170, 70, 15)])
    values[:, :, 175:] = 0
    assert trees(raster(values))[0].on_edge.tolist() == [1, 0, 1]


def test_minimum_area(trees, raster, scene):
    assert trees(raster(scene), min_area=20)[1].count == 1


def test_an_area_keeps_whole_the_trees_whose_centres_are_inside(trees, raster, layer, discs):
    mosaic = raster(discs((500, 500), [(350, 350, 20), (395, 350, 20), (40, 40, 20)]))
    bow_tie = shapely.Polygon(
        [(500_034, 4_499_968), (500_038, 4_499_960), (500_038, 4_499_968), (500_034, 4_499_960)]
    )
    found, result = trees(mosaic, area=layer([shapely.force_3d(bow_tie, 5)], to="EPSG:4326"))
    assert found.area_m2.tolist() == pytest.approx([4 * np.pi], rel=0.01)
    assert result.mapped_m2 == pytest.approx(16, rel=0.02)


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ([shapely.box(0, 0, 9, 9)], "outside"),
        ([], "no polygons"),
        ([shapely.Point(500_001, 4_499_999)], "no polygons"),
    ],
)
def test_a_useless_area_gets_a_message(trees, raster, layer, scene, shapes, cause):
    with pytest.raises(InputError, match=cause):
        trees(raster(scene), area=layer(shapes))


def test_indices_come_from_raw_values_under_each_crown(trees, raster, scene):
    extra = np.where(scene[0] == 60, np.uint8([[[120]], [[240]]]), 100)
    found, _ = trees(raster(np.concatenate([scene, extra]), names=(*RGB, "rededge", "nir")))
    assert np.allclose(found.ndvi, 0.6) and np.allclose(found.ndre, 1 / 3, atol=1e-4)


def test_heights_from_a_canopy_model_or_from_surface_and_terrain(trees, raster, scene):
    height = np.full((100, 55), 3, np.float32)
    height[23:26, 23:26] = 5
    by_chm, _ = trees(raster(scene), chm=raster(height, "chm.tif", cm=20))
    assert np.allclose(by_chm.height_m, [5, np.nan, np.nan, 3], equal_nan=True)
    assert by_chm.volume_m3[3] == pytest.approx(3 * by_chm.area_m2[3], abs=0.01)
    dsm, dtm = (
        raster(height + 200, "dsm.tif", cm=20),
        raster(np.full((20, 24), 200, np.float32), "dtm.tif", cm=100),
    )
    assert np.allclose(trees(raster(scene), dsm=dsm, dtm=dtm)[0].height_m, by_chm.height_m, equal_nan=True)
    with pytest.raises(InputError, match="`dsm`"):
        trees(raster(scene), dtm=dtm)
    with pytest.raises(InputError, match="does not overlap"):
        trees(raster(scene), chm=raster(height, "far.tif", crs="EPSG:32633"))


def test_a_plain_picture_is_measured_by_its_pixel_size(trees, raster, scene):
    found, _ = trees(raster(scene, crs=None, transform=None), pixel_size=10)
    assert found.crs is None
    assert [found.area_m2[0], found.x[0], found.y[0]] == pytest.approx([4 * np.pi, 48, -48], rel=0.01)


@pytest.mark.parametrize("extension", ["gpkg", "shp", "geojson", "fgb"])
@pytest.mark.parametrize("crs", ["EPSG:32632", "+proj=tmerc +lon_0=9.1 +x_0=500000 +ellps=GRS80"])
def test_every_format_at_an_awkward_path(raster, scene, green_model, trees, tmp_path, extension, crs):
    mosaic, output = raster(scene, "vergér [1] 果园.tif", crs=crs), tmp_path / "ré sultat" / f"[1] 树.{extension}"
    expected = trees(mosaic)[0]
    map_trees(mosaic, output, model=green_model)
    found = geopandas.read_file(output).sort_values("tree_id").to_crs(crs)
    assert list(pyogrio.read_info(output)["fields"]) == FIELDS
    assert np.allclose(found.area_m2, expected.area_m2) and np.allclose(found.bounds, expected.bounds, 0, 1e-4)
    assert found.is_valid.all()
    assert map_trees(mosaic, output, model=green_model, min_area=999, overwrite=True).count == 0
