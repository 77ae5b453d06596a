"""measure, rows, compare and summarize, from files to files."""

import json

import geopandas
import numpy as np
import pandas
import pytest
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st

from agriseg import InputError, map_trees
from agriseg.core.io.vector.layer import make_layer
from agriseg.core.io.vector.notes import Notes
from agriseg.core.io.vector.writer import write_layer
from agriseg.core.pipelines import compare, measure, rows, summarize
from agriseg.jobs import CompareJob, MeasureJob, RowsJob, SummarizeJob

SYSTEMS = [None, "EPSG:4326", "EPSG:3857", "+proj=tmerc +lon_0=9.1 +units=ft +ellps=GRS80"]
CIRCLES = [(48, 48, 20), (150, 60, 22), (188, 64, 21), (96, 144, 30)]
read = geopandas.read_file


def orchard(without=(), along=4, between=6, shift=(0, 0)):
    """Eight rows of twelve square crowns, each of 4 m²."""
    y, x = np.delete(np.indices((8, 12)).reshape(2, -1), list(without), 1)
    x, y = 500_000 + along * x + shift[0], 4_500_000 + between * y + shift[1]
    return shapely.box(x - 1, y - 1, x + 1, y + 1)


@pytest.fixture
def flight(raster, discs):
    scene = discs((200, 240), CIRCLES)
    extra = np.where(scene[0] == 60, np.uint8([[[120]], [[240]]]), 100)
    mosaic = raster(np.concatenate([scene, extra]), names=("red", "green", "blue", "rededge", "nir"))
    return mosaic, (scene[0] == 60) * np.float32(3)


def test_measure_gives_what_mapping_did(flight, raster, green_model, tmp_path):
    mosaic, chm = flight[0], raster(flight[1], "chm.tif")
    mapped = map_trees(mosaic, tmp_path / "trees.shp", model=green_model, chm=chm)
    again = measure.run(MeasureJob(mapped.output, tmp_path / "again.shp", mosaic=mosaic, chm=chm))
    first, second = (read(done.output).drop(columns="geometry") for done in (mapped, again))
    pandas.testing.assert_frame_equal(first, second, check_like=True, check_dtype=False)
    edited = read(mapped.output)
    edited.loc[0, "geometry"] = edited.geometry[0].buffer(-0.5)
    edited.to_file(tmp_path / "edited.gpkg")
    found = read(measure.run(MeasureJob(tmp_path / "edited.gpkg", tmp_path / "m.gpkg", mosaic=mosaic)).output)
    assert found.volume_m3.isna().tolist() == [True, False, False, False]


@pytest.mark.parametrize("extension", ["gpkg", "shp", "geojson", "fgb"])
def test_fields_of_any_kind_pass_through(tmp_path, extension):
    properties = {
        "tags": ["a", "b"],
        "more": {"x": 1},
        "checked": True,
        "at": "12:30:00",
        "día": "2020-03-01",
        "fid": 4,
    }
    properties |= {"seen": "2020-03-01T10:00:00+02:00", "a very long name": 2**40, "Tree_ID": "12"}
    features = [
        {"type": "Feature", "geometry": shapely.geometry.mapping(shape), "properties": own}
        for shape, own in zip(
            shapely.box([9, 9.001], 40, [9.0001, 9.0011], 40.0001), (properties, {}), strict=True
        )
    ]
    (source := tmp_path / "in.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    for done in (
        rows.run(RowsJob(source, tmp_path / f"r.{extension}")),
        compare.run(CompareJob(source, tmp_path / f"c.{extension}", later=source)),
    ):
        found = read(done.output).sort_values("tree_id")
        assert found.tree_id.tolist() == [12, 13] and str(found["día"].iloc[0]).startswith("2020-03-01")


