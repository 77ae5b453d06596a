"""Boundaries, exclusions and classes, as users save them: the clean file's result, or the cause."""

import zipfile

import geopandas
import numpy as np
import pytest
import shapely
import xmlschema
from isoxml.util.isoxml_io import isoxml_from_path

from agriseg import InputError
from agriseg.core.pipelines import cover, spray
from agriseg.jobs import CoverJob, SprayJob


def square(low, high, east=0):
    return shapely.box(500_000 + low + east, 4_500_000 + low, 500_000 + high + east, 4_500_000 + high)


FIELD, POND = square(0, 10), square(3, 7)


@pytest.fixture
def sprayed_m2(layer, tmp_path):
    """Of a field that is all weeds."""
    weeds, field = layer([FIELD], "weeds.gpkg"), layer([FIELD], "field.gpkg")

    def run(field=field, **options):
        job = SprayJob(weeds, tmp_path / "rx.shp", field=field, rate=200, overwrite=True, **options)
        return round(1e4 * spray.run(job).totals["sprayed_ha"])

    return run


def test_an_exclusion_that_misses_the_field_is_refused(sprayed_m2, layer, tmp_path):
    pond = layer([POND], "pond.shp", to="EPSG:4326")
    assert sprayed_m2(exclude=pond) == 84 and sprayed_m2(exclude=layer([square(20, 25)])) == 100
    pond.with_suffix(".prj").unlink()
    with pytest.raises(InputError, match=r"pond\.shp lies outside .* has no CRS"):
        sprayed_m2(exclude=pond)
    with pytest.raises(InputError, match="points or open lines"):
        sprayed_m2(exclude=layer([POND, shapely.Point(500_001, 4_500_001)]))


@pytest.mark.parametrize(
    "drawn", [[FIELD, POND], [shapely.MultiPolygon([FIELD, POND])], [FIELD.boundary, POND.boundary]]
)
def test_a_polygon_inside_the_boundary_must_be_settled(sprayed_m2, layer, drawn):
    with pytest.raises(InputError, match=r"inside another.*`exclude`"):
        sprayed_m2(layer(drawn, "nested.gpkg"))
    assert sprayed_m2(layer(drawn, "nested.gpkg"), exclude=layer([POND])) == 84
    assert sprayed_m2(layer([FIELD, FIELD], "twice.gpkg")) == 100


def test_boundaries_as_lines_tracks_and_zips(sprayed_m2, layer, tmp_path):
    corners = shapely.get_coordinates(FIELD)
    sides = shapely.linestrings(np.stack([corners[:-1], corners[1:]], 1))
    walk = shapely.MultiLineString([shapely.get_coordinates(FIELD.segmentize(0.5))[:-2]])
    track = geopandas.GeoSeries([walk], crs=32632).to_crs(4326)
    track.to_file(tmp_path / "walk.gpx", layer="tracks")
    layer([FIELD], "Feld.shp")
    with zipfile.ZipFile(tmp_path / "it's here!.zip", "w") as archive:
        for part in tmp_path.glob("Feld.*"):
            archive.write(part, f"Schlag 1/{part.name}")
            archive.writestr(f"__MACOSX/Schlag 1/._{part.name}", "")
    files = layer([FIELD.boundary], "ring.shp"), layer(sides[[2, 0, 3, 1]], "sides.gpkg")
    assert [sprayed_m2(file) for file in (*files, tmp_path / "walk.gpx", tmp_path / "it's here!.zip")] == [100] * 4
    with pytest.raises(InputError, match="open lines"):
        sprayed_m2(layer(sides[:2], "open.gpkg"))


