"""Running a network's convolutions in 8-bit integers, from the ranges of its activations.

A model file may list those ranges by tensor name. OpenVINO turns the rounding steps that are added here
into integer arithmetic.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import openvino
import openvino.opset13 as ops
from openvino.passes import ConstantFolding, Manager

CONVOLUTIONS = ("Convolution", "GroupConvolution")
SMALLEST = 64  # Pixels. Smaller maps cost nothing, and rounding them would move a whole tile.
KEPT_PERCENT = 99.995  # Of the values; clipping the rest gives all others finer steps.
HEADROOM = 127 / 63  # Weights get 7 bits: with 8, sums overflow on processors that have only AVX2.

Ranges = Mapping[str, Sequence[float]]


def measured(graph: openvino.Model, tiles: Iterable[np.ndarray]) -> Ranges:
    """The usual lowest and highest value, over these tiles, of each tensor that is worth rounding."""
    _fold(graph)
    tensors = dict(_tensors(graph))
    probe = openvino.Model(list(tensors.values()), graph.get_parameters())
    run = openvino.Core().compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    ends = [
        [np.percentile(values, (100 - KEPT_PERCENT, KEPT_PERCENT)) for values in run(tile[None]).to_tuple()]
        for tile in tiles
    ]
    low, high = np.percentile(np.array(ends)[..., 0], 10, 0), np.percentile(np.array(ends)[..., 1], 90, 0)
    return {name: (float(f"{a:.4g}"), float(f"{b:.4g}")) for name, a, b in zip(tensors, low, high, strict=True)}


def quantize(graph: openvino.Model, ranges: Ranges) -> None:
    _fold(graph)
    for name, tensor in dict(_tensors(graph)).items():
        if name not in ranges:
            continue
        users, (low, high) = tensor.get_target_inputs(), ranges[name]
        top = max(-low, high, 1e-6)
        rounded = _rounded(tensor, np.float32(0 if low >= 0 else -top * 128 / 127), np.float32(top), 256)
        for user in users:
            user.replace_source_output(rounded)
            if user.get_node().get_type_name() in CONVOLUTIONS:
                _round_weights(user.get_node())
    graph.validate_nodes_and_infer_types()


def _fold(graph: openvino.Model) -> None:
    """Expands the weights that are stored in bytes."""
    passes = Manager()
    passes.register_pass(ConstantFolding())
    passes.run_passes(graph)


def _tensors(graph: openvino.Model) -> Iterator[tuple[str, openvino.Output]]:
    for node in graph.get_ordered_ops():
        kind = node.get_type_name()
        for tensor in node.input_values()[: 1 if kind in CONVOLUTIONS else None if kind == "Concat" else 0]:
            shape = tensor.partial_shape
            if (
                tensor.names
                and shape.is_static
                and len(shape) == 4
                and np.prod(list(tensor.shape)[2:]) >= SMALLEST
            ):
                yield min(tensor.names), tensor


def _round_weights(convolution: openvino.Node) -> None:
    weights = convolution.input_value(1).get_node().data
    top = np.maximum(np.abs(weights).max((-3, -2, -1), keepdims=True), 1e-12) * HEADROOM
    convolution.input(1).replace_source_output(_rounded(ops.constant(weights).output(0), -top, top, 255))


def _rounded(tensor: openvino.Output, low: np.ndarray, high: np.ndarray, levels: int) -> openvino.Output:
    return ops.fake_quantize(tensor, low, high, low, high, levels).output(0)
