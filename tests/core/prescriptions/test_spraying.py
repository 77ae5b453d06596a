"""cover and spray, from files to files."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
import xmlschema
from hypothesis import given, settings
from hypothesis import strategies as st
from isoxml.util.isoxml_io import isoxml_from_path
from rasterio.features import shapes

from agriseg import InputError
from agriseg.core.pipelines import cover, spray
from agriseg.jobs import CoverJob, SprayJob

CORNER = np.array([500_000, 4_500_000])
FIELD = shapely.Polygon([(0, 0), (90, 10), (85, 50), (40, 35), (0, 45)], [[(20, 15), (26, 15), (26, 22)]])
POND = shapely.Point(60, 22).buffer(6)
read = geopandas.read_file


def placed(drawn):
    return shapely.transform(drawn, lambda points: points + CORNER)


def scattered(seed, count):
    """From specks to patches of some metres, a few of them outside the field."""
    rng = np.random.default_rng(seed)
    return shapely.buffer(
        shapely.points(rng.uniform(-2, (92, 52), (count, 2))), rng.lognormal(-2.7, 1.2, count), quad_segs=2
    )


@pytest.fixture
def prescribe(layer, tmp_path):
    def run(weeds, field=FIELD, exclude=None, to=None, **options):
        files = {"field": layer([placed(field)], "field.gpkg", to=to)}
        files |= {"exclude": layer([placed(exclude)], "no.gpkg", to="EPSG:3857")} if exclude else {}
        job = SprayJob(
            layer(list(placed(weeds)), "weeds.gpkg"),
            tmp_path / "rx.shp",
            rate=200,
            overwrite=True,
            **files,
            **options,
        )
        done = spray.run(job)
        zones = read(done.output)
        assert zones.crs == "EPSG:4326" and (zones.geom_type == "Polygon").all() and zones.is_valid.all()
        assert not zones.count_interior_rings().any() and not zones.has_z.any() and set(zones.rate) <= {0, 200}
        zones = zones.to_crs(32632)
        return zones.set_geometry(zones.translate(*-CORNER).make_valid()), done.totals

    return run


@settings(max_examples=40)
@given(
    st.integers(0, 999),
    st.integers(0, 600),
    st.sampled_from([0, 0.3, 1]),
    st.sampled_from([0.25, 0.5, 3]),
    st.none() | st.floats(0, 360),
    st.sampled_from([0, 25, 200]),
    st.sampled_from([None, "EPSG:4326", "EPSG:3857"]),
)
def test_no_weed_is_left_and_no_exclusion_is_sprayed(prescribe, seed, count, buffer, cell, direction, most, crs):
    weeds = scattered(seed, count)
    zones, totals = prescribe(
        weeds, exclude=POND, to=crs, buffer=buffer, cell=cell, direction=direction, max_polygons=most, min_weed=0
    )
    sprayed = zones[zones.rate > 0].buffer(1e-4).union_all()
    # Edges that are straight in one CRS bend a little in another.
    must = shapely.union_all(shapely.buffer(weeds, buffer)) & (FIELD - POND).buffer(-1e-3)
    assert (must - sprayed).area < 1e-6 and (sprayed & POND.buffer(-1e-3)).area == 0
    assert (
        zones.area.sum() == pytest.approx(FIELD.area, rel=2e-5)
        and (zones.buffer(1e-4).union_all() ^ FIELD).area < 1e-3 * FIELD.length
    )
    assert len(zones) == totals["count"] <= (most or np.inf)
    assert totals["litres"] == pytest.approx(zones.area[zones.rate > 0].sum() / 50, rel=0.002)


def test_cells_lie_along_the_driving_direction_and_small_patches_grow(prescribe):
    speck, field = [shapely.box(10.4, 20.4, 10.5, 20.5)], shapely.box(0, 0, 30, 100)
    zones, totals = prescribe(speck, field, buffer=0, cell=1, min_patch=3)
    assert zones[zones.rate > 0].total_bounds == pytest.approx([10, 19, 11, 22], abs=1e-4)
    expected = {"field_ha": 0.3, "sprayed_ha": 3e-4, "litres": 0.06, "saved_l": 59.94, "saving_pct": 99.9}
    assert totals == pytest.approx(
        {**expected, "left_m2": 0, "left_pct": 0, "unseen_ha": None, "count": len(zones)}
    )
    zones, _ = prescribe(speck, field, buffer=0, cell=1, min_patch=3, direction=90)
    assert zones[zones.rate > 0].total_bounds == pytest.approx([9, 20, 12, 21], abs=1e-4)


def test_small_weeds_are_left_out_and_reported(prescribe):
    """The specks lie alone, near the large weed, in the pond, and outside the field."""
    x, y = np.array([(10, 30), (30.3, 10), (60, 22), (-1, 10)]).T
    weeds = [*shapely.box(x, y, x + 0.02, y + 0.02), shapely.box(30, 10, 30.1, 10.1)]
    for options, is_sprayed, left_cm2 in (({}, False, 4), ({"min_weed": 3}, True, 0)):
        zones, totals = prescribe(weeds, exclude=POND, **options)
        assert zones[zones.rate > 0].intersects(weeds[0]).any() == is_sprayed
        assert (totals["left_m2"], totals["left_pct"]) == pytest.approx((left_cm2 / 1e4, left_cm2 / 1.08))


def test_a_weed_on_the_boundary_is_judged_whole(prescribe):
    _, totals = prescribe([shapely.box(-0.2, 5, 0.01, 5.01)], shapely.box(0, 0, 30, 30), min_weed=20)
    assert totals["sprayed_ha"] > 0


def test_an_exclusion_is_no_saving(prescribe):
    _, totals = prescribe([FIELD], exclude=POND)
    assert totals["saved_l"] == pytest.approx(0, abs=1e-3) and totals["saving_pct"] == pytest.approx(0, abs=1e-3)


def test_a_long_edge_stays_in_place_on_a_terminal_that_draws_it_straight_in_degrees(prescribe, tmp_path):
    field, ditch = shapely.box(0, 0, 3000, 20), shapely.box(10, 9, 2990, 11)
    prescribe([field], field - ditch, cell=5)
    zones = read(tmp_path / "rx.shp").query("rate > 0")
    drawn = zones.set_geometry(shapely.segmentize(zones.geometry, 1e-4), crs=4326).to_crs(32632).union_all()
    assert (drawn & placed(ditch).buffer(-0.01)).area == 0


def test_a_polygon_limit_costs_little_more_than_it_must(prescribe):
    free, limited = (
        prescribe(scattered(0, 300), buffer=0.2, min_weed=0, max_polygons=most)[1] for most in (0, 200)
    )
    assert free["count"] > 280 and 160 < limited["count"] <= 200 and limited["litres"] < 1.6 * free["litres"]


def test_the_crop_in_a_layer_of_classes_is_not_sprayed(layer, tmp_path):
    plants = layer(placed(shapely.box([5, 50], 25, [6, 58], 26)), "plants.gpkg", **{"class": [2, 1]})
    assert cover.run(CoverJob(plants, tmp_path / "c.gpkg")).totals["area_m2"] == 1


def at(weeds, inside):
    """Points of the weeds, in degrees."""
    points = shapely.points(shapely.get_coordinates(weeds))
    return (
        geopandas.GeoSeries(placed(points[shapely.contains(inside, points)]), crs=32632)
        .to_crs(4326)
        .get_coordinates()
        .values
    )


def test_isoxml_is_read_back_by_another_reader(prescribe, tmp_path):
    weeds = scattered(1, 200)
    _, totals = prescribe(weeds, exclude=POND, min_weed=0, terminal="isoxml")
    data, files = isoxml_from_path(tmp_path / "rx/TASKDATA")
    (grid,), zones = data.tasks[0].grids, {zone.code: zone for zone in data.tasks[0].treatment_zones}
    cells = np.frombuffer(files[grid.filename], "<i4").reshape(grid.maximum_row, grid.maximum_column)
    corner = float(grid.minimum_east_position), float(grid.minimum_north_position)

    def rates(points):
        column, row = ((points - corner) / (grid.cell_east_size, grid.cell_north_size)).astype(int).T
        return cells[row, column]

    assert zones[grid.treatment_zone_code].process_data_variables[0].process_data_ddi == b"\0\1"
    assert set(rates(at(weeds, FIELD - POND))) == {2_000_000} and not rates(at(POND.buffer(-0.5), FIELD)).any()
    assert totals["sprayed_ha"] == pytest.approx((cells > 0).sum() * 0.25**2 / 1e4, rel=0.05)


def test_isoxml_is_valid_against_the_schema(prescribe, data, tmp_path):
    prescribe(scattered(1, 20), terminal="isoxml")
    schema = xmlschema.XMLSchema(data / "as_saved/isoxml-js/ISO11783_TaskFile_V4-3.xsd", allow="local")
    assert not list(schema.iter_errors(tmp_path / "rx/TASKDATA/TASKDATA.XML"))


def test_the_dji_layout_stays_under_10_mb(prescribe, tmp_path):
    weeds = scattered(1, 200)
    prescribe(weeds, shapely.box(0, 0, 1200, 900), min_weed=0, terminal="dji-agras", folder=tmp_path / "stick")
    path = tmp_path / "stick/DJI/Rx/rx.tif"
    with rasterio.open(path) as rates, rasterio.open(path, georef_sources="WORLDFILE") as by_world_file:
        assert rates.crs == "EPSG:4326" and by_world_file.bounds == pytest.approx(rates.bounds, abs=1e-10)
        assert {value for (value,) in rates.sample(at(weeds, FIELD))} == {200} and rates.read().mean() < 2
    assert path.stat().st_size < 10**7
    assert read(tmp_path / "stick/DJI/Shapefile/rx.shp").to_crs(32632).area[0] == pytest.approx(108e4)


def test_a_stick_keeps_what_is_on_it(prescribe, tmp_path):
    (stick := tmp_path / "stick/TASKDATA").mkdir(parents=True)
    (stick / "TASKDATA.XML").write_text("last week's records")
    for terminal, folder in (("john-deere", "Rx"), ("trimble", "AgData/Prescriptions")):
        zones, _ = prescribe(scattered(1, 9), terminal=terminal, folder=stick.parent)
        assert len(read(stick.parent / folder / "rx.shp")) == len(zones)
    with pytest.raises(InputError, match="another program's tasks"):
        prescribe(scattered(1, 9), terminal="isoxml", folder=stick.parent)
    assert [file.read_text() for file in stick.iterdir()] == ["last week's records"]


@pytest.mark.parametrize("as_hole", [False, True])
def test_no_cell_of_a_grid_reaches_into_an_exclusion(prescribe, tmp_path, as_hole):
    """The whole field is weeds, so only the guard keeps the cells along the pond's edge off."""
    ground = {"field": FIELD - POND} if as_hole else {"exclude": POND}
    prescribe([FIELD.envelope], terminal="dji-agras", cell=2, **ground)
    with rasterio.open(tmp_path / "rx/DJI/Rx/rx.tif") as rates:
        assert {value for (value,) in rates.sample(at(POND.buffer(-0.01), FIELD))} == {0}
        assert {value for (value,) in rates.sample(at(POND.buffer(1.5), FIELD))} == {200}


