"""A model as plain float32 ONNX that meets the Deepness plugin's contract."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .card import ANY_RESOLUTION, Card
from .channels import CEILING, INDICES, MOCK_BLUE, MOCK_SHARE
from .deepness import BANDS_KEY
from .file import BYTES, SCALE, Model

OPSET, IR_VERSION = 18, 8  # ONNX Runtime 1.17 reads these.


def export_model(model: Model) -> onnx.ModelProto:
    card, network = model.card, onnx.load_model_from_string(model.graph).graph
    weights = model.weights()
    expanding = [node for node in network.node if any(name.endswith((BYTES, SCALE)) for name in node.input)]
    builder = _Builder()
    builder.add("Identity", _channels(builder, card), output=network.input[0].name)
    builder.nodes += [node for node in network.node if node not in expanding]
    # Other tools would take a crown's core for a class.
    builder.add("Slice", network.output[0].name, [0], [len(card.classes)], [1], output="probabilities")

    image, probabilities = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, len(parts), card.tile, card.tile])
        for name, parts in (("image", card.bands), ("probabilities", card.classes))
    )
    used = {name for node in builder.nodes for name in node.input}
    tensors = [numpy_helper.from_array(value, name) for name, value in weights.items() if name in used]
    graph = helper.make_graph(builder.nodes, card.name, [image], [probabilities], tensors)
    plain = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    helper.set_model_props(plain, {key: json.dumps(value) for key, value in _metadata(card).items()})
    onnx.checker.check_model(plain)
    return plain


def _metadata(card: Card) -> dict[str, object]:
    middle = float(f"{np.sqrt(np.prod(card.resolution_cm)):.3g}")
    return {
        "model_type": "Segmentor",
        "class_names": dict(enumerate(card.classes)),
        **({} if card.resolution_cm == ANY_RESOLUTION else {"resolution": middle}),
        "tile_size": card.tile,
        "tiles_size": card.tile,  # Deepness's manual spells it so.
        "tiles_overlap": round(100 * card.overlap / card.tile),
        "standardization_mean": [0.0] * len(card.bands),
        "standardization_std": [1.0] * len(card.bands),
        "seg_thresh": 0.0,
        BANDS_KEY: card.bands,
        "exported_from": json.loads(card.to_json()),  # Credit and terms go with the weights.
    }


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str | float | list[int], output: str = "", **attributes: object) -> str:
        """Inputs are names or constants. Returns the output's name."""
        names = [
            value if isinstance(value, str) else self.add("Constant", value=_constant(value)) for value in inputs
        ]
        output = output or f"export.{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], None, None, None, None, **attributes))
        return output


def _constant(value: float | list[int]) -> onnx.TensorProto:
    return numpy_helper.from_array(np.array(value, np.int64 if isinstance(value, list) else np.float32))


def _channels(builder: _Builder, card: Card) -> str:
    """`network_input` as a graph. Other tools know no mosaic's brightness, so each tile's own stands in."""
    add = builder.add
    image = add("Relu", "image")
    valid = add("Sign", add("ReduceMax", image, [1]))
    level = add("Div", add("ReduceMean", image, [1, 2, 3]), add("Max", add("ReduceMean", valid, [1, 2, 3]), 1e-9))
    scaled = add("Mul", add("Div", image, add("Max", level, 1e-20)), float(card.brightness))
    planes = {name: add("Slice", scaled, [n], [n + 1], [1]) for n, name in enumerate(card.bands)}
    for name in INDICES.keys() & card.channels:
        a, b = (planes[band] for band in INDICES[name])
        # The same as (a - b) / (a + b), moved to the range 0 to 1.
        planes[name] = add("Div", a, add("Max", add("Add", a, b), 1e-20))
    if MOCK_BLUE in card.channels:
        planes[MOCK_BLUE] = add("Mul", add("Min", planes["red"], planes["green"]), MOCK_SHARE)
    return add("Min", add("Concat", *(planes[name] for name in card.channels), axis=1), CEILING)
