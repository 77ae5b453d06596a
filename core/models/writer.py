"""Writing a trained network and its card as one model file. This needs torch."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from .card import Card
from .encoders import PREFIX
from .file import BYTES, CARD_KEY, RANGES_KEY, SCALE
from .graph import read_graph
from .networks import Probabilities
from .runtimes import int8

SMALLEST_PACKED = 16384  # Small layers save little space, and suffer most from rounding.


def write_model(network: torch.nn.Module, card: Card, path: Path, graph: bytes | None = None) -> None:
    """`graph` is a model file of the same network, or what `traced` gave; it saves seconds of tracing."""
    model = onnx.load_model_from_string(graph or traced(card))
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for name, value in network.state_dict().items():
        weight = value.numpy()
        if name + BYTES in stored:
            scale = np.maximum(np.abs(weight).max((1, 2, 3), keepdims=True), 1e-12) / 127
            parts = {name + BYTES: (weight / scale).round().astype(np.int8), name + SCALE: scale}
        else:
            parts = {name: weight} if value.is_floating_point() else {}
        for part, values in parts.items():
            stored[part].CopyFrom(numpy_helper.from_array(values, part))
    helper.set_model_props(model, {CARD_KEY: card.to_json()})
    onnx.checker.check_model(model)
    onnx.save_model(model, path)


def add_ranges(path: Path, tiles: Iterable[np.ndarray]) -> None:
    """Lets a model file run in int8. Check its scores afterwards: not every network bears that."""
    model = onnx.load_model(path)
    ranges = int8.measured(read_graph(path.read_bytes()), tiles)
    helper.set_model_props(
        model,
        {e.key: e.value for e in model.metadata_props} | {RANGES_KEY: json.dumps(ranges, separators=(",", ":"))},
    )
    onnx.save_model(model, path)


def traced(card: Card) -> bytes:
    """The card's network, with places for its weights."""
    network = Probabilities(card).eval()
    tile = torch.zeros(1, len(card.channels), card.tile, card.tile)
    # Without `optimize` every weight keeps its name, so that torch can load the file again.
    program = torch.onnx.export(network, (tile,), dynamo=True, optimize=False, opset_version=18, verbose=False)
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, with the paths of the machine that trained the model.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    _pack(graph)
    return model.SerializeToString()


def _pack(graph: onnx.GraphProto) -> None:
    """Large convolution weights take 8 bits, with a scale for each filter; the graph expands them."""
    for tensor in list(graph.initializer):
        name = tensor.name
        if len(tensor.dims) != 4 or np.prod(tensor.dims) < SMALLEST_PACKED or name.startswith(PREFIX):
            continue
        tensor.CopyFrom(onnx.TensorProto(name=name + BYTES))
        graph.initializer.add(name=name + SCALE)
        graph.node.insert(0, helper.make_node("Mul", [name + ".float", name + SCALE], [name]))
        graph.node.insert(
            0, helper.make_node("Cast", [name + BYTES], [name + ".float"], to=onnx.TensorProto.FLOAT)
        )
