"""A model as plain float32 ONNX that meets the Deepness plugin's contract."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .card import ANY_RESOLUTION, Card
from .channels import CEILING, INDICES, MOCK_BLUE, MOCK_SHARE
from .deepness import BANDS_KEY
from .file import INT8_SUFFIX, SCALE_SUFFIX, Model

OPSET, IR_VERSION = 18, 8  # ONNX Runtime 1.17 reads these.
INPUT, OUTPUT = "image", "probabilities"
CHANNEL_AXIS = 1  # Tensors are (1, channels, rows, columns).
TILE_AXES = [1, 2, 3]
# These keep divisors above zero on an empty tile.
LEAST_VALID_SHARE = 1e-9
LEAST_BAND_VALUE = 1e-20


def export_model(model: Model) -> onnx.ModelProto:
    """A graph from bands to class probabilities: the preparation of the input, then the network."""
    card = model.card
    network = onnx.load_model_from_string(model.graph).graph
    builder = _GraphBuilder()
    builder.add("Identity", _add_channels(builder, card), output=network.input[0].name)
    # The export holds its weights in float32, so nothing is left to unpack.
    builder.nodes += [node for node in network.node if not _unpacks_weight(node)]
    # Other tools would take a crown's core for a class.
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

    def add(self, operator: str, *inputs: str | float | list[int], output: str = "", **attributes: Any) -> str:
        """Add a node, and return the name of its output. Each input is a tensor's name or a constant."""
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output = output or f"export.{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _add_constant(self, value: float | list[int]) -> str:
        dtype = np.int64 if isinstance(value, list) else np.float32
        return self.add("Constant", value=numpy_helper.from_array(np.array(value, dtype)))


def _add_channels(builder: _GraphBuilder, card: Card) -> str:
    """`channels.stack_channels` as a graph. Returns the name of the network's input."""
    add = builder.add
    scaled = _add_scaling(builder, card.brightness)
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
