"""A model file as an OpenVINO graph. The file is not trusted, so what it would cost is checked before it runs."""

import io
import math

import openvino
from openvino.frontend import FrontEndManager

from ..io import limits

ENDLESS = ("Loop", "TensorIterator", "If")  # An If may hide either of the others.
_readers = FrontEndManager()  # Graphs must not outlive it.


def read_graph(file: bytes) -> openvino.Model:
    """Left to itself, OpenVINO would try all its formats, and some of those name other files."""
    onnx = _readers.load_by_framework("onnx")
    try:
        return onnx.convert(onnx.load(io.BytesIO(file)))
    except Exception as error:  # Its failures share no other class.
        raise ValueError(str(error)) from error


def check_cost(graph: openvino.Model) -> None:
    for node in graph.get_ops():
        if node.get_type_name() in ENDLESS:
            raise ValueError("it holds a loop or a branch")
        shapes = [output.partial_shape for output in node.outputs()]
        if any(shape.is_static and math.prod(shape.to_shape()) > limits.TENSOR_VALUES for shape in shapes):
            raise ValueError(f"one of its steps is above the limit of {limits.TENSOR_VALUES:,} values")
