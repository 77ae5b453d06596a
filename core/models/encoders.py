"""Encoders too large to ship. A bundled model leaves one out, and is completed once in the user's folder."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import platformdirs

from ...errors import InputError, Mention
from .file import Model

if TYPE_CHECKING:
    import onnx

log = logging.getLogger(__name__)
ENCODER_PREFIX = "body.frozen."  # Starts the names of the encoder's weights in a model.
WEIGHTS_FILE = "model.safetensors"
LONGEST_CAUSE = 200  # Characters of a library's error that a message quotes.


class PublishedEncoder(NamedTuple):
    """Weights on the Hugging Face Hub, pinned by revision and checksum."""

    repository: str
    revision: str
    sha256: str

    def fetch_weights(self, folder: Path | None = None) -> dict[str, np.ndarray]:
        """From the Hub, or from a folder that holds the file."""
        import safetensors.numpy

        path, content = self._read(folder)
        if not folder and not self._matches(content):
            # The Hub's client trusts its own cache, so a damaged copy there must be fetched again.
            path, content = self._read(folder, force_download=True)
        if not self._matches(content):
            raise InputError(f"{path} is not the file of {self.repository} at {self.revision}; get it again.")
        return safetensors.numpy.load(content)

    def _matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256

    def _read(self, folder: Path | None, force_download: bool = False) -> tuple[Path, bytes]:
        try:
            path = folder / WEIGHTS_FILE if folder else self._download(force_download)
            return path, path.read_bytes()
        except Exception as error:  # The Hub's client lets its HTTP library's own errors through.
            first_line = str(error.__cause__ or error).partition("\n")[0]
            cause = first_line[:LONGEST_CAUSE].rstrip(".")
            raise InputError(
                t"Cannot get {WEIGHTS_FILE} of {self.repository} from {folder or 'huggingface.co'} ({cause}); "
                t"connect once, give a folder that holds it to `agriseg models --fetch`, "
                t"or use {Mention('model')} trees-fast."
            ) from error

    def _download(self, force: bool) -> Path:
        from huggingface_hub import hf_hub_download

        log.info("Fetching %s (88 MB) from huggingface.co; this happens once.", self.repository)
        return Path(hf_hub_download(self.repository, WEIGHTS_FILE, revision=self.revision, force_download=force))


DINOV2 = PublishedEncoder(
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",  # pragma: allowlist secret
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",  # pragma: allowlist secret
)


def home() -> Path:
    """The user's folder for completed and compiled models."""
    return Path(os.environ.get("AGRISEG_HOME") or platformdirs.user_data_dir("agriseg", appauthor=False))


def completed_path(bundled: Path) -> Path:
    """Named after the bundled file's content, so that a new release never meets an old file."""
    digest = hashlib.sha256(bundled.read_bytes()).hexdigest()
    return home() / "models" / f"{bundled.stem}-{digest[:12]}.onnx"


def complete_model(bundled: Path, encoder: PublishedEncoder, sha256: str, folder: Path | None = None) -> Model:
    """A bundled model with its encoder filled in, from the Hub or from `folder`.

    The result is stored. If the stored file no longer has the checksum `sha256`, it is made again.
    """
    path = completed_path(bundled)
    if path.exists():
        with suppress(InputError):
            stored = Model.read(path)
            if stored.digest == sha256:
                return stored
        log.warning("%s is damaged, and is made again.", path)
    import onnx

    model = onnx.load_model(bundled)
    weights = encoder.fetch_weights(folder)
    for tensor in _encoder_tensors(model):
        values = weights[tensor.name.removeprefix(ENCODER_PREFIX)]
        tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    _save_atomically(model, path)
    return Model.read(path)


def leave_out_encoder(path: Path) -> None:
    """Empty the encoder's tensors in a model file, so that it is small enough to bundle."""
    import onnx

    model = onnx.load_model(path)
    for tensor in _encoder_tensors(model):
        tensor.ClearField("raw_data")
    onnx.save_model(model, path)


def _encoder_tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    return [tensor for tensor in model.graph.initializer if tensor.name.startswith(ENCODER_PREFIX)]


def _save_atomically(model: onnx.ModelProto, path: Path) -> None:
    import onnx

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as temporary:
            unfinished = Path(temporary) / path.name
            onnx.save_model(model, unfinished)
            unfinished.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error}); name another folder in AGRISEG_HOME.") from error
