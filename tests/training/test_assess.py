import json
import re
import subprocess
import sys

import geopandas
import numpy as np
import pytest
import shapely

from agriseg import InputError, assess, map_trees, map_weeds


def totals(result, labels, **options):
    return assess(result, labels=labels, **options).totals


@pytest.fixture
def stripes(raster):
    """Labels of 60 % soil, 20 % crop and 20 % weed; the map takes half the weed for crop, and adds false weed."""
    labelled, mapped = (
        np.tile(np.uint8(row).repeat(10), (50, 1))
        for row in ([0, 0, 0, 0, 0, 0, 1, 1, 2, 2, 255], [2, 0, 0, 0, 0, 0, 1, 1, 1, 2, 2])
    )
    return raster(mapped, "map.tif"), raster(labelled, "labels.tif")


def test_pixel_scores_and_errors(stripes, tmp_path):
    done = assess(stripes[0], labels=stripes[1], errors=tmp_path / "errors.shp")
    expected = {"accuracy": 0.8, "crop_f1": 0.8, "weed_f1": 0.5, "miou": (5 / 6 + 2 / 3 + 1 / 3) / 3}
    expected |= {"mpa": (5 / 6 + 1 + 0.5) / 3, "precision": (1 + 2 / 3 + 0.5) / 3, "f1": (10 / 11 + 1.3) / 3}
    assert {name: done.totals[name] for name in expected} == pytest.approx(expected)
    assert done.tables["Confusion matrix, in pixels"][3] == ["weed", 0, 500, 500]
    errors = geopandas.read_file(tmp_path / "errors.shp")[["error", "labelled", "mapped", "area_m2"]]
    assert sorted(errors.values.tolist()) == [["confused", "weed", "crop", 5], ["false", "soil", "weed", 5]]


def test_a_polygon_layer_of_one_class_against_three(stripes, layer, rectangle):
    assert (
        totals(layer([rectangle(0, 0, 1, 5), rectangle(9, 0, 11, 5)], "weeds.gpkg"), stripes[1])["weed_f1"] == 0.5
    )
    assert totals(layer([rectangle(6, 0, 9, 5)], "crop.gpkg"), stripes[1])["crop_f1"] == 0.8
    assert totals(layer([rectangle(6, 0, 9, 5)], "a.gpkg"), stripes[1], only="Crop")["crop_f1"] == 0.8


def test_roc_from_probabilities(stripes, raster):
    odds = np.full((3, 50, 110), 30, np.uint8)
    odds[0, :, :60] = odds[1, :, 60:80] = odds[2, :, 90:] = 90
    found = totals(*stripes, probabilities=raster(odds, "odds.tif"))
    assert found["auc"] == pytest.approx((1 + 1 + 0.75) / 3)


@pytest.mark.parametrize("boxes", [False, True])
def test_trees_are_paired_one_to_one(grove, layer, rectangle, tmp_path, boxes):
    crowns = grove[1]
    mapped = layer([*crowns[3:], crowns[3], rectangle(6, 6, 7, 7)], "trees.gpkg", conf=[0.9] * 23 + [0.5])
    labels = layer(shapely.envelope(crowns) if boxes else crowns, "labels.gpkg", to="EPSG:4326")
    found = totals(mapped, labels, errors=tmp_path / "errors.gpkg")
    assert [found[name] for name in ("precision", "recall", "count_error")] == [22 / 24, 22 / 25, 1 / 25]
    assert found["conf_auc"] == 0.75 and ("miou" in found) != boxes
    assert geopandas.read_file(tmp_path / "errors.gpkg").error.value_counts().to_dict() == {
        "missed": 3,
        "false": 2,
    }


def test_area_bias_and_trees_outside_the_area(grove, layer, rectangle):
    grown = layer([crown.buffer(crown.length / 2 / np.pi * 0.1) for crown in grove[1]], "trees.gpkg")
    found = totals(grown, layer(grove[1][:10], "labels.gpkg"), area=layer([rectangle(0, 0, 12.8, 32)]))
    assert found["f1"] == 1 and found["area_bias"] == pytest.approx(0.21, abs=0.005)


def test_trees_labelled_by_their_species(grove, layer):
    labels = layer(grove[1], "labels.gpkg", label=np.resize(["olive", "fig"], 25))
    assert totals(layer(grove[1][5:], "trees.gpkg", tree_id=range(20)), labels)["recall"] == 0.8


def test_an_empty_map_misses_everything(grove, layer, tmp_path):
    outputs = {"output": tmp_path / "report.html", "errors": tmp_path / "errors.gpkg"}
    found = totals(layer([], "trees.gpkg"), layer(grove[1], "labels.gpkg"), **outputs)
    assert (found["f1"], found["count_error"], found["area_bias"]) == (0, 1, -1)


def test_a_class_raster_of_canopy_is_split_into_trees(grove, layer, green_model, tmp_path):
    map_trees(grove[0], tmp_path / "trees.gpkg", classes=tmp_path / "classes.tif", model=green_model)
    assert totals(tmp_path / "classes.tif", layer(grove[1]), errors=tmp_path / "errors.geojson")["f1"] == 1


