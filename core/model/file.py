"""Reading a model file: one ONNX graph, with its card among the metadata."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import uses_external_data

from ...errors import InputError
from .card import Card

CARD_KEY = "agriseg"
# A weight stored in 8 bits is two tensors, named after it.
BYTES, SCALE = ".int8", ".scale"


@dataclass(frozen=True)
class Model:
    path: Path
    card: Card
    graph: bytes

    @classmethod
    def read(cls, path: Path) -> "Model":
        try:
            graph = path.read_bytes()
            proto = onnx.load_model_from_string(graph)
            metadata = {entry.key: entry.value for entry in proto.metadata_props}
            if CARD_KEY not in metadata:
                raise ValueError("it has no AgriSeg card")
            if any(map(uses_external_data, proto.graph.initializer)):
                raise ValueError("it keeps its weights in other files")
            return cls(path, Card.from_json(metadata[CARD_KEY]), graph)
        except DecodeError as error:
            raise unusable(path, "it is damaged, or not an ONNX file") from error
        except (KeyError, TypeError) as error:
            raise unusable(path, f"its card is malformed: {error}") from error
        except (OSError, ValueError) as error:
            raise unusable(path, error) from error

    def weights(self) -> dict[str, np.ndarray]:
        """The weights in full precision, under their names in the torch network."""
        initializers = onnx.load_model_from_string(self.graph).graph.initializer
        tensors = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in initializers}
        for name in [name.removesuffix(BYTES) for name in tensors if name.endswith(BYTES)]:
            tensors[name] = tensors.pop(name + BYTES) * tensors.pop(name + SCALE)
        return tensors


def unusable(path: Path, cause: object) -> InputError:
    return InputError(f"Cannot use the model {path} ({cause}); `agriseg models` lists the bundled ones.")