@pytest.mark.parametrize("crs", SYSTEMS)
def test_measure_after_edits(flight, layer, tmp_path, crs):
    disc = shapely.Point(500_009.6, 4_499_985.6).buffer(2)
    bow_tie = shapely.Polygon(
        [(500_001, 4_499_981), (500_003, 4_499_983), (500_003, 4_499_981), (500_001, 4_499_983)]
    )
    shapes = [disc, disc.centroid.buffer(1), bow_tie, shapely.box(500_050, 4_499_990, 500_052, 4_499_992), None]
    fields = {
        "tree_id": pandas.array([7, 7, None, 2, 3], "Int32"),
        "AREA_M2": 1.0,
        "note": ["<b>é", None, "c", "d", "e"],
    }
    fields |= {
        "planted": pandas.to_datetime(["2020-03-01", None, None, None, None]),
        "age": pandas.array([None, 3, 4, 5, 6], "Int32"),
    }
    found = read(
        measure.run(MeasureJob(layer(shapes, to=crs, **fields), tmp_path / "m.gpkg", mosaic=flight[0])).output
    )
    assert found.tree_id.tolist() == [7, 8, 9, 2]
    assert found.on_edge.tolist() == [0, 0, 0, 1]
    assert found.is_valid.all()
    assert found.area_m2.tolist() == pytest.approx([4 * np.pi, np.pi, 2, 4], rel=0.005)
    assert found.ndvi.tolist() == pytest.approx([0.6, 0.6, -0.2, np.nan], nan_ok=True)
    assert found.note[0] == "<b>é" and found.age.isna().tolist() == [True, False, False, False]
    assert found.planted[0].year == 2020


@pytest.mark.parametrize(
    ("unit", "crs"), [(1, "EPSG:32632"), (0.3048, "+proj=utm +zone=32 +units=ft +datum=WGS84")]
)
def test_heights_from_a_surface_model_alone_on_a_hillside(flight, raster, green_model, tmp_path, unit, crs):
    y, x = np.indices((200, 240)) / 10
    hill = 300 + 0.25 * x - 0.1 * y + 0.5 * np.sin(x / 9) + np.random.default_rng(0).normal(0, 0.02, x.shape)
    place = Affine.scale(1 / unit) @ Affine(0.1, 0, 500_000, 0, -0.1, 4_500_000)
    dsm = raster(np.float32((hill + flight[1]) / unit), "dsm.tif", crs=crs, transform=place)
    found = read(map_trees(flight[0], tmp_path / "trees.gpkg", model=green_model, dsm=dsm).output)
    assert np.allclose(found.height_m, 3, atol=0.2) and np.allclose(found.volume_m3, 3 * found.area_m2, 0.04)


@pytest.mark.parametrize("crs", SYSTEMS)
def test_rows_in_any_crs(layer, tmp_path, crs):
    trees = layer(orchard([17, 40]), to=crs, variety="Hojiblanca")
    done = rows.run(RowsJob(trees, tmp_path / "r.shp", missing=tmp_path / "m.gpkg", lines=tmp_path / "l.fgb"))
    assert done.totals == {"count": 94, "blocks": 1, "rows": 8, "gaps": 2, "gap_m": 0}
    numbered, missing = read(done.output), read(tmp_path / "m.gpkg")
    assert list(numbered.columns) == ["tree_id", "variety", "block", "row", "position", "geometry"]
    assert missing[["row", "position"]].values.tolist() == [[5, 5], [7, 6]]
    assert np.allclose(
        missing.to_crs(32632).get_coordinates(), [[500_016, 4_500_018], [500_020, 4_500_006]], 0, 0.01
    )
    assert read(tmp_path / "l.fgb").length_m.tolist() == pytest.approx([44] * 8, rel=0.002)


@settings(max_examples=15)
@given(
    st.floats(0, 2), st.floats(0, 6.3), st.sampled_from([2.2, 3, 5]), st.integers(0, 99), st.sampled_from(SYSTEMS)
)
def test_compare_keeps_ids_through_a_shift_even_of_nearly_one_tree(layer, tmp_path, far, turn, along, seed, crs):
    order = np.random.default_rng(seed).permutation(96)
    new, lost, shift = order[:4], order[4:9], (far * np.cos(turn), far * np.sin(turn))
    earlier = layer(orchard(new, along), "a.gpkg", tree_id=np.delete(np.arange(96), new) + 100, variety="x")
    later = layer(shapely.buffer(orchard(lost, along, shift=shift), 0.05, join_style="mitre"), "b.gpkg", to=crs)
    done = compare.run(CompareJob(earlier, tmp_path / "c.gpkg", later=later, overwrite=True))
    found = read(done.output)
    kept, gone = (found[found.status == status] for status in ("kept", "lost"))
    assert sorted(gone.tree_id - 100) == sorted(lost) and (kept.tree_id - 100).tolist() == sorted(order[9:])
    assert np.allclose(kept.change_m2, 0.41, atol=0.01) and np.allclose(gone.change_m2, -4, atol=0.01)
    assert found.tree_id.is_unique
    assert (kept.variety == "x").all()
    assert done.totals["shift_m"] == pytest.approx(far, abs=0.01)
    assert (
        gone.to_crs(32632).union_all().hausdorff_distance(shapely.union_all(orchard((), along, shift=shift)[lost]))
        < 0.01
    )


