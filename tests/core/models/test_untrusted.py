"""Whatever a model file holds, reading it gives a model or a message."""

import json

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from agriseg import InputError
from agriseg.core.models import catalog, deepness
from agriseg.core.models.runtimes import runtime

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from(["red", "core", 64, 16]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=5,
)


def assert_runs_or_is_refused(path):
    try:
        model = catalog.load(path, ("red", "green", "blue"))
        card = model.card
        side = card.tile + sum(card.margins)
        valid = np.ones((side, side), bool)
        network = runtime.start(model, "cpu", 1)
        inputs = card.make_input(dict.fromkeys(card.bands, np.ones((side, side), "f4")), valid, 1)
        assert network(inputs[None]).shape == (1, card.outputs, card.tile, card.tile)
    except InputError as error:
        assert path.name in str(error) and "\n" not in str(error)


@settings(max_examples=300)
@given(st.data(), VALUES)
def test_any_value_on_a_card(green_model, tmp_path, data, value):
    model = onnx.load(green_model)
    card = json.loads(model.metadata_props[0].value)
    key = data.draw(st.sampled_from([*card, "whole card", "ranges"]))
    if key == "whole card":
        metadata = {"agriseg": value}
    elif key == "ranges":
        metadata = {"agriseg": card, "agriseg.ranges": {"tile": value}}
    else:
        metadata = {"agriseg": card | {key: value}}
    helper.set_model_props(model, {name: json.dumps(each) for name, each in metadata.items()})
    onnx.save(model, tmp_path / "fuzzed.onnx")
    assert_runs_or_is_refused(tmp_path / "fuzzed.onnx")


@settings(max_examples=100)
@given(st.sampled_from(deepness.KEYS), VALUES)
def test_any_value_in_a_deepness_model(green_model, tmp_path, key, value):
    model = onnx.load(green_model)
    helper.set_model_props(model, {key: json.dumps(value)})
    onnx.save(model, tmp_path / "fuzzed.onnx")
    assert_runs_or_is_refused(tmp_path / "fuzzed.onnx")


@settings(max_examples=150)
@given(st.floats(0, 1), st.binary(max_size=4), st.integers(0, 6))
def test_any_damage_to_the_file(green_model, tmp_path, where, inserted, removed):
    file = green_model.read_bytes()
    at = int(where * len(file))
    (tmp_path / "fuzzed.onnx").write_bytes(file[:at] + inserted + file[at + removed :])
    assert_runs_or_is_refused(tmp_path / "fuzzed.onnx")


def test_a_constant_that_names_another_file_is_refused(green_model, tmp_path):
    secret = tmp_path / "secret"
    secret.write_bytes(bytes(4))
    model = onnx.load(green_model)
    tensor = TensorProto(name="outside", data_type=TensorProto.FLOAT, dims=[1], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=str(secret))
    model.graph.node.insert(0, helper.make_node("Constant", [], ["outside"], value=tensor))
    (tmp_path / "bad.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="other files"):
        catalog.load(tmp_path / "bad.onnx")


def test_a_small_file_that_would_take_terabytes_is_refused(green_model, tmp_path):
    model = onnx.load(green_model)
    model.graph.initializer.append(numpy_helper.from_array(np.array([1, 3, 2**20, 2**20]), "huge"))
    nodes = [
        helper.make_node("Resize", ["tile", "", "", "huge"], ["blown"]),
        helper.make_node("GlobalAveragePool", ["blown"], ["pooled"]),
        helper.make_node("Add", ["tile", "pooled"], ["summed"]),
    ]
    model.graph.node[0].input[0] = "summed"
    for node in reversed(nodes):
        model.graph.node.insert(0, node)
    onnx.save(model, tmp_path / "bad.onnx")
    with pytest.raises(InputError, match="limit"):
        runtime.start(catalog.load(tmp_path / "bad.onnx"), "cpu", 1)
