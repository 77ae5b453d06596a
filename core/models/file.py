"""Reading a model file: one ONNX graph, with its card among the metadata."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Proto
from google.protobuf.unknown_fields import UnknownFieldSet

from ...errors import InputError, Message
from ..io import limits
from .card import Card

CARD_KEY, RANGES_KEY = "agriseg", "agriseg.ranges"
# A weight stored in 8 bits is two tensors, named after it.
BYTES, SCALE = ".int8", ".scale"
# Field numbers in ONNX's schema. Importing onnx to read them would take a quarter of a small job's time.
METADATA, KEY, VALUE = 14, 1, 2
GRAPH = 7


@dataclass(frozen=True)
class Model:
    path: Path
    card: Card
    graph: bytes
    ranges: dict[str, np.ndarray] = field(default_factory=dict)  # Of its activations, for int8.
    name: str | None = None  # If it is bundled.

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.graph).hexdigest()

    @classmethod
    def read(cls, path: Path, bands: Sequence[str] = ()) -> Model:
        try:
            if path.stat().st_size > limits.MODEL_BYTES:
                raise ValueError(f"it is above the limit of {limits.MODEL_BYTES >> 30} GB")
            graph = path.read_bytes()
            parts = UnknownFieldSet(Empty.FromString(graph))
            if GRAPH not in [part.field_number for part in parts]:
                raise DecodeError
            if b"location" in graph:  # The key that names another file.
                import onnx

                if _points_outside(onnx.load_model_from_string(graph)):
                    raise ValueError("it keeps its weights in other files")
            entries = [part.data for part in parts if part.field_number == METADATA]
            metadata = {_text(entry, KEY): _text(entry, VALUE) for entry in entries}
            if CARD_KEY in metadata:
                ranges = {
                    name: np.array(v, "f4") for name, v in json.loads(metadata.get(RANGES_KEY, "{}")).items()
                }
                if not all(v.ndim == 1 and len(v) > 1 and np.isfinite(v).all() for v in ranges.values()):
                    raise ValueError("its ranges are not numbers")
                return cls(path, Card.from_json(metadata[CARD_KEY]), graph, ranges)
            from .deepness import ForeignCard

            return cls(path, ForeignCard.of(path.stem, graph, metadata, bands), graph)
        except DecodeError as error:
            raise unusable(path, "it is damaged, or not an ONNX file") from error
        except (ArithmeticError, AttributeError, LookupError, TypeError) as error:
            raise unusable(path, f"its card is malformed: {error}") from error
        except (OSError, RuntimeError, ValueError) as error:
            raise unusable(path, error) from error

    def weights(self) -> dict[str, np.ndarray]:
        """The weights in full precision, under their names in the torch network."""
        import onnx

        initializers = onnx.load_model_from_string(self.graph).graph.initializer
        tensors = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in initializers}
        for name in [name.removesuffix(BYTES) for name in tensors if name.endswith(BYTES)]:
            tensors[name] = tensors.pop(name + BYTES) * tensors.pop(name + SCALE)
        return tensors


def _points_outside(message: Proto) -> bool:
    """Tensors may lie anywhere: in constants, in the branches of an If, in functions."""
    for part, value in message.ListFields():
        if part.name == "external_data":
            return True
        if part.message_type and any(map(_points_outside, [value] if isinstance(value, Proto) else value)):
            return True
    return False


def _text(message: bytes, number: int) -> str:
    return b"".join(
        f.data for f in UnknownFieldSet(Empty.FromString(message)) if f.field_number == number
    ).decode()


def unusable(path: Path, cause: object) -> InputError:
    if isinstance(cause, Exception) and cause.args and isinstance(cause.args[0], Message):
        cause = cause.args[0]
    else:
        cause = str(cause).strip().rpartition("\n")[2]  # OpenVINO gives the cause after a trace.
    return InputError(t"Cannot use the model {path} ({cause}); `agriseg models` lists the bundled ones.")