def test_real_layers_shifted_and_thinned_are_matched_without_error(data, layer, tmp_path):
    rng = np.random.default_rng(0)
    for path in [*sorted(data.glob("olive/*.crowns.gpkg")), *sorted(data.glob("citrus/*.boxes.gpkg"))]:
        trees = read(path)
        kept, shift = rng.random(len(trees)) > 0.1, 2 * np.exp(1j * rng.uniform(0, 7))
        earlier = layer(list(trees.geometry), "a.gpkg", trees.crs, tree_id=range(len(trees)))
        later = layer(list(trees.translate(shift.real, shift.imag)[kept]), "b.gpkg", trees.crs)
        found = read(compare.run(CompareJob(earlier, tmp_path / "c.gpkg", later=later, overwrite=True)).output)
        assert found.tree_id.tolist() == [*np.flatnonzero(kept), *np.flatnonzero(~kept)], path


def test_lost_trees_count_nowhere_and_keep_their_ids(layer, tmp_path):
    second = compare.run(
        CompareJob(layer(orchard(), "a.gpkg"), tmp_path / "c.gpkg", later=layer(orchard([17]), "b.gpkg"))
    )
    assert rows.run(RowsJob(second.output, tmp_path / "r.gpkg")).totals["gaps"] == 1
    assert summarize.run(SummarizeJob(second.output, tmp_path / "s.csv")).totals["count"] == 95
    third = read(compare.run(CompareJob(second.output, tmp_path / "d.gpkg", later=tmp_path / "a.gpkg")).output)
    assert third.tree_id[third.status != "kept"].tolist() == [97]


@pytest.mark.parametrize("crs", SYSTEMS)
def test_a_summary_by_block(layer, tmp_path, crs):
    summarize.run(SummarizeJob(layer(orchard([17, 40]), to=crs, ndvi=0.5), tmp_path / "s.csv"))
    (block,) = pandas.read_csv(tmp_path / "s.csv").to_dict("records")
    assert [block[name] for name in ("block", "count", "missing", "ndvi")] == [1, 94, 2, 0.5]
    assert block["median_m2"] == pytest.approx(4, abs=0.01)
    assert block["cover_pct"] == pytest.approx(100 * 94 * 4 / (96 * 24), rel=0.01)
    assert "<b>94</b>trees" in (tmp_path / "s.html").read_text()


def test_a_summary_by_plots_whose_names_stay_text(layer, tmp_path):
    halves = shapely.box([499_998, 500_020, 501_000], 4_499_997, [500_020, 500_046, 501_001], 4_500_045)
    plots = layer(
        halves, "plots.gpkg", to="EPSG:4326", plot=["<script>alert(1)</script>", "Süd {{ 7 * 7 }}", None]
    )
    checked = layer([shapely.Point(500_001, 4_500_001)], "missing.gpkg")
    done = summarize.run(
        SummarizeJob(layer(orchard(), "a<i>.gpkg"), tmp_path / "s.gpkg", plots=plots, missing=checked)
    )
    table, page = read(done.output), done.outputs["report"].read_text()
    assert table["count"].sum() == 96
    assert table.missing.tolist() == [1, 0, 0]
    assert table["plot"][1].startswith("Süd")
    assert table.canopy_m2.tolist() == pytest.approx([5.5 * 32, 6.5 * 32, 0], abs=0.02)
    assert "Süd {{ 7 * 7 }}" in page and not any(text in page for text in ("<script", "<i>", "://"))
    plots = layer(halves[:1], "plots.gpkg", plot="=1+1")
    summarize.run(SummarizeJob(layer(orchard()), tmp_path / "t.csv", plots=plots))
    assert pandas.read_csv(tmp_path / "t.csv")["plot"][0] == "'=1+1"


