"""Encoders too large to ship. A bundled model leaves one out, and is completed once in the user's folder."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import platformdirs

from ...errors import InputError, Mention
from .file import Model

log = logging.getLogger(__name__)
PREFIX = "body.frozen."  # Of the encoder's weights in a model.
FILE = "model.safetensors"


class Published(NamedTuple):
    repository: str  # On the Hugging Face Hub.
    revision: str
    sha256: str

    def weights(self, folder: Path | None = None) -> dict[str, np.ndarray]:
        """From the Hub, or from a folder that holds its file."""
        import safetensors.numpy

        # The Hub's client trusts its own cache, so a damaged copy there is fetched again.
        for again in (False,) if folder else (False, True):
            path, content = self._read(folder, again)
            if hashlib.sha256(content).hexdigest() == self.sha256:
                return safetensors.numpy.load(content)
        raise InputError(f"{path} is not the file of {self.repository} at {self.revision}; get it again.")

    def _read(self, folder: Path | None, again: bool) -> tuple[Path, bytes]:
        import huggingface_hub

        try:
            if folder:
                path = folder / FILE
            else:
                log.info("Fetching %s (88 MB) from huggingface.co; this happens once.", self.repository)
                path = Path(
                    huggingface_hub.hf_hub_download(
                        self.repository, FILE, revision=self.revision, force_download=again
                    )
                )
            return path, path.read_bytes()
        except Exception as error:  # The Hub's client lets its HTTP library's own errors through.
            cause = str(error.__cause__ or error).partition("\n")[0][:200].rstrip(".")
            raise InputError(
                t"Cannot get {FILE} of {self.repository} from {folder or 'huggingface.co'} ({cause}); "
                t"connect once, give a folder that holds it to `agriseg models --fetch`, "
                t"or use {Mention('model')} trees-fast."
            ) from error


DINOV2 = Published(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",  # pragma: allowlist secret
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",  # pragma: allowlist secret
)


def home() -> Path:
    return Path(os.environ.get("AGRISEG_HOME") or platformdirs.user_data_dir("agriseg", False))


def completed_path(part: Path) -> Path:
    """Named after the part's content, so that a new release never meets an old file."""
    return home() / "models" / f"{part.stem}-{hashlib.sha256(part.read_bytes()).hexdigest()[:12]}.onnx"


def complete(part: Path, encoder: Published, sha256: str, folder: Path | None = None) -> Model:
    """The whole model, whose checksum is given. It is made again if the stored one has been damaged."""
    if (whole := completed_path(part)).exists():
        with suppress(InputError):
            if (stored := Model.read(whole)).digest == sha256:
                return stored
        log.warning("%s is damaged, and is made again.", whole)
    import onnx

    model, weights = onnx.load_model(part), encoder.weights(folder)
    for tensor in model.graph.initializer:
        if tensor.name.startswith(PREFIX):
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights[tensor.name.removeprefix(PREFIX)], tensor.name))
    try:
        whole.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=whole.parent) as temporary:
            onnx.save_model(model, Path(temporary) / whole.name)
            (Path(temporary) / whole.name).replace(whole)
    except OSError as error:
        raise InputError(f"Cannot write {whole} ({error}); name another folder in AGRISEG_HOME.") from error
    return Model.read(whole)


def leave_out_encoder(path: Path) -> None:
    import onnx

    model = onnx.load_model(path)
    for tensor in model.graph.initializer:
        if tensor.name.startswith(PREFIX):
            tensor.ClearField("raw_data")
    onnx.save_model(model, path)
