"""Writing a trained network and its card as one model file. This needs torch."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from .card import Card
from .encoders import ENCODER_PREFIX
from .file import CARD_KEY, INT8_SUFFIX, RANGES_KEY, SCALE_SUFFIX
from .graph import read_graph
from .networks.segmenter import Predictor
from .runtimes import int8

OPSET = 18
SMALLEST_PACKED = 16384  # Weights in a layer. Smaller layers save little space, and suffer most from rounding.


def write_model(network: torch.nn.Module, card: Card, path: Path, graph: bytes | None = None) -> None:
    """`graph` is a model file of the same network, or from `trace_graph`; it saves seconds of tracing."""
    model = onnx.load_model_from_string(graph or trace_graph(card))
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}

    def store(name: str, values: np.ndarray) -> None:
        initializers[name].CopyFrom(numpy_helper.from_array(values, name))

    for name, weight in network.state_dict().items():
        if name + INT8_SUFFIX in initializers:
            integers, scale = _pack_weight(weight.numpy())
            store(name + INT8_SUFFIX, integers)
            store(name + SCALE_SUFFIX, scale)
        elif weight.is_floating_point():  # A batch norm's count of batches is not in the graph.
            store(name, weight.numpy())
    helper.set_model_props(model, {CARD_KEY: card.to_json()})
    onnx.checker.check_model(model)
    onnx.save_model(model, path)


def _pack_weight(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Symmetric quantization of (filters, channels, rows, columns): int8 values, and a scale for each filter."""
    scale = int8.filter_peaks(weight) / int8.INT8_MAX
    return (weight / scale).round().astype(np.int8), scale


def add_ranges(path: Path, tiles: Iterable[np.ndarray]) -> None:
    """Calibrate a model file, so that it runs in int8. Check its scores: not every network bears that."""
    model = onnx.load_model(path)
    ranges = int8.measure_ranges(read_graph(path.read_bytes()), tiles)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    metadata[RANGES_KEY] = json.dumps(ranges, separators=(",", ":"))
    helper.set_model_props(model, metadata)
    onnx.save_model(model, path)


def trace_graph(card: Card) -> bytes:
    """The ONNX graph of a card's network, with places for `write_model` to put the weights in."""
    network = Predictor(card).eval()
    tile = torch.zeros(1, len(card.channels), card.tile, card.tile)
    model = export_graph(network, (tile,))
    for tensor in list(model.graph.initializer):
        if _is_worth_packing(tensor):
            _add_unpacking(model.graph, tensor)
    return model.SerializeToString()


def export_graph(
    network: torch.nn.Module, inputs: tuple[torch.Tensor, ...], dynamic_shapes: tuple[object, ...] | None = None
) -> onnx.ModelProto:
    """Without `optimize` every weight keeps its name, so that torch can load the file again."""
    program = torch.onnx.export(
        network,
        inputs,
        dynamic_shapes=dynamic_shapes,
        dynamo=True,
        optimize=False,
        opset_version=OPSET,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, with the paths of the machine that trained the model.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model


def _is_worth_packing(tensor: onnx.TensorProto) -> bool:
    """Large convolutions are. A fetched encoder must stay as it was published."""
    is_large_convolution = len(tensor.dims) == 4 and np.prod(tensor.dims) >= SMALLEST_PACKED
    return bool(is_large_convolution) and not tensor.name.startswith(ENCODER_PREFIX)


def _add_unpacking(graph: onnx.GraphProto, weight: onnx.TensorProto) -> None:
    """Replace a weight by places for its int8 values and its scales, and by nodes that multiply the two."""
    name = weight.name
    integers, scale, floats = name + INT8_SUFFIX, name + SCALE_SUFFIX, name + ".float"
    weight.CopyFrom(onnx.TensorProto(name=integers))
    graph.initializer.add(name=scale)
    graph.node.insert(0, helper.make_node("Cast", [integers], [floats], to=onnx.TensorProto.FLOAT))
    graph.node.insert(1, helper.make_node("Mul", [floats, scale], [name]))
