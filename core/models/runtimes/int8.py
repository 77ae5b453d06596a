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
NARROW = 16  # Channels. So few, as at the input, gain little and suffer most.
LARGEST_WEIGHT = 63  # With all 8 bits, sums overflow on processors that have only AVX2.
KEPT_PERCENT = 95  # Of the tiles; clipping the rest gives all others finer steps.
BALANCE = 0.6  # How far a faint channel is raised towards the strongest, which its weights then undo.

# For each tensor: its lowest value, then each channel's largest size, then each channel's mean.
Ranges = Mapping[str, Any]


def measured(graph: openvino.Model, tiles: Iterable[np.ndarray]) -> Ranges:
    """Over these tiles, for each tensor that is worth rounding."""
    _fold(graph)
    tensors = dict(_tensors(graph))
    probe = openvino.Model(list(tensors.values()), graph.get_parameters())
    run = openvino.Core().compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    seen = [
        [np.r_[v.min(), np.abs(v).max((0, 2, 3)), v.mean((0, 2, 3))] for v in run(tile[None]).to_tuple()]
        for tile in tiles
    ]
    ranges = {}
    for name, rows in zip(tensors, map(np.array, zip(*seen, strict=True)), strict=True):
        tops, means = np.split(rows[:, 1:], 2, 1)
        ranges[name] = [
            float(f"{value:.2g}")
            for value in (rows[:, 0].min(), *np.percentile(tops, KEPT_PERCENT, 0), *means.mean(0))
        ]
    return ranges


def quantize(graph: openvino.Model, ranges: Ranges) -> None:
    _fold(graph)
    for name, tensor in reversed(dict(_tensors(graph)).items()):  # So that no tensor is changed before its turn.
        if name not in ranges:
            continue
        lowest, *sizes = ranges[name]
        (tops, means), one = np.array(sizes, "f4").reshape(2, 1, -1, 1, 1), np.ones((), np.float32)
        top, low = np.float32(max(tops.max(), 1e-6)), np.float32(-128 / 127 if lowest < 0 else 0)
        scales, users = top * np.maximum(tops / top, 0.01) ** BALANCE, tensor.get_target_inputs()
        rounded = ops.fake_quantize(tensor, low * scales, scales, low * one, one, 256).output(0)
        for user in users:
            if user.get_node().get_type_name() in CONVOLUTIONS:
                user.replace_source_output(rounded)
                _round_weights(user.get_node(), scales, means / scales)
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
            if tensor.names and tensor.shape[1] > NARROW and np.prod(list(tensor.shape)[2:]) >= SMALLEST:
                yield min(tensor.names), tensor


def _round_weights(convolution: openvino.Node, scales: np.ndarray, means: np.ndarray) -> None:
    weights, within = convolution.input_value(1).get_node().data, (-3, -2, -1)
    by_input = (1, -1, 1, 1) if weights.ndim == 4 else (len(weights), 1, -1, 1, 1)
    weights = weights * scales.reshape(by_input)
    step = np.maximum(np.abs(weights).max(within, keepdims=True), 1e-12) / LARGEST_WEIGHT
    rounded, top = (weights / step).round() * step, 127 * step
    convolution.input(1).replace_source_output(
        ops.fake_quantize(ops.constant(rounded), -top, top, -top, top, 255).output(0)
    )
    # Rounding moves each output's mean, and that adds up over a hundred layers.
    drift, users = (
        ((weights - rounded) * means.reshape(by_input)).sum(within),
        convolution.output(0).get_target_inputs(),
    )
    corrected = ops.add(convolution, drift.reshape(1, -1, 1, 1))
    for user in users:
        user.replace_source_output(corrected.output(0))
