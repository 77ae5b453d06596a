"""Extending a Deepness model's graph, so that it gives class probabilities as our own models do.

Such a model may give one map or one for each class, and logits or probabilities. Its threshold is built in here,
so that the likeliest class of a pixel is the one that Deepness would choose.
"""

import numpy as np
import openvino
import openvino.opset13 as ops

from ..deepness import DeepnessCard
from ..graph import fix_input_shape

CLASS_AXIS = 1  # Scores are (1, maps, rows, columns).
DEFAULT_THRESHOLD = 0.5  # For a model of one map that states none.
HIGHEST_PROBABILITY = 1.01  # A little above 1, to allow for rounding.
EPSILON = 1e-6  # Keeps divisors above zero.


def add_probabilities(graph: openvino.Model, card: DeepnessCard) -> openvino.Model:
    """A graph whose one output is a tile's class probabilities, (1, classes, tile, tile)."""
    input_shape = fix_input_shape(graph, card.size)
    scores = _crop_to_tile(graph, card.tile)
    are_logits = _gives_logits(graph, input_shape)
    if scores.shape[CLASS_AXIS] == 1:
        threshold = DEFAULT_THRESHOLD if card.threshold is None else card.threshold
        probabilities = _convert_one_map(scores, are_logits, _constant(threshold))
    else:
        threshold = card.threshold or -np.inf
        probabilities = _convert_class_maps(scores, are_logits, _constant(threshold))
    return openvino.Model([ops.result(probabilities)], graph.get_parameters())


def _crop_to_tile(graph: openvino.Model, tile: int) -> openvino.Node:
    """The top left of the first output, as (1, maps, tile, tile) in float32."""
    output = graph.get_results()[0].input_value(0)
    side = graph.output(0).shape[-1]
    maps = ops.reshape(ops.convert(output, "f32"), [1, -1, side, side], special_zero=False)
    return ops.slice(maps, start=[0, 0], stop=[tile, tile], step=[1, 1], axes=[2, 3])


def _gives_logits(graph: openvino.Model, input_shape: list[int]) -> bool:
    """Nothing in the file says so. It is tried on noise, where probabilities would stay between 0 and 1."""
    noise = np.random.default_rng(0).random(input_shape, np.float32)
    scores = openvino.Core().compile_model(graph, "CPU")(noise)[0]
    return bool(scores.min() < 0 or scores.max() > HIGHEST_PROBABILITY)


def _convert_one_map(scores: openvino.Node, are_logits: bool, threshold: openvino.Node) -> openvino.Node:
    """The probabilities of background and foreground, shifted so that even odds fall on the threshold."""
    one = _constant(1)
    if are_logits:
        foreground = ops.sigmoid(scores - threshold)
    else:
        # The odds of the score are divided by the odds of the threshold.
        probability = ops.clamp(scores, 0, 1)
        in_favour = probability * (one - threshold)
        against = (one - probability) * threshold
        foreground = in_favour / (in_favour + against + _constant(EPSILON))
    return ops.concat([one - foreground, foreground], axis=CLASS_AXIS)


def _convert_class_maps(scores: openvino.Node, are_logits: bool, threshold: openvino.Node) -> openvino.Node:
    """Probabilities that sum to 1. A pixel where no score reaches the threshold is surely background."""
    best = ops.reduce_max(scores, [CLASS_AXIS], keep_dims=True)
    below_threshold = ops.less(best, threshold)
    weights = ops.softmax(scores, axis=CLASS_AXIS) if are_logits else ops.relu(scores) + _constant(EPSILON)
    probabilities = weights / ops.reduce_sum(weights, [CLASS_AXIS], keep_dims=True)
    background = np.zeros((scores.shape[CLASS_AXIS], 1, 1), np.float32)
    background[0] = 1
    return ops.select(below_threshold, background, probabilities)


def _constant(value: float) -> openvino.Node:
    return ops.constant(np.float32(value))
