"""Every result carries the ground that was mapped, and nothing is concluded about the rest."""

import zipfile

import geopandas
import numpy as np
import pandas
import pyogrio
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.transform import from_origin

from agriseg import InputError, map_trees, map_weeds
from agriseg.core.io.raster.grid import Grid
from agriseg.core.io.raster.window import Window
from agriseg.core.io.vector.area import Area
from agriseg.core.io.vector.footprint import note_ground, trace_valid
from agriseg.core.pipelines import compare, cover, measure, rows, spray, summarize, vectorize
from agriseg.jobs import CompareJob, CoverJob, MeasureJob, RowsJob, SprayJob, SummarizeJob, VectorizeJob

read = geopandas.read_file


def box(left, top, right, bottom):
    """In metres from the mosaics' corner."""
    return shapely.box(500_000 + left, 4_500_000 - bottom, 500_000 + right, 4_500_000 - top)


@pytest.fixture
def field(raster):
    """20 m square, with a row of crop, 3 m² of weeds, and a hole of 100 m²."""

    def write(weedy=True):
        nir = np.full((200, 200), 100, np.uint8)
        nir[180:190], nir[10:20, 10:40] = 250, 100 + 40 * weedy
        bands = np.stack([nir, np.where(nir > 100, 60 - 40 * (nir > 200), 100).astype(np.uint8)])
        bands[:, 50:150, 50:150] = 0
        return raster(bands, names=("nir", "red"))

    return write


@pytest.mark.parametrize("extension", ["gpkg", "shp", "geojson", "fgb", "zip"])
def test_unseen_ground_is_sprayed_and_has_no_cover(field, ndvi_model, layer, tmp_path, extension):
    weeds = map_weeds(
        field(), tmp_path / f"weeds.{extension.replace('zip', 'shp')}", model=ndvi_model, no_rows=True
    )
    path, boundary = tmp_path / f"weeds.{extension}", layer([box(0, 0, 40, 20)], to="EPSG:4326")
    if extension == "zip":
        parts = list(tmp_path.glob("weeds.*"))
        with zipfile.ZipFile(path, "w") as archive:
            for part in parts:
                archive.write(part, f"out/{part.name}")
    done = spray.run(SprayJob(path, tmp_path / "rx.gpkg", field=boundary, rate=100, buffer=0))
    zones = read(done.output).to_crs(32632)
    sprayed = zones[zones.rate > 0].buffer(0.01).union_all()
    assert sprayed.contains(box(5, 5, 15, 15) | box(20, 0, 40, 20)) and not sprayed.intersects(box(0, 17, 18, 20))
    assert done.totals["unseen_ha"] == pytest.approx(0.05, rel=0.002) and done.totals["saving_pct"] < 37.2

    cells = cover.run(CoverJob(path, tmp_path / "cells.gpkg", field=layer([box(0, 0, 40, 20)])))
    table = read(cells.output)
    assert table.cover_pct.isna().sum() == 20 and table.unseen_m2.sum() == pytest.approx(500)
    alone = cover.run(CoverJob(path, tmp_path / "alone.csv"))
    assert cells.totals["cover_pct"] == pytest.approx(alone.totals["cover_pct"]) == pytest.approx(weeds.cover_pct)
    assert weeds.cover_pct == pytest.approx(1) and alone.totals["unseen_ha"] == pytest.approx(0.01)


def test_a_clean_field_is_told_from_one_that_was_not_flown(field, ndvi_model, layer, tmp_path):
    outputs = {"classes": tmp_path / "classes.tif", "crop": tmp_path / "crop.gpkg"}
    map_weeds(field(weedy=False), tmp_path / "weeds.gpkg", model=ndvi_model, no_rows=True, **outputs)
    plants = vectorize.run(VectorizeJob(outputs["classes"], tmp_path / "plants.shp")).output
    assert read(plants).class_name.tolist() == ["crop"]

    def prescribe(weeds, boundary, **options):
        job = SprayJob(weeds, tmp_path / "rx.shp", field=layer([boundary]), rate=100, overwrite=True, **options)
        return spray.run(job).totals

    for weeds in (tmp_path / "weeds.gpkg", plants):
        assert prescribe(weeds, box(-0.05, 16, 20, 20))["saving_pct"] == 100
        assert prescribe(weeds, box(0, 0, 20, 20))["unseen_ha"] == pytest.approx(0.01)
        with pytest.raises(InputError, match="lies outside"):
            prescribe(weeds, box(30, 0, 50, 20))
    assert prescribe(plants, box(0, 0, 20, 20), mapped=layer([box(0, 0, 20, 20)], "all.gpkg"))["saving_pct"] == 100
    with pytest.raises(InputError, match="holds the crop"):
        prescribe(outputs["crop"], box(0, 0, 20, 20))