@pytest.mark.parametrize("count", [0, 1, 3])
def test_layers_of_few_or_no_trees(layer, flight, tmp_path, caplog, count):
    trees = layer(list(orchard()[:count]), "few.gpkg")
    assert measure.run(MeasureJob(trees, tmp_path / "m.shp", mosaic=flight[0])).totals["count"] == count
    done = rows.run(RowsJob(trees, tmp_path / "r.gpkg", missing=tmp_path / "p.shp", lines=tmp_path / "l.gpkg"))
    assert done.totals["rows"] == 0 and "No rows" in caplog.text and read(done.output).row.isna().all()
    assert summarize.run(SummarizeJob(trees, tmp_path / "s.gpkg")).totals["count"] == count
    for pair, status in (((trees, layer(orchard())), "new"), ((layer(orchard()), trees), "lost")):
        totals = compare.run(CompareJob(pair[0], tmp_path / f"{status}.gpkg", later=pair[1])).totals
        assert (totals["kept"], totals[status]) == (count, 96 - count)


def test_bad_layers_get_a_message(layer, flight, tmp_path):
    far, output = layer(orchard(shift=(900, 0)), "far.gpkg"), tmp_path / "out.gpkg"
    geopandas.GeoSeries(orchard()).to_file(tmp_path / "bare.shp")
    (tmp_path / "notes.html").write_text("mine")
    for run, job, cause in (
        (summarize.run, SummarizeJob(far, tmp_path / "notes.csv", overwrite=True), "not a report"),
        (measure.run, MeasureJob(far, output, mosaic=flight[0]), "outside the mosaic"),
        (compare.run, CompareJob(far, output, later=layer(orchard())), "lies outside"),
        (summarize.run, SummarizeJob(far, output, plots=layer(orchard())), "lies outside"),
        (
            measure.run,
            MeasureJob(layer(shapely.centroid(orchard()), "p.gpkg"), output, mosaic=flight[0]),
            "no polygons",
        ),
        (rows.run, RowsJob(tmp_path / "bare.shp", output), "no CRS"),
        (rows.run, RowsJob(far, output, crs="EPSG:4326"), "do not fit"),
    ):
        with pytest.raises(InputError, match=cause):
            run(job)
    assert not output.exists()


def test_an_id_is_never_given_out_twice_in_a_chain_of_comparisons(layer, tmp_path):
    x, y = shapely.get_coordinates(shapely.centroid(orchard([17]))).T
    result = layer(orchard([17]), "first.gpkg", tree_id=np.arange(95) + 1, area_m2=4.0, x=x, y=y)
    for year, without in enumerate(([17, 95], [17, 95], [95])):
        later = layer(orchard(without), "later.gpkg", to="EPSG:4326")
        result = compare.run(CompareJob(result, tmp_path / f"{year}.shp", later=later)).output
        found = read(result)
        assert np.allclose(found[["x", "y"]], shapely.get_coordinates(shapely.centroid(found.geometry.values)))
    assert found.tree_id[found.status == "new"].tolist() == [96]


def test_a_drawn_tree_does_not_get_the_id_of_one_that_is_long_gone(tmp_path):
    trees = make_layer(orchard()[:3], {"tree_id": pandas.array([1, 2, None], "Int32")}, "EPSG:32632")
    write_layer(tmp_path / "trees.gpkg", trees, "Polygon", Notes(last_id=500))
    numbered = read(rows.run(RowsJob(tmp_path / "trees.gpkg", tmp_path / "r.gpkg")).output)
    assert numbered.tree_id.tolist() == [1, 2, 501]


def test_a_drift_across_the_mosaic_is_followed(layer, tmp_path):
    """From one end to the other, the flights part by more than a tree is ever matched over."""
    y, x = np.indices((6, 60)).reshape(2, -1) * np.array([[6], [4]]) + np.array([[4_500_000], [500_000]])
    drift = np.linspace(-1.6, 1.6, 60)[np.arange(360) % 60]
    earlier, later = (
        layer(shapely.box(x, at, x + 1, at + 1), name) for at, name in ((y, "a.gpkg"), (y + drift, "b.gpkg"))
    )
    assert compare.run(CompareJob(earlier, tmp_path / "c.gpkg", later=later)).totals["kept"] == 360


