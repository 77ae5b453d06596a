"""Running a network's convolutions in 8-bit integers, from the ranges of its activations.

A model file may list those ranges by tensor name. OpenVINO turns the rounding steps that are added here
into integer arithmetic.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import openvino
import openvino.opset13 as ops
from openvino.passes import ConstantFolding, Manager

CONVOLUTIONS = ("Convolution", "GroupConvolution")
SMALLEST = 64  # Pixels. Smaller maps cost nothing, and rounding them would move a whole tile.
HEADROOM = 127 / 63  # Weights get 7 bits: with 8, sums overflow on processors that have only AVX2.
KEPT_PERCENT = 95  # Of the tiles; clipping the rest gives all others finer steps.
BALANCE = 0.5  # How far a faint channel is raised towards the strongest, which its weights then undo.

# For each tensor: its lowest value, then the largest size of each channel.
Ranges = Mapping[str, Any]


def measured(graph: openvino.Model, tiles: Iterable[np.ndarray]) -> Ranges:
    """Over these tiles, for each tensor that is worth rounding."""
    _fold(graph)
    tensors = dict(_tensors(graph))
    probe = openvino.Model(list(tensors.values()), graph.get_parameters())
    run = openvino.Core().compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    seen = [[np.r_[v.min(), np.abs(v).max((0, 2, 3))] for v in run(tile[None]).to_tuple()] for tile in tiles]
    ranges = {}
    for name, rows in zip(tensors, map(np.array, zip(*seen, strict=True)), strict=True):
        tops = np.percentile(rows[:, 1:], KEPT_PERCENT, 0)
        ranges[name] = [float(f"{value:.2g}") for value in (rows[:, 0].min(), *tops)]
    return ranges


def quantize(graph: openvino.Model, ranges: Ranges) -> None:
    _fold(graph)
    for name, tensor in dict(_tensors(graph)).items():
        if name not in ranges:
            continue
        lowest, *sizes = ranges[name]
        tops, one = np.array(sizes, "f4").reshape(1, -1, 1, 1), np.ones((), np.float32)
        top, low = np.float32(max(tops.max(), 1e-6)), np.float32(-128 / 127 if lowest < 0 else 0)
        scales, users = top * np.maximum(tops / top, 0.01) ** BALANCE, tensor.get_target_inputs()
        rounded = ops.fake_quantize(tensor, low * scales, scales, low * one, one, 256).output(0)
        for user in users:
            if user.get_node().get_type_name() in CONVOLUTIONS:
                user.replace_source_output(rounded)
                _round_weights(user.get_node(), scales)
    graph.validate_nodes_and_infer_types()


def _fold(graph: openvino.Model) -> None:
    """Expands the weights that are stored in bytes."""
    passes = Manager()
    passes.register_pass(ConstantFolding())
    passes.run_passes(graph)


def _tensors(graph: openvino.Model) -> Iterator[tuple[str, openvino.Output]]:
    """The inputs of convolutions, by name."""
    for node in graph.get_ordered_ops():
        if node.get_type_name() in CONVOLUTIONS:
            tensor = node.input_value(0)
            if tensor.names and np.prod(list(tensor.shape)[2:]) >= SMALLEST:
                yield min(tensor.names), tensor


def _round_weights(convolution: openvino.Node, scales: np.ndarray) -> None:
    weights = convolution.input_value(1).get_node().data
    weights = weights * (scales if weights.ndim == 4 else scales.reshape(len(weights), 1, -1, 1, 1))
    top = np.maximum(np.abs(weights).max((-3, -2, -1), keepdims=True), 1e-12) * np.float32(HEADROOM)
    rounded = ops.fake_quantize(ops.constant(weights), -top, top, -top, top, 255)
    convolution.input(1).replace_source_output(rounded.output(0))