def test_the_record_follows_a_reprojection_and_a_geopackage_that_is_written_again(
    field, ndvi_model, layer, tmp_path
):
    layer([box(0, 0, 1, 1)], "farm.gpkg").rename(tmp_path / "weeds.gpkg")
    for area in (box(0, 0, 20, 20), box(0, 0, 20, 5)):
        done = map_weeds(
            field(), tmp_path / "weeds.gpkg", model=ndvi_model, no_rows=True, area=layer([area]), overwrite=True
        )
    metadata = pyogrio.read_info(done.output, layer="weeds")["layer_metadata"]
    read(done.output, layer="weeds").to_crs(4326).to_file(tmp_path / "degrees.gpkg", layer_metadata=metadata)
    totals = cover.run(CoverJob(tmp_path / "degrees.gpkg", tmp_path / "cover.gpkg")).totals
    assert totals["cover_pct"] == pytest.approx(3, rel=1e-3)


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(40, 200))
def test_the_outline_does_not_depend_on_the_blocks(seed, side):
    y, x = np.indices((200, 200))
    middle_x, middle_y, radius = np.random.default_rng(seed).uniform((0, 0, 30), (200, 200, 90))
    valid = np.hypot(x - middle_x, y - middle_y) > radius
    grid = Grid.from_transform("", from_origin(0, 0, 2, 2), (200, 200), None, 100)
    outlines = [
        trace_valid(valid[window.slices_in(grid.window)].copy(), window)
        for window in grid.window.split(side, side)
    ]
    assert note_ground(outlines, Area(), grid).mapped.area / 4 == pytest.approx(valid.sum(), abs=600)
    assert trace_valid(np.zeros((20, 20), bool), Window(0, 0, 20, 20)).is_empty


@pytest.fixture
def orchard(raster, discs, green_model, tmp_path):
    """Maps six rows of ten trees, 4 m by 6 m apart, that fill the mosaic."""

    def run(name="trees", without=(), hidden=None, **options):
        places = [(20 + 40 * column, 30 + 60 * row, 12) for row in range(6) for column in range(10)]
        scene = discs((360, 400), [place for number, place in enumerate(places) if number not in without])
        if hidden:
            scene[:, *hidden] = 0
        return map_trees(raster(scene), tmp_path / f"{name}.gpkg", model=green_model, resolution=10, **options)

    return run


def test_no_tree_is_missing_outside_the_area_and_there_is_one_cover(orchard, layer, tmp_path):
    road = box(12, 6, 24, 24)
    trees = orchard(without=[47], area=layer([box(0, 0, 40, 36) - road]))
    measured = measure.run(MeasureJob(trees.output, tmp_path / "measured.fgb", mosaic=tmp_path / "mosaic.tif"))
    numbered = rows.run(RowsJob(measured.output, tmp_path / "rows.shp"))
    done = summarize.run(SummarizeJob(numbered.output, tmp_path / "blocks.csv"))
    assert trees.count == 50 and numbered.totals["gaps"] == done.totals["gaps"] == 1
    assert done.totals["cover_pct"] == pytest.approx(trees.cover_pct, rel=1e-3)
    assert pandas.read_csv(done.output).area_ha.sum() == pytest.approx(0.1224)


def test_plots_count_only_their_mapped_ground(orchard, layer, tmp_path):
    plots = layer([box(20, 0, 60, 36), box(60, 0, 80, 36)])
    table = pandas.read_csv(summarize.run(SummarizeJob(orchard().output, tmp_path / "s.csv", plots=plots)).output)
    assert table.per_ha[0] == pytest.approx(1e4 / 24, abs=0.1) and table.unseen_ha.tolist() == [0.072, 0.072]
    assert table.loc[1, ["count", "missing", "per_ha", "cover_pct"]].isna().all()


def test_a_tree_that_one_flight_did_not_see_is_neither_lost_nor_new(orchard, tmp_path):
    earlier = orchard("earlier", hidden=np.s_[:60, :80])
    later = orchard("later", without=[25], hidden=np.s_[300:, 280:])
    done = compare.run(CompareJob(earlier.output, tmp_path / "changes.gpkg", later=later.output))
    assert [done.totals[name] for name in ("kept", "new", "lost", "unseen")] == [54, 0, 1, 5]
    assert done.totals["change_m2"] == pytest.approx(-earlier.area_m2 / 58, abs=0.05)
