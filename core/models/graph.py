"""A model file as an OpenVINO graph. The file is not trusted, so what it would cost is checked before it runs."""

import io
import math

import openvino
from openvino.frontend import FrontEndManager

from ..io import limits

CONTROL_FLOW = ("Loop", "TensorIterator", "If")  # A loop may never end, and an If may hide one.
_readers = FrontEndManager()  # Graphs must not outlive it.


def read_graph(file: bytes) -> openvino.Model:
    """Read a file as ONNX. Left to itself, OpenVINO would try all its formats, and some name other files."""
    reader = _readers.load_by_framework("onnx")
    try:
        return reader.convert(reader.load(io.BytesIO(file)))
    except Exception as error:  # Its failures share no other class.
        raise ValueError(str(error)) from error


def check_cost(graph: openvino.Model) -> None:
    """Raise ValueError if the graph could run for ever, or if one of its tensors is too large."""
    for node in graph.get_ops():
        if node.get_type_name() in CONTROL_FLOW:
            raise ValueError("it holds a loop or a branch")
        for output in node.outputs():
            shape = output.partial_shape
            if shape.is_static and math.prod(shape.to_shape()) > limits.TENSOR_VALUES:
                raise ValueError(f"one of its steps is above the limit of {limits.TENSOR_VALUES:,} values")


def fix_input_shape(graph: openvino.Model, size: int) -> list[int]:
    """Make a graph take one tile at a time, and return the shape of that: (1, channels, rows, columns).

    Where the network leaves them open, it gets three channels and `size` pixels a side.
    """
    stated = [None if side.is_dynamic else side.get_length() for side in graph.inputs[0].partial_shape]
    if len(graph.inputs) != 1 or len(stated) != 4 or stated[2] != stated[3]:
        raise ValueError("it does not take one square picture, channels first")
    _, channels, rows, columns = stated
    shape = [1, channels or 3, rows or size, columns or size]
    graph.reshape(shape)
    check_cost(graph)
    return shape
