"""The bundled models, with default settings, on imagery they never learned from. `-s` prints the scores."""

import os
from functools import cache

import geopandas
import numpy as np
import openvino
import pytest
import rasterio
import shapely
from scipy.optimize import linear_sum_assignment

from agriseg import map_trees, map_weeds
from agriseg.core.models import catalog
from agriseg.core.models.runtimes.precision import choose_precision
from agriseg.training.recipes.field_pictures import SETS
from agriseg.training.synthetic.ground import generate_floor
from agriseg.training.synthetic.mosaics import write_field, write_orchard


@cache
def lacks_bfloat16():
    return choose_precision(openvino.Core(), has_ranges=False).floats == "f32"


def skip_if_slow(model):
    """Without bfloat16, the large model needs minutes for these tests, and the checks would overrun."""
    if model == "trees" and not os.environ.get("AGRISEG_SLOW") and lacks_bfloat16():
        pytest.skip("this is slow on this processor; set AGRISEG_SLOW=1 to run it")


def mosaic_of(labels, suffix=".tif"):
    return labels.with_name(labels.name.split(".")[0] + suffix)


def matched(found, truth, least):
    both = shapely.area(shapely.intersection(found[:, None], truth))
    close = both / (shapely.area(found)[:, None] + shapely.area(truth) - both) >= least
    return close[linear_sum_assignment(close, maximize=True)].sum()


def class_f1(pairs):
    table = sum(np.bincount((3 * truth + found)[truth < 3], minlength=9) for truth, found in pairs).reshape(3, 3)
    return 2 * table.diagonal() / (table.sum(0) + table.sum(1))


def classes_of(mosaic, folder):
    map_weeds(mosaic, folder / "weeds.gpkg", classes=folder / "classes.tif", overwrite=True)
    with rasterio.open(folder / "classes.tif") as classes:
        found = classes.read(1)
    return np.where(found == 255, 0, found)


@pytest.mark.parametrize(("name", "kind", "least"), [("olive", "crowns", 0.5), ("citrus", "boxes", 0.4)])
@pytest.mark.parametrize(("model", "floor"), [("trees", 0.85), ("trees-fast", 0.78)])
def test_trees_in_real_orchards(data, tmp_path, name, kind, least, model, floor):
    skip_if_slow(model)
    hits = total = 0
    for labels in sorted((data / name).glob(f"*.{kind}.gpkg")):
        found = geopandas.read_file(map_trees(mosaic_of(labels), tmp_path / labels.name, model=model).output)
        truth = geopandas.read_file(labels).to_crs(found.crs).make_valid()
        assert found.is_valid.all() and found.union_all().area == pytest.approx(found.area.sum())
        if (labelled := mosaic_of(labels, ".area.gpkg")).exists():
            area = geopandas.read_file(labelled).to_crs(found.crs).union_all()
            found, truth = (trees[trees.centroid.intersects(area)] for trees in (found, truth))
        hits += matched(np.array(found.envelope if kind == "boxes" else found.geometry), np.array(truth), least)
        total += len(found) + len(truth)
    print(f"\n{model} on {name}: F1 {2 * hits / total:.3f}")
    assert 2 * hits / total >= floor
    assert 2 * hits / total == pytest.approx(catalog.read_card(model).scores[name]["f1"], abs=0.02)


def test_weeds_in_real_frames(data, tmp_path):
    pairs = []
    for labels in sorted((data / "weednet/test").glob("*.labels.tif")):
        with rasterio.open(labels) as truth:
            pairs.append((truth.read(1), classes_of(mosaic_of(labels), tmp_path)))
    scores = class_f1(pairs)
    print(f"\nweednet/test: mean F1 {scores.mean():.3f}, crop {scores[1]:.3f}, weed {scores[2]:.3f}")
    assert scores.mean() >= 0.84 and scores[2] >= 0.67
    assert scores.mean() == pytest.approx(catalog.load("weeds-nir").card.scores["weednet/test"]["f1"], abs=0.02)


def test_weeds_in_real_rgb_fields(data, tmp_path):
    potato, maize = SETS[:2]
    for name, files, rows in (("potato", ["field"], potato.rows), ("weedsgalore", maize.kept_apart, 0)):
        pairs = []
        for mosaic in (data / name / f"{file}.tif" for file in files):
            with rasterio.open(mosaic.with_suffix(".labels.tif")) as truth:
                pairs.append((truth.read(1)[rows:], classes_of(mosaic, tmp_path)[rows:]))
        stated = catalog.read_card("weeds-rgb").scores[f"{name}, kept out"]["f1"]
        assert class_f1(pairs).mean() == pytest.approx(stated, abs=0.02) and stated > 0.84


@pytest.mark.parametrize("model", ["trees", "trees-fast"])
def test_a_mosaic_with_no_blue_gives_nearly_the_same_trees(data, tmp_path, model):
    skip_if_slow(model)
    mosaic = data / "olive/grove_t01.tif"
    full, without = (
        map_trees(mosaic, tmp_path / b, model=model, bands=b) for b in ("red,green,blue", "red,green,-")
    )
    assert without.count == pytest.approx(full.count, rel=0.1) and without.area_m2 == pytest.approx(
        full.area_m2, rel=0.1
    )


def test_a_generated_orchard(tmp_path):
    crowns = write_orchard(tmp_path / "orchard.tif").crowns
    result = map_trees(tmp_path / "orchard.tif", tmp_path / "trees.gpkg")
    assert result.count == pytest.approx((np.bincount(crowns.ravel())[1:] >= 50).sum(), rel=0.08)
    assert result.cover_pct == pytest.approx(100 * (crowns > 0).mean(), rel=0.08)


def test_a_generated_field(tmp_path):
    truth = write_field(tmp_path / "field.tif").classes
    assert class_f1([(truth, classes_of(tmp_path / "field.tif", tmp_path))]).min() > 0.7


def test_ground_with_no_trees_gives_next_to_none(raster, tmp_path):
    skip_if_slow("trees")
    for seed in range(4):
        image = generate_floor(np.random.default_rng(seed), 400, 0.3, 60).albedo
        mosaic = raster((np.moveaxis(image, 2, 0) * 200).clip(1, 254).astype(np.uint8))
        assert map_trees(mosaic, tmp_path / f"{seed}.gpkg").cover_pct < 1
