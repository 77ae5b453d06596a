"""Choosing where a model runs, and starting it. Torch is imported only if there may be a GPU for it."""

import logging
import os
import platform
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec

import numpy as np

from ....errors import InputError, SetupError
from .. import catalog
from ..file import Model, make_model_error

log = logging.getLogger(__name__)

# From (tiles, channels, rows, columns) to (tiles, outputs, rows, columns). Any thread may call it.
type Runtime = Callable[[np.ndarray], np.ndarray]

# Tiles in one call.
GPU_BATCH = 32
TORCH_CPU_BATCH = 4
NO_GPU = "AGRISEG_NO_GPU"  # An environment variable that keeps the device `auto` on the CPU in mapping.
_starting = threading.Lock()  # So that a worker's threads start a model only once.


@dataclass(frozen=True)
class RunningModel:
    """A model that is running on this machine."""

    model: Model
    device: str  # As the user gave it, so that each machine of a cluster chooses for itself.
    runtime: Runtime
    batch: int  # The number of tiles to give it at once.

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        return self.runtime(tiles)

    def remote(self) -> RemoteModel:
        """A small stand-in to send to a cluster's workers."""
        name = self.model.name or str(self.model.path.absolute())
        return RemoteModel(name, self.model.card.bands, self.model.digest, self.device)


def start(model: Model, device: str, threads: int) -> RunningModel:
    """Start a model with OpenVINO if the device is `cpu`, and otherwise with torch. `threads` will call it."""
    chosen = _choose_device(model) if device == "auto" else device
    try:
        if chosen == "cpu":
            return RunningModel(model, device, _start_openvino(model, threads), batch=1)
        batch = TORCH_CPU_BATCH if chosen == "torch-cpu" else GPU_BATCH
        return RunningModel(model, device, _start_torch(model, chosen), batch)
    except (RuntimeError, ValueError) as error:
        raise make_model_error(model.path, error) from error


def _start_openvino(model: Model, threads: int) -> Runtime:
    from .on_openvino import OpenVinoRuntime

    runtime = OpenVinoRuntime(model, threads)
    log.info("Running %s on the CPU with OpenVINO, in %s.", model.card.name, runtime.precision)
    return runtime


def _start_torch(model: Model, device: str) -> Runtime:
    if not _has_torch():
        message = f"The device {device} needs torch, from the set-up's GPU option or the extra [gpu]."
        raise SetupError(message, option="gpu")
    from .on_torch import TorchRuntime

    log.info("Running %s on %s with torch.", model.card.name, device)
    return TorchRuntime(model.card, model.weights(), device)


@dataclass(frozen=True)
class RemoteModel:
    """A model on a cluster's worker. It starts on first use, and so not on the scheduler that it passes."""

    name: str  # Of a bundled model, or else the file's path.
    bands: tuple[str, ...]
    digest: str
    device: str

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        with _starting:
            running = _start_on_worker(self)
        return running(tiles)


@lru_cache(maxsize=1)
def _start_on_worker(remote: RemoteModel) -> RunningModel:
    from distributed import get_worker

    model = catalog.load(remote.name, remote.bands)
    if model.digest != remote.digest:
        raise InputError(f"A worker has another {remote.name} than this machine; install one AgriSeg on all.")
    return start(model, remote.device, get_worker().state.nthreads)


def list_devices() -> list[str]:
    """The devices that work on this machine, in words for a diagnosis."""
    import openvino

    core = openvino.Core()
    processor = core.get_property("CPU", "FULL_DEVICE_NAME").strip()
    capabilities = " ".join(core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"))
    found = [f"cpu ({processor}, {capabilities})"]
    if _has_torch():
        from .on_torch import find_gpus

        found += ["torch-cpu", *find_gpus()]
    return found


def _choose_device(model: Model) -> str:
    """A GPU if one works and torch can rebuild the model's network. Otherwise the CPU."""
    if os.environ.get(NO_GPU) or not _may_have_gpu() or not _has_torch():
        return "cpu"
    from ..networks.architectures import ARCHITECTURES
    from .on_torch import choose_torch_device

    return choose_torch_device("auto") if model.card.architecture in ARCHITECTURES else "cpu"


def _may_have_gpu() -> bool:
    """A guess that needs no import of torch, which is slow."""
    is_apple_silicon = platform.system() == "Darwin" and platform.machine() == "arm64"
    return is_apple_silicon or shutil.which("nvidia-smi") is not None


def _has_torch() -> bool:
    return all(find_spec(package) for package in ("torch", "timm"))