def test_no_job_passes_on_the_measures_of_a_crown_that_was_split_or_moved(layer, tmp_path):
    crowns = orchard()
    x, y = shapely.get_coordinates(shapely.centroid(crowns)).T[:, [*range(96), 0]]
    halves = shapely.box([499_999, 500_000], 4_499_999, [500_000, 500_001], 4_500_001)
    crowns[:2] = halves[0], shapely.transform(crowns[1], lambda points: points + 0.5)
    ndvi = np.r_[0.1, 0.1, [0.5] * 94, 0.1]
    trees = layer(np.r_[crowns, halves[1:]], area_m2=4.0, diam_m=2.257, x=x, y=y, ndvi=ndvi)
    for done in (
        rows.run(RowsJob(trees, tmp_path / "r.gpkg")),
        compare.run(CompareJob(trees, tmp_path / "c.gpkg", later=trees)),
    ):
        found = read(done.output)
        assert np.allclose(found.area_m2, found.area) and np.allclose(found.x, found.centroid.x, 0, 1e-6)
        assert found.diam_m[0] == 1.596 and np.flatnonzero(found.ndvi.isna()).tolist() == [0, 1, 96]
    assert set(pandas.read_csv(summarize.run(SummarizeJob(trees, tmp_path / "s.csv")).output).ndvi.dropna()) == {
        0.5
    }


def test_what_cannot_be_told_is_not_determined(layer, tmp_path):
    scattered = shapely.buffer(shapely.points(np.random.default_rng(0).uniform(0, 90, (40, 2)) + 500_000), 1)
    done = summarize.run(SummarizeJob(layer(scattered), tmp_path / "s.csv"))
    assert done.totals["gaps"] is done.totals["cover_pct"] is None
    assert "<b>Not determined</b>missing" in done.outputs["report"].read_text()
    assert rows.run(RowsJob(layer(scattered), tmp_path / "r.gpkg")).totals["gaps"] is None

    strays = shapely.buffer(
        shapely.points([500_100, 500_130, 500_190, 500_111], [4_500_000, 4_500_070, 4_500_003, 4_499_911]), 1
    )
    done = summarize.run(SummarizeJob(layer(np.r_[orchard(), strays]), tmp_path / "t.csv"))
    table = pandas.read_csv(done.output)
    assert table["count"].tolist() == [96, 4] and table.loc[1, ["missing", "per_ha", "cover_pct"]].isna().all()
    assert done.totals["gaps"] == 0 and done.totals["cover_pct"] == pytest.approx(100 / 6, rel=0.01)


def test_trees_as_points(layer, tmp_path):
    points, crowns = layer(shapely.centroid(orchard([17])), "points.shp"), layer(orchard([40], shift=(1, 0)))
    numbered = rows.run(RowsJob(points, tmp_path / "r.shp"))
    assert numbered.totals["gaps"] == 1 and set(read(numbered.output).geom_type) == {"Point"}
    totals = summarize.run(SummarizeJob(numbered.output, tmp_path / "s.csv")).totals
    assert totals == {"count": 95, "gaps": 1, "area_m2": None, "cover_pct": None}
    for earlier, later, kind in ((points, crowns, "Polygon"), (crowns, points, "Point")):
        done = compare.run(CompareJob(earlier, tmp_path / f"{kind}.shp", later=later))
        assert [done.totals[name] for name in ("kept", "new", "lost", "change_m2")] == [94, 1, 1, None]
        assert set(read(done.output).geom_type) == {kind}


def test_flights_that_lie_too_far_apart_are_not_reported_as_a_replanting(layer, tmp_path):
    places = np.random.default_rng(0).uniform(0, 200, (150, 2)) + 500_000
    earlier, later = (layer(shapely.buffer(shapely.points(places + far), 1), f"{far}.gpkg") for far in (0, 5))
    with pytest.raises(InputError, match=r"7\.1 m apart"):
        compare.run(CompareJob(earlier, tmp_path / "c.gpkg", later=later))
    assert compare.run(CompareJob(earlier, tmp_path / "c.gpkg", later=later, max_shift=8)).totals["kept"] == 150


@pytest.mark.parametrize("height", [0.3, 0.7, 2.3, 3.3, 4.1])
def test_a_report_charts_trees_that_all_have_one_height(layer, tmp_path, height):
    done = summarize.run(SummarizeJob(layer(orchard(), height_m=height), tmp_path / "blocks.csv"))
    assert "Height (m)" in done.outputs["report"].read_text(encoding="utf-8")