def test_the_report_stands_alone_and_text_stays_text(layer, rectangle, tmp_path):
    shapes, names = [rectangle(0, 0, 2, 2).buffer(1), rectangle(5, 5, 7, 7).buffer(1)], ["<script>a</script>", "b"]
    both = layer(shapes, "a<b>.gpkg", label=names)
    assert totals(both, both, output=tmp_path / "report.html")["miou"] == 1
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and "&lt;b&gt;.gpkg" in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"]


def test_bad_input_gets_a_message(stripes, grove, layer, raster, rectangle):
    far = layer(shapely.transform(grove[1], lambda xy: xy + 9000), "far.gpkg")
    trees = layer(grove[1], "trees.gpkg")
    cases = [
        (trees, far, {}, "nowhere near"),
        (stripes[0], far, {}, "share no ground"),
        (trees, layer([], "none.gpkg"), {}, "no labels"),
        (trees, layer(grove[1][:1], "one.gpkg"), {}, "`area`"),
        (grove[0], stripes[1], {}, "3 bands"),
        (*stripes, {"probabilities": raster(np.ones((2, 5, 5), np.uint8), "odds.tif")}, "2 bands"),
        (*stripes, {"only": "maize"}, "maize"),
        (*stripes, {"only": "255"}, "one of crop, weed"),
    ]
    for result, labels, options, cause in cases:
        with pytest.raises(InputError, match=cause):
            totals(result, labels, **options)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("olive/grove_v14", "crowns.gpkg"),
        ("olive/grove_t04", "crowns.gpkg"),
        ("citrus/block_05", "boxes.gpkg"),
        ("weednet/test/frame_002", "labels.tif"),
        ("weedsgalore/2023-06-06_0736", "labels.tif"),
    ],
)
def test_agreement_with_the_datas_own_scorer(data, tmp_path, name, kind):
    scorer = data.parent / "score.py"
    if not scorer.exists():
        pytest.skip("there is no score.py beside the data")
    (tmp_path / "set").mkdir()
    for path in data.glob(f"{name}.*"):
        (tmp_path / "set" / path.name).symlink_to(path)
    mosaic, area = data / f"{name}.tif", data / f"{name}.area.gpkg"
    if kind == "labels.tif":
        result = map_weeds(mosaic, tmp_path / "weeds.gpkg", classes=tmp_path / mosaic.name).outputs["classes"]
    else:
        result = map_trees(mosaic, tmp_path / f"{mosaic.stem}.gpkg", model="trees-fast").output
    expected = json.loads(subprocess.check_output([sys.executable, "-B", scorer, tmp_path / "set", tmp_path]))
    for grid, within in ((mosaic, 0.00051), (None, 0.005)):
        found = totals(result, data / f"{name}.{kind}", area=area if area.exists() else None, mosaic=grid)
        assert {measure: found[measure] for measure in expected} == pytest.approx(expected, abs=within)


def test_trees_as_points_on_either_side(layer):
    x = 500_000 + 5 * np.arange(10)
    crowns = layer(shapely.box(x[:8], 4_500_000, x[:8] + 3, 4_500_003), "crowns.gpkg")
    points = layer(shapely.points(x[2:] + 0.2, 4_500_000.2), "points.gpkg", to="EPSG:4326")
    for result, labels in ((crowns, points), (points, crowns)):
        found = totals(result, labels)
        assert found["f1"] == 0.75 and "miou" not in found


def test_geodataframes_serve_as_result_labels_and_area(grove, layer, rectangle, tmp_path):
    crowns = grove[1]
    files = {
        "result": layer(crowns[2:], "trees.gpkg", conf=np.linspace(0.5, 1, 23)),
        "labels": layer(crowns[:10], "labels.gpkg", to="EPSG:4326"),
        "area": layer([rectangle(0, 0, 12.8, 32)]),
    }
    frames = {argument: geopandas.read_file(file) for argument, file in files.items()}
    done = assess(**frames, output=tmp_path / "report.html", errors=tmp_path / "errors.gpkg")
    assert (done.precision, done.recall) == (1, 0.8) and done.totals == assess(**files).totals
    assert done.read("errors")["error"].tolist() == ["missed", "missed"]
    page = done.output.read_text()
    assert "Accuracy of the GeoDataFrame `result`" in page and "labels in the GeoDataFrame `labels`" in page


def test_messages_name_a_geodataframe_by_its_argument(grove, layer):
    trees = geopandas.read_file(layer(grove[1]))
    cases = [
        (trees.set_geometry(trees.translate(9000, 9000)), {}, "lies nowhere near the GeoDataFrame `result`"),
        (trees[:0], {}, "holds no labels"),
        (trees, {"class_field": "kind"}, "has no field kind"),
    ]
    for labels, options, cause in cases:
        with pytest.raises(InputError, match=f"^the GeoDataFrame `labels` {cause}"):
            assess(trees, labels=labels, **options)
