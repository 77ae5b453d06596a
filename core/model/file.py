"""Reading a model file: one ONNX graph, with its card among the metadata."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from ...errors import InputError
from .card import Card

CARD_KEY = "agriseg"
# A weight stored in 8 bits is two tensors, named after it.
BYTES, SCALE = ".int8", ".scale"
# Field numbers in ONNX's schema. Importing onnx to read them would take a quarter of a small job's time.
METADATA, KEY, VALUE = 14, 1, 2
GRAPH, INITIALIZER, EXTERNAL_DATA = 7, 5, 13


@dataclass(frozen=True)
class Model:
    path: Path
    card: Card
    graph: bytes

    @classmethod
    def read(cls, path: Path, bands: Sequence[str] = ()) -> "Model":
        try:
            graph = path.read_bytes()
            if not _fields(graph, GRAPH):
                raise DecodeError
            if _fields(graph, GRAPH, INITIALIZER, EXTERNAL_DATA):
                raise ValueError("it keeps its weights in other files")
            metadata = {_text(entry, KEY): _text(entry, VALUE) for entry in _fields(graph, METADATA)}
            if CARD_KEY in metadata:
                return cls(path, Card.from_json(metadata[CARD_KEY]), graph)
            from .deepness import ForeignCard

            return cls(path, ForeignCard.of(path.stem, graph, metadata, bands), graph)
        except DecodeError as error:
            raise unusable(path, "it is damaged, or not an ONNX file") from error
        except (AttributeError, LookupError, TypeError) as error:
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


def _fields(message: bytes, number: int, *nested: int) -> list[bytes]:
    """The values of a protobuf field, or of a field nested in it."""
    values = [field.data for field in UnknownFieldSet(Empty.FromString(message)) if field.field_number == number]
    return [inner for value in values for inner in _fields(value, *nested)] if nested else values


def _text(message: bytes, number: int) -> str:
    return b"".join(_fields(message, number)).decode()


def unusable(path: Path, cause: object) -> InputError:
    cause = str(cause).strip().rpartition("\n")[2]  # OpenVINO gives the cause after a trace.
    return InputError(f"Cannot use the model {path} ({cause}); `agriseg models` lists the bundled ones.")
