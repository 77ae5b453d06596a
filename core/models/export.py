"""A model as plain float32 ONNX that meets the Deepness plugin's contract."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ..io.raster.calibration import (
    BARE_CONTRAST,
    BARE_SKEW,
    BARE_TO_LEAFY,
    DARK_LEVEL,
    LEAF_RATIO,
    LEAST_DEPTH,
    MOST_STRETCH,
    ROUNDS,
    SKEW_QUANTILES,
    SOIL_LEVEL,
    SOIL_NIR_OVER_RED,
    weigh_greenness,
)
from .card import ANY_RESOLUTION, Card
from .channels import CEILING, INDICES, MOCK_BLUE, MOCK_SHARE
from .deepness import BANDS_KEY
from .file import INT8_SUFFIX, SCALE_SUFFIX, Model

type Constant = float | list[int] | np.ndarray

OPSET, IR_VERSION = 18, 8  # ONNX Runtime 1.17 reads these.
INPUT, OUTPUT = "image", "probabilities"
CHANNEL_AXIS = 1  # Tensors are (1, channels, rows, columns).
TILE_AXES, PIXEL_AXES = [1, 2, 3], [2, 3]
DARK_END = 0.002  # A mosaic's dark end is that of its darker patches, which is about this share of one tile.
BY_CHANNEL = (1, -1, 1, 1)  # The shape of a constant with a value for each channel.
# These keep divisors above zero on an empty tile.
LEAST_VALID_SHARE = 1e-9
LEAST_BAND_VALUE = 1e-20
LEAST_DEVIATION = 1e-6
BEYOND_ANY_VALUE = 1e9


def export_model(model: Model) -> onnx.ModelProto:
    """A graph from bands to class probabilities: the preparation of the input, then the network."""
    card = model.card
    network = onnx.load_model_from_string(model.graph).graph
    builder = _GraphBuilder()
    builder.add("Identity", _add_channels(builder, card), output=network.input[0].name)
    # The export holds its weights in float32, so nothing is left to unpack.
    builder.nodes += [node for node in network.node if not _unpacks_weight(node)]
    # Other tools would take an extra map for a class.
    builder.add("Slice", network.output[0].name, [0], [len(card.classes)], [CHANNEL_AXIS], output=OUTPUT)

    used = {name for node in builder.nodes for name in node.input}
    graph = helper.make_graph(
        builder.nodes,
        card.name,
        inputs=[_describe_tensor(INPUT, card.bands, card.tile)],
        outputs=[_describe_tensor(OUTPUT, card.classes, card.tile)],
        initializer=[numpy_helper.from_array(v, name) for name, v in model.weights().items() if name in used],
    )
    exported = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in _make_metadata(card).items()})
    onnx.checker.check_model(exported)
    return exported


def _unpacks_weight(node: onnx.NodeProto) -> bool:
    return any(name.endswith((INT8_SUFFIX, SCALE_SUFFIX)) for name in node.input)


def _describe_tensor(name: str, planes: Sequence[str], tile: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, len(planes), tile, tile])


def _make_metadata(card: Card) -> dict[str, object]:
    metadata: dict[str, object] = {"model_type": "Segmentor", "class_names": dict(enumerate(card.classes))}
    if card.resolution_cm != ANY_RESOLUTION:  # Deepness takes one resolution, not a range.
        geometric_mean = np.sqrt(np.prod(card.resolution_cm))
        metadata["resolution"] = float(f"{geometric_mean:.3g}")
    return metadata | {
        "tile_size": card.tile,
        "tiles_size": card.tile,  # Deepness's manual spells it so.
        "tiles_overlap": round(100 * card.overlap / card.tile),
        "standardization_mean": [0.0] * len(card.bands),
        "standardization_std": [1.0] * len(card.bands),
        "seg_thresh": 0.0,
        BANDS_KEY: card.bands,
        "exported_from": json.loads(card.to_json()),  # Credit and terms go with the weights.
    }


class _GraphBuilder:
    """Collects ONNX nodes, and names the tensors between them."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str | Constant, output: str = "", **attributes: Any) -> str:
        """Add a node, and return the name of its output. Each input is a tensor's name or a constant."""
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output = output or f"export.{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _add_constant(self, value: Constant) -> str:
        dtype = np.int64 if isinstance(value, list) else np.float32
        return self.add("Constant", value=numpy_helper.from_array(np.array(value, dtype)))


def _add_channels(builder: _GraphBuilder, card: Card) -> str:
    """`channels.stack_channels` as a graph. Returns the name of the network's input."""
    add = builder.add
    scaled = (
        _add_calibration(builder, card.bands, card.tile)
        if card.calibrated
        else _add_scaling(builder, card.brightness)
    )
    planes = {name: add("Slice", scaled, [n], [n + 1], [CHANNEL_AXIS]) for n, name in enumerate(card.bands)}
    for name, (first, second) in INDICES.items():
        if name in card.channels:
            # a / (a + b) is the index (a - b) / (a + b), moved to the range 0 to 1.
            total = add("Add", planes[first], planes[second])
            planes[name] = add("Div", planes[first], add("Max", total, LEAST_BAND_VALUE))
    if MOCK_BLUE in card.channels:
        darker = add("Min", planes["red"], planes["green"])
        planes[MOCK_BLUE] = add("Mul", darker, MOCK_SHARE)
    stack = add("Concat", *(planes[name] for name in card.channels), axis=CHANNEL_AXIS)
    return add("Min", stack, CEILING)