def test_a_carpet_of_weeds_is_one_ragged_polygon(prescribe, layer, tmp_path):
    pixels = np.random.default_rng(0).random((300, 300)) < 0.75
    parts = [shapely.geometry.shape(part) for part, _ in shapes(pixels.view(np.uint8), pixels)]
    carpet = shapely.transform(max(parts, key=shapely.area), lambda points: points / 100 + 10)
    assert shapely.get_num_coordinates(carpet) > 50_000
    zones, _ = prescribe([carpet], shapely.box(0, 0, 30, 30), buffer=1, cell=0.25)
    assert 9 + 12 + np.pi < zones.area[zones.rate > 0].sum() < 5.5**2
    totals = cover.run(CoverJob(tmp_path / "weeds.gpkg", tmp_path / "cover.gpkg", cell=0.2)).totals
    assert totals["area_m2"] == pytest.approx(carpet.area)


def test_points_and_lines_are_sprayed_too(prescribe):
    weeds = [shapely.Point(10, 10), shapely.LineString([(40, 20), (50, 30)]), shapely.box(70, 30, 71, 31)]
    zones, _ = prescribe(weeds)
    assert zones[zones.rate > 0].buffer(1e-3).union_all().contains(shapely.union_all(weeds).buffer(0.5))


def test_weeds_of_another_field_are_refused(prescribe):
    with pytest.raises(InputError, match="lies outside"):
        prescribe([shapely.box(900, 0, 901, 1)])


