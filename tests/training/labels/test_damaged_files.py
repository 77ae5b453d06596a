"""Whatever a label file holds, reading it gives labels or a message."""

import json

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from agriseg import InputError
from agriseg.core.io import legend
from agriseg.core.io.raster.files import open_raster
from agriseg.core.io.raster.grid import Grid
from agriseg.training.labels import read_labels

NUMBERS = st.integers(-99, 99) | st.floats()
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(max_size=4) | st.sampled_from(["circle", "mask", "rectangle"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=6,
) | st.lists(st.tuples(NUMBERS, NUMBERS), max_size=5)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture
def attempt(raster):
    with open_raster(str(raster(np.ones((3, 40, 40), np.uint8), "picture.tif"))) as picture:
        grid = Grid.from_dataset(picture)

    def read(path):
        try:
            labels = read_labels(path, None, grid)
            classes = legend.guess_class_names(labels.distinct_names)
            assert labels.place(grid, classes).read(grid.window).shape == (40, 40)
        except InputError as error:
            assert "\n" not in str(error)

    return read


@settings(max_examples=400)
@given(
    st.sampled_from(["label", "points", "shape_type", "shapes", "imageWidth"]),
    VALUES,
    st.sampled_from(["polygon", "circle", "rectangle", "mask"]),
)
def test_any_value_in_a_labelme_file(attempt, tmp_path, key, value, kind):
    shape = {"label": "weed", "points": [[1, 1], [9, 1], [9, 9]], "shape_type": kind, "mask": "AAAA", key: value}
    (tmp_path / "a.json").write_text(json.dumps({"shapes": [shape], key: value}))
    attempt(tmp_path / "a.json")


@settings(max_examples=80)
@pytest.mark.parametrize("name", ["a.geojson", "a.shp", "a.dbf", "a.prj", "a.gpkg", "a.tif"])
@given(st.floats(0, 1), st.binary(min_size=1, max_size=8), st.booleans())
def test_any_damage_to_a_layer_or_a_raster(attempt, layer, raster, tmp_path, name, where, put, cut):
    if name == "a.tif":
        path = raster(np.eye(40, dtype=np.uint8), name, compress="deflate")
    else:
        main = "a.shp" if name in ("a.dbf", "a.prj") else name
        (tmp_path / main).unlink(missing_ok=True)
        path = layer([shapely.Point(500_002, 4_499_998).buffer(1, quad_segs=2)], main, label=["weed"])
    file = (tmp_path / name).read_bytes()
    at = int(where * len(file))
    (tmp_path / name).write_bytes(file[:at] + put + (b"" if cut else file[at + len(put) :]))
    attempt(path)
    (tmp_path / name).write_bytes(file)