@pytest.mark.parametrize(
    ("fields", "options", "weedy"),
    [
        ({"label": ["crop", "Weeds"]}, {}, 2),
        ({"CLASS": ["background", None]}, {}, 2),
        ({"kind": ["crop", "thistle"]}, {}, 2),
        ({"class": ["dock", "thistle"]}, {}, 3),
        ({"class": ["no weed", "ragweed"]}, {}, 2),
        ({"class": [1, 1], "class_name": ["crop", None]}, {}, 0),
        ({"class": [1, 1]}, {}, "whether 1"),
        ({"class": [1, 1]}, {"weed_classes": "1"}, 3),
        ({"class": [1, 1]}, {"weed_classes": "2"}, 0),
        ({"class": ["sugar beet", "thistle"]}, {}, "whether sugar beet"),
        ({"class": ["remolacha", "weed"]}, {}, "whether remolacha"),
        ({"class": ["sugar beet", "thistle"]}, {"weed_classes": "Thistle"}, 2),
        ({"class": ["sugar beet", "thistle"]}, {"weed_classes": "thisle"}, "none of `weed_classes`"),
        ({"class": [1, 2], "class_name": "crop"}, {}, "disagree"),
    ],
)
def test_only_weeds_count(layer, tmp_path, fields, options, weedy):
    plants = layer([square(0, 1), shapely.box(500_004, 4_500_004, 500_006, 4_500_005)], **fields)
    job = CoverJob(plants, tmp_path / "cover.gpkg", field=layer([FIELD], "field.gpkg"), **options)
    if isinstance(weedy, str):
        with pytest.raises(InputError, match=weedy):
            cover.run(job)
    else:
        assert cover.run(job).totals["area_m2"] == weedy


@pytest.mark.parametrize(
    "names", [("Поле", "Луг"), ("北田", "备田"), ("x" * 40 + "1", "x" * 40 + "2"), ("rx", "rx")]
)
@pytest.mark.parametrize(("terminal", "pattern"), [("john-deere", "Rx/*.shp"), ("dji-agras", "DJI/Rx/*.tif")])
def test_one_field_never_replaces_another_on_a_stick(layer, tmp_path, names, terminal, pattern):
    for name, east in ((names[0], 0), (names[1], 20), (names[1], 20)):
        field = layer([square(0, 10, east)])
        stick = {"terminal": terminal, "folder": tmp_path / "stick", "overwrite": True}
        spray.run(SprayJob(field, tmp_path / f"{name}.gpkg", field=field, rate=100, **stick))
    written = [file.stem for file in (tmp_path / "stick").glob(pattern)]
    assert len(written) == 2 and all(name.isascii() and len(name) <= 32 for name in written)


def test_isoxml_keeps_the_tasks_of_other_fields(layer, data, tmp_path):
    for east, rate in ((0, 100), (20, 150), (0, 200)):
        field = layer([square(0, 10, east)])
        spray.run(SprayJob(field, tmp_path / "rx.gpkg", field=field, rate=rate, terminal="isoxml", overwrite=True))
    tasks, files = isoxml_from_path(tmp_path / "rx/TASKDATA")
    rates = {task.designator: np.frombuffer(files[task.grids[0].filename], "<i4").max() for task in tasks.tasks}
    assert rates == {"rx": 2_000_000, "rx-2": 1_500_000}
    schema = xmlschema.XMLSchema(data / "as_saved/isoxml-js/ISO11783_TaskFile_V4-3.xsd", allow="local")
    assert schema.is_valid(tmp_path / "rx/TASKDATA/TASKDATA.XML")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_path_and_any_field_name(layer, tmp_path, caplog):
    (folder := tmp_path / "Go! a;b").mkdir()
    fields = {
        "处理方法名称": "甲",
        "处理方法名字": "乙",
        "treatment_a": "x",
        "treatment_b": "y",
        "treatment_": "z",
    }
    weeds, plots = (
        layer([FIELD], **own).rename(folder / name) for own, name in (({}, "w;1.gpkg"), (fields, "p!.gpkg"))
    )
    found = geopandas.read_file(cover.run(CoverJob(weeds, folder / "c;1!.shp", plots=plots)).output)
    expected = {"处理方": "甲", "处理_1": "乙", "treatmen_1": "x", "treatmen_2": "y", "treatment_": "z"}
    assert found.iloc[0][:5].to_dict() == expected and caplog.text.count("names are short") == 1
    assert list(tmp_path.iterdir()) == [folder]
