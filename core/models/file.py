"""Reading a model file: one ONNX graph, with its card among the metadata."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Proto
from google.protobuf.unknown_fields import UnknownFieldSet

from ...errors import InputError, Message
from ..io import limits
from .card import Card

# Keys in the file's metadata.
CARD_KEY = "agriseg"
RANGES_KEY = "agriseg.ranges"
# A weight that is stored in 8 bits is two tensors, whose names are its own with these endings.
INT8_SUFFIX = ".int8"
SCALE_SUFFIX = ".scale"
# Field numbers in ONNX's protobuf schema. Importing onnx to read them would take a quarter of a small job's time.
GRAPH_FIELD, METADATA_FIELD = 7, 14  # Of ModelProto.
KEY_FIELD, VALUE_FIELD = 1, 2  # Of an entry in the metadata.


@dataclass(frozen=True)
class Model:
    """A model file that has been read, but not yet started in a runtime."""

    path: Path
    card: Card
    graph: bytes  # The whole ONNX file.
    ranges: dict[str, np.ndarray] = field(default_factory=dict)  # Of its activations; see `runtimes.int8`.
    name: str | None = None  # If it is bundled.

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.graph).hexdigest()

    @classmethod
    def read(cls, path: Path, bands: Sequence[str] = ()) -> Model:
        """Any fault in the file raises InputError. `bands` are the mosaic's, for a model that names none."""
        try:
            return _read_model(path, bands)
        except DecodeError as error:
            raise make_model_error(path, "it is damaged, or not an ONNX file") from error
        except (ArithmeticError, AttributeError, LookupError, TypeError) as error:
            raise make_model_error(path, f"its card is malformed: {error}") from error
        except (OSError, RuntimeError, ValueError) as error:
            raise make_model_error(path, error) from error

    def weights(self) -> dict[str, np.ndarray]:
        """The weights in full precision, under their names in the torch network."""
        import onnx

        initializers = onnx.load_model_from_string(self.graph).graph.initializer
        tensors = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in initializers}
        packed = [name.removesuffix(INT8_SUFFIX) for name in tensors if name.endswith(INT8_SUFFIX)]
        for name in packed:
            tensors[name] = tensors.pop(name + INT8_SUFFIX) * tensors.pop(name + SCALE_SUFFIX)
        return tensors


def make_model_error(path: Path, cause: str | Exception) -> InputError:
    """The one line that tells a user why a model cannot be used."""
    if isinstance(cause, Exception) and cause.args and isinstance(cause.args[0], Message):
        reason = cause.args[0]
    else:
        reason = Message(str(cause).strip().split("\n")[-1])  # OpenVINO gives the cause after a trace.
    return InputError(t"Cannot use the model {path} ({reason}); `agriseg models` lists the bundled ones.")


def _read_model(path: Path, bands: Sequence[str]) -> Model:
    if path.stat().st_size > limits.MODEL_BYTES:
        raise ValueError(f"it is above the limit of {limits.MODEL_BYTES >> 30} GB")
    file = path.read_bytes()
    fields = _parse_fields(file)
    if not any(each.field_number == GRAPH_FIELD for each in fields):
        raise DecodeError
    _refuse_external_data(file)

    entries = [each.data for each in fields if each.field_number == METADATA_FIELD]
    metadata = {_read_text(entry, KEY_FIELD): _read_text(entry, VALUE_FIELD) for entry in entries}
    if CARD_KEY not in metadata:
        from .deepness import infer_card  # It imports OpenVINO.

        return Model(path, infer_card(path.stem, file, metadata, bands), file)
    ranges = _parse_ranges(metadata.get(RANGES_KEY, "{}"))
    return Model(path, Card.from_json(metadata[CARD_KEY]), file, ranges)


def _parse_fields(message: bytes) -> Any:
    """The fields of a protobuf message, by number. To the schema `Empty`, every field is an unknown one."""
    return UnknownFieldSet(Empty.FromString(message))


def _read_text(message: bytes, field_number: int) -> str:
    parts = [each.data for each in _parse_fields(message) if each.field_number == field_number]
    return b"".join(parts).decode()


def _parse_ranges(text: str) -> dict[str, np.ndarray]:
    ranges = {name: np.array(values, np.float32) for name, values in json.loads(text).items()}
    for values in ranges.values():
        if values.ndim != 1 or len(values) < 2 or not np.isfinite(values).all():
            raise ValueError("its ranges are not numbers")
    return ranges


def _refuse_external_data(file: bytes) -> None:
    """A tensor may name any other file as its content, and the runtime would read that."""
    if b"location" not in file:  # The key that names the other file. Without it, onnx need not be imported.
        return
    import onnx

    if _has_external_data(onnx.load_model_from_string(file)):
        raise ValueError("it keeps its weights in other files")


def _has_external_data(message: Proto) -> bool:
    """Search the whole message, since tensors may lie anywhere: in constants, in branches, in functions."""
    for descriptor, value in message.ListFields():
        if descriptor.name == "external_data":
            return True
        if descriptor.message_type:
            children = [value] if isinstance(value, Proto) else value
            if any(map(_has_external_data, children)):
                return True
    return False
