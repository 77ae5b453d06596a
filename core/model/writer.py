"""Writing a trained network and its card as one model file. This needs torch."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from ..networks import Probabilities
from .card import Card
from .file import BYTES, CARD_KEY, SCALE

SMALLEST_PACKED = 16384  # Small layers save little space, and suffer most from rounding.


def write_model(trained: torch.nn.Module, card: Card, path: Path) -> None:
    network = Probabilities(card).eval()
    network.load_state_dict(trained.state_dict())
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
    helper.set_model_props(model, {CARD_KEY: card.to_json()})
    onnx.checker.check_model(model)
    onnx.save_model(model, path)


def _pack(graph: onnx.GraphProto) -> None:
    """Store large convolution weights in 8 bits, with a scale for each filter; the graph expands them."""
    for tensor in list(graph.initializer):
        name, weight = tensor.name, numpy_helper.to_array(tensor)
        if weight.ndim != 4 or weight.size < SMALLEST_PACKED:
            continue
        scale = np.maximum(np.abs(weight).max((1, 2, 3), keepdims=True), 1e-12) / 127
        tensor.CopyFrom(numpy_helper.from_array((weight / scale).round().astype(np.int8), name + BYTES))
        graph.initializer.append(numpy_helper.from_array(scale, name + SCALE))
        graph.node.insert(0, helper.make_node("Mul", [name + ".float", name + SCALE], [name]))
        graph.node.insert(
            0, helper.make_node("Cast", [name + BYTES], [name + ".float"], to=onnx.TensorProto.FLOAT)
        )