def _add_scaling(builder: _GraphBuilder, brightness: float) -> str:
    """The bands at a mean of `brightness`. Other tools know no mosaic's level, so each tile's own stands in."""
    add = builder.add
    image = add("Relu", INPUT)
    brightest_band = add("ReduceMax", image, [CHANNEL_AXIS])
    valid = add("Sign", brightest_band)  # NoData is black.
    mean = add("ReduceMean", image, TILE_AXES)
    valid_share = add("ReduceMean", valid, TILE_AXES)
    level = add("Div", mean, add("Max", valid_share, LEAST_VALID_SHARE))
    relative = add("Div", image, add("Max", level, LEAST_BAND_VALUE))
    return add("Mul", relative, float(brightness))


def _add_calibration(builder: _GraphBuilder, roles: Sequence[str], tile: int) -> str:
    """`calibration.calibrate_on_soil` as a graph, with the tile as its only patch."""
    add = builder.add
    valid = add("Sign", add("ReduceMax", add("Relu", INPUT), [CHANNEL_AXIS]))  # NoData is black.

    def weigh(planes: str, weights: Mapping[str, float]) -> str:
        by_band = np.reshape([weights.get(role, 0) for role in roles], BY_CHANNEL)
        return add("ReduceSum", add("Mul", planes, by_band), [CHANNEL_AXIS])

    def choose(condition: str) -> str:
        return add("Mul", add("Cast", condition, to=TensorProto.FLOAT), valid)

    def average(values: str, weights: str) -> str:
        share = add("Max", add("ReduceMean", weights, PIXEL_AXES), LEAST_VALID_SHARE)
        return add("Div", add("ReduceMean", add("Mul", values, weights), PIXEL_AXES), share)

    def standardize(soil: str) -> tuple[str, str]:
        """The bands in standard deviations from the soil's mean, and that mean in the same units."""
        mean = average(INPUT, soil)
        centred = add("Sub", INPUT, mean)
        deviation = add("Max", add("Sqrt", average(add("Mul", centred, centred), soil)), LEAST_DEVIATION)
        return add("Mul", add("Div", centred, deviation), valid), add("Div", mean, deviation)

    band_weights = dict(zip(roles, weigh_greenness(roles), strict=True))
    low_share, soil_share, high_share = SKEW_QUANTILES
    least_green = valid
    for _ in range(ROUNDS):
        soil = least_green
        greenness = weigh(standardize(soil)[0], band_weights)
        limit = _add_quantile(builder, greenness, valid, soil_share, tile)
        least_green = choose(add("LessOrEqual", greenness, limit))
    lowest = _add_quantile(builder, greenness, valid, low_share, tile)
    highest = add("Neg", _add_quantile(builder, add("Neg", greenness), valid, 1 - high_share, tile))
    is_bare = add("Less", add("Sub", highest, limit), add("Mul", add("Sub", limit, lowest), BARE_SKEW))
    standardized, smoothness = standardize(add("Where", is_bare, valid, soil))
    leaves = average(standardized, choose(add("GreaterOrEqual", greenness, highest)))

    dark_end = add("ReduceMin", _add_quantile(builder, standardized, valid, DARK_END, tile), [CHANNEL_AXIS])
    contrast = add("Div", SOIL_LEVEL - DARK_LEVEL, add("Max", add("Neg", dark_end), LEAST_DEPTH))

    def limit_contrast(most: float, measure: str) -> str:
        return add("Min", contrast, add("Div", most, add("Max", measure, LEAST_DEVIATION)))

    if "nir" in roles:
        contrast = limit_contrast(SOIL_LEVEL * (LEAF_RATIO - 1), weigh(leaves, {"nir": 1, "red": -LEAF_RATIO}))
    else:
        contrast = limit_contrast(MOST_STRETCH * SOIL_LEVEL, add("ReduceMin", smoothness, [CHANNEL_AXIS]))
        bare, leafy = BARE_TO_LEAFY
        above_bare = add("Sub", add("Mul", contrast, weigh(leaves, band_weights)), bare)
        share = add("Add", add("Mul", above_bare, (1 - BARE_CONTRAST) / (leafy - bare)), BARE_CONTRAST)
        contrast = add("Mul", contrast, add("Clip", share, BARE_CONTRAST, 1.0))
    balance = np.reshape([SOIL_NIR_OVER_RED if role == "nir" else 1 for role in roles], BY_CHANNEL)
    grey = add("Relu", add("Add", add("Mul", standardized, contrast), SOIL_LEVEL))
    return add("Mul", add("Mul", grey, balance), valid)


def _add_quantile(builder: _GraphBuilder, planes: str, valid: str, share: float, tile: int) -> str:
    """The value that this share of each plane's valid pixels lie below, as (1, planes, 1, 1)."""
    add = builder.add
    empty_last = add("Add", planes, add("Mul", add("Sub", 1.0, valid), BEYOND_ANY_VALUE))
    lowest = add("TopK", add("Reshape", empty_last, [1, -1, 1, tile**2]), [int(share * tile**2) + 2], largest=0)
    builder.nodes[-1].output.append(f"{lowest}.places")  # TopK must have this second output.
    count = add("ReduceSum", add("Reshape", valid, [-1]))
    rank = add("Cast", add("Mul", count, share), to=TensorProto.INT64)
    return add("Gather", lowest, rank, axis=-1)
