"""Post-training static quantization: running a network's convolutions in 8-bit integers.

`measure_ranges` calibrates a network once, and its model file keeps the result. `quantize` then puts FakeQuantize
nodes on the inputs and weights of the convolutions, and OpenVINO turns those into integer arithmetic.

Two known refinements keep the error low. As in SmoothQuant, each input channel gets a scale of its own, which the
weights undo. And bias correction takes out the shift that rounded weights cause in the mean of each output.

Activations are (1, channels, rows, columns). Weights are (filters, channels, rows, columns), or, for a grouped
convolution, (groups, filters, channels, rows, columns).

NNCF 3.5 does the same job. With its defaults, on the three bundled convolutional models and AVX2, it takes 5 to 6
times as long to prepare a model, and 2 to 19 times as many pixels change class against float32. Its tiles take
0.9 to 1.2 times as long as these.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import openvino
import openvino.opset13 as ops
from openvino.passes import ConstantFolding, Manager

CONVOLUTIONS = ("Convolution", "GroupConvolution")
SMALLEST_MAP = 64  # Pixels. Smaller maps cost nothing, and rounding them would move a whole tile.
NARROW_CHANNELS = 16  # So few channels, as at the input, gain little and suffer most.
KEPT_PERCENT = 95  # Of the tiles, whose peaks are not clipped. Clipping the rest gives all others finer steps.
BALANCE = 0.6  # An exponent: at 0 all channels share the strongest one's scale, and at 1 each fills its own.
FAINTEST_CHANNEL = 0.01  # As a share of the strongest. Fainter ones are raised no further than this one.

INT8_MIN, INT8_MAX = -128, 127
ACTIVATION_LEVELS = 256
WEIGHT_LEVELS = 255  # From -127 to 127.
LARGEST_WEIGHT = 63  # Only 7 bits are used. With all 8, sums overflow on processors that have only AVX2.
# These keep the scales above zero where all values are zero.
LEAST_ACTIVATION_PEAK = 1e-6
LEAST_WEIGHT_PEAK = 1e-12

ALL_BUT_CHANNELS = (0, 2, 3)  # Axes of an activation.
WITHIN_FILTER = (-3, -2, -1)  # Axes of a weight.


class _Range(NamedTuple):
    """What is known of an activation. A model file lists these numbers in one row, in this order."""

    lowest: np.floating
    peaks: np.ndarray  # The largest absolute value of each channel.
    means: np.ndarray  # Of each channel.

    @classmethod
    def from_row(cls, row: np.ndarray) -> _Range:
        peaks, means = row[1:].reshape(2, -1)
        return cls(row[0], peaks, means)


def measure_ranges(graph: openvino.Model, tiles: Iterable[np.ndarray]) -> dict[str, list[float]]:
    """Calibrate on tiles of (channels, rows, columns). Each activation that is worth rounding gets a row."""
    _fold_constants(graph)
    activations = _find_activations(graph)
    probe = openvino.Model(list(activations.values()), graph.get_parameters())
    run = openvino.Core().compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    by_tile: dict[str, list[_Range]] = {name: [] for name in activations}
    for tile in tiles:
        for name, values in zip(activations, run(tile[None]).to_tuple(), strict=True):
            peaks = np.abs(values).max(axis=ALL_BUT_CHANNELS)
            by_tile[name].append(_Range(values.min(), peaks, values.mean(axis=ALL_BUT_CHANNELS)))
    return {name: _combine_ranges(ranges) for name, ranges in by_tile.items()}


def _combine_ranges(ranges: list[_Range]) -> list[float]:
    """One row for all tiles. Two digits of each number keep the model file small."""
    lowest = np.min([each.lowest for each in ranges])
    peaks = np.percentile([each.peaks for each in ranges], KEPT_PERCENT, axis=0)
    means = np.mean([each.means for each in ranges], axis=0)
    return [float(f"{value:.2g}") for value in (lowest, *peaks, *means)]


def quantize(graph: openvino.Model, ranges: Mapping[str, np.ndarray]) -> None:
    """Change the graph in place. `ranges` has the rows that `measure_ranges` gave, in float32."""
    _fold_constants(graph)
    # From the last to the first, so that no activation is changed before its turn.
    for name, activation in reversed(_find_activations(graph).items()):
        if name in ranges:
            _quantize_activation(activation, _Range.from_row(ranges[name]))
    graph.validate_nodes_and_infer_types()


def _fold_constants(graph: openvino.Model) -> None:
    """This unpacks the weights that the file stores in 8 bits."""
    passes = Manager()
    passes.register_pass(ConstantFolding())
    passes.run_passes(graph)


def _find_activations(graph: openvino.Model) -> dict[str, openvino.Output]:
    """The inputs of convolutions that are worth rounding, by name, in the order of the graph."""
    inputs = [node.input_value(0) for node in graph.get_ordered_ops() if _is_convolution(node)]
    return {min(tensor.names): tensor for tensor in inputs if tensor.names and _is_worth_rounding(tensor)}


def _is_convolution(node: openvino.Node) -> bool:
    return node.get_type_name() in CONVOLUTIONS


def _is_worth_rounding(activation: openvino.Output) -> bool:
    _, channels, *sides = activation.shape
    return channels > NARROW_CHANNELS and bool(np.prod(sides) >= SMALLEST_MAP)


def _quantize_activation(activation: openvino.Output, known: _Range) -> None:
    """Round an activation, and the weights of the convolutions that read it. Other readers keep the exact one."""
    strongest = np.float32(max(known.peaks.max(), LEAST_ACTIVATION_PEAK))
    shares = np.maximum(known.peaks / strongest, FAINTEST_CHANNEL)
    scales = (strongest * shares**BALANCE).reshape(1, -1, 1, 1)
    scaled_means = known.means.reshape(scales.shape) / scales

    # Each channel is divided by its scale. That leaves about -1 to 1 in int8, or 0 to 1 in uint8.
    low = np.array(INT8_MIN / INT8_MAX if known.lowest < 0 else 0, np.float32)
    high = np.array(1, np.float32)
    readers = activation.get_target_inputs()
    rounded = ops.fake_quantize(activation, low * scales, scales, low, high, ACTIVATION_LEVELS)
    for reader in readers:
        if _is_convolution(reader.get_node()):
            reader.replace_source_output(rounded.output(0))
            _quantize_weights(reader.get_node(), scales, scaled_means)


def _quantize_weights(convolution: openvino.Node, scales: np.ndarray, means: np.ndarray) -> None:
    """Round the weights of a convolution whose input channels were divided by `scales`, and now have `means`."""
    weights = convolution.input_value(1).get_node().data
    is_grouped = weights.ndim != 4
    by_channel = (len(weights), 1, -1, 1, 1) if is_grouped else (1, -1, 1, 1)
    weights = weights * scales.reshape(by_channel)

    step = filter_peaks(weights) / LARGEST_WEIGHT
    rounded = (weights / step).round() * step
    limit = INT8_MAX * step
    quantized = ops.fake_quantize(ops.constant(rounded), -limit, limit, -limit, limit, WEIGHT_LEVELS)
    convolution.input(1).replace_source_output(quantized.output(0))

    # Rounding moves each output's mean, and that adds up over a hundred layers.
    lost = (weights - rounded) * means.reshape(by_channel)
    _add_bias(convolution, lost.sum(axis=WITHIN_FILTER))


def filter_peaks(weights: np.ndarray) -> np.ndarray:
    """The largest absolute weight of each filter, above zero, in a shape that broadcasts against the weights."""
    return np.maximum(np.abs(weights).max(axis=WITHIN_FILTER, keepdims=True), LEAST_WEIGHT_PEAK)


def _add_bias(convolution: openvino.Node, bias: np.ndarray) -> None:
    readers = convolution.output(0).get_target_inputs()
    corrected = ops.add(convolution, bias.reshape(1, -1, 1, 1))
    for reader in readers:
        reader.replace_source_output(corrected.output(0))
