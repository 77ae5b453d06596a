"""The Python calls."""

import inspect
import pickle
import subprocess
import sys

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

import agriseg
from agriseg import InputError
from agriseg.jobs import JOBS
from agriseg.options import options

CORNER = np.array([500_000, 4_500_000])


def frame(shapes, **fields):
    placed = shapely.transform(np.array(shapes), lambda points: points + CORNER)
    return geopandas.GeoDataFrame(fields, geometry=placed, crs=32632)


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.command)
def test_each_job_has_a_typed_call_with_all_its_options(job):
    name = f"map_{job.command}" if job.command in ("trees", "weeds") else job.command
    first, *others, last = inspect.signature(getattr(agriseg, name)).parameters.values()
    described = options(job)
    del described["input"]
    assert last.name == "progress" and name in dir(agriseg)
    assert {parameter.name: parameter.default for parameter in others} == {
        name: inspect.Parameter.empty if option.required else option.default for name, option in described.items()
    }
    assert all(parameter.annotation is not inspect.Parameter.empty for parameter in (first, *others))


def test_a_results_layer_feeds_the_next_job_with_its_mapped_ground(raster, discs, green_model, tmp_path):
    centres = [(x, y, 12) for x in range(30, 300, 40) for y in range(30, 200, 50) if (x, y) != (150, 80)]
    trees = agriseg.map_trees(raster(discs((210, 300), centres)), tmp_path / "trees.shp", model=green_model)
    assert len(trees.layer) == trees.count == 27 and trees.layer.crs == "EPSG:32632"

    numbered = agriseg.rows(trees.layer.to_crs(4326), tmp_path / "rows.gpkg", missing=tmp_path / "missing.gpkg")
    (missing,) = numbered.read("missing").to_crs(32632).geometry
    assert numbered.gaps == 1 and missing.distance(shapely.Point(500_015, 4_499_992)) < 0.1

    beyond_the_mosaic = frame([shapely.box(0, -21, 60, 0)], name=["east"])
    summary = agriseg.summarize(numbered.layer, tmp_path / "plots.gpkg", plots=beyond_the_mosaic)
    assert summary.layer.loc[0, ["name", "count"]].tolist() == ["east", 27]
    assert summary.layer.loc[0, "unseen_ha"] == pytest.approx(0.063, abs=0.001)


def test_any_geodataframe_gives_the_result_of_its_file(tmp_path):
    weeds = frame([shapely.box(1, 1, 2, 2), shapely.MultiPolygon([shapely.box(4, 4, 5, 6)]), None])
    plots = frame(
        [shapely.box(0, 0, 3, 9), shapely.box(3, 0, 9, 9)],
        fid=[7, 7],
        variety=pd.Categorical(["Gala", None]),
        sown=pd.to_datetime(["2025-04-01", None]).as_unit("s"),
        seen=pd.to_datetime(["2025-06-01 10:30", None]),
        flown=pd.to_datetime(["2025-06-01 10:30", None], utc=True),
        dose=pd.array([None, 3], "Int16"),
    )
    plots = plots.rename_geometry("outline").set_index(pd.Index(["b", "b"]))
    before = plots.copy()
    result = agriseg.cover(weeds, tmp_path / "cover.gpkg", plots=plots)
    assert result.layer["weed_m2"].tolist() == [1, 2] and plots.equals(before)
    assert result.layer.iloc[0][["variety", "seen"]].tolist() == ["Gala", pd.Timestamp("2025-06-01 10:30")]
    assert result.layer["dose"].tolist() == [pd.NA, 3] and result.layer["variety"].isna().tolist() == [False, True]
    info = pyogrio.read_info(result.output)
    assert dict(zip(info["fields"], info["ogr_types"], strict=True))["sown"] == "OFTDate"


def test_errors_name_arguments_as_python_spells_them(tmp_path):
    weeds = frame([shapely.box(1, 1, 2, 2)])
    far_away = frame([shapely.box(5000, 0, 5009, 9)])
    with pytest.raises(InputError, match=r"^the GeoDataFrame `field` lies outside the GeoDataFrame `weeds`"):
        agriseg.spray(weeds, tmp_path / "spray.shp", field=far_away, rate=100)
    with pytest.raises(InputError, match=r"^`min_patch` is -1; give 0 to 1000") as raised:
        agriseg.spray(weeds, tmp_path / "spray.shp", field=weeds, rate=100, min_patch=-1)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    with pytest.raises(InputError, match="`field` is a DataFrame"):
        agriseg.spray(weeds, tmp_path / "spray.shp", field=pd.DataFrame(), rate=100)
    with pytest.raises(InputError, match="wrote no layer for output"):
        agriseg.cover(weeds, tmp_path / "cover.csv").layer  # noqa: B018
    assert [file.name for file in tmp_path.iterdir()] == ["cover.csv"]


def test_calls_leave_the_warning_filters_alone_and_load_only_what_they_need(layer, tmp_path):
    script = """
import sys, warnings, agriseg
agriseg.rows
assert not {"numpy", "pandas"} & set(sys.modules)
import cv2, geopandas, pyogrio, rasterio.warp, scipy.sparse.linalg, scipy.spatial, scipy.ndimage
before = list(warnings.filters)
agriseg.cover("area.gpkg", "cover.gpkg")
assert warnings.filters == before
assert not {"openvino", "onnx", "skimage", "torch"} & set(sys.modules)
"""
    layer([shapely.box(*CORNER, *CORNER + 5)])
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