@settings(max_examples=20)
@given(
    st.integers(0, 999),
    st.integers(0, 400),
    st.floats(1, 40),
    st.floats(0, 180),
    st.sampled_from([None, "EPSG:4326"]),
)
def test_the_cover_of_cells_adds_up_and_overlaps_count_once(layer, tmp_path, seed, count, cell, direction, crs):
    weeds = scattered(seed, count)
    files = layer(list(placed(np.r_[weeds, weeds[:9]])), "weeds.gpkg", to=crs), tmp_path / "cover.gpkg"
    cells = read(
        cover.run(
            CoverJob(*files, field=layer([placed(FIELD)]), cell=cell, direction=direction, overwrite=True)
        ).output
    )
    assert cells.area_m2.sum() == pytest.approx(FIELD.area, rel=0.001) and cells.cover_pct.between(0, 100).all()
    assert cells.weed_m2.sum() == pytest.approx((shapely.union_all(weeds) & FIELD).area, rel=0.001, abs=1e-4)


def test_the_cover_of_plots(layer, tmp_path):
    plots = layer(
        placed(shapely.box([0, 10, 20], 0, [10, 20, 30], 10)), "plots.shp", to="EPSG:4326", plot=list("abc")
    )
    found = read(
        cover.run(CoverJob(layer([placed(shapely.box(8, 0, 11, 5))]), tmp_path / "c.gpkg", plots=plots)).output
    )
    assert found["plot"].tolist() == list("abc") and found.cover_pct.tolist() == pytest.approx(
        [10, 5, 0], abs=1e-3
    )
    assert cover.run(CoverJob(layer([]), tmp_path / "none.shp")).totals == {
        "count": 0,
        "area_m2": 0,
        "cover_pct": None,
        "unseen_ha": None,
    }
