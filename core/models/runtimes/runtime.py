"""Choosing where a model runs. Torch is imported only if there may be a GPU for it."""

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
from ..file import Model, unusable

log = logging.getLogger(__name__)

# Tiles x channels x rows x columns in, tiles x outputs x rows x columns out; safe to call from threads.
Runtime = Callable[[np.ndarray], np.ndarray]
GPU_BATCH = 32
NO_GPU = "AGRISEG_NO_GPU"  # A variable that keeps the device `auto` on the CPU in mapping.
_starting = threading.Lock()


@dataclass(frozen=True)
class Network:
    """A running model."""

    model: Model
    device: str  # As the user gave it, so that each machine chooses for itself.
    runtime: Runtime
    batch: int

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        return self.runtime(tiles)

    def remote(self) -> Remote:
        model = self.model
        return Remote(model.name or str(model.path.absolute()), model.card.bands, model.digest, self.device)


def start(model: Model, device: str, threads: int) -> Network:
    chosen = _best_device(model) if device == "auto" else device
    try:
        if chosen == "cpu":
            from .on_openvino import OpenVinoRuntime

            runtime = OpenVinoRuntime(model, threads)
            log.info("Running %s on the CPU with OpenVINO, in %s.", model.card.name, runtime.precision)
            return Network(model, device, runtime, 1)
        if not _has_torch():
            raise SetupError(
                f"The device {chosen} needs torch, from the set-up's GPU option or the extra [gpu].", "gpu"
            )
        from .on_torch import TorchRuntime

        log.info("Running %s on %s with torch.", model.card.name, chosen)
        batch = 4 if chosen == "torch-cpu" else GPU_BATCH
        return Network(model, device, TorchRuntime(model.card, model.weights(), chosen), batch)
    except (RuntimeError, ValueError) as error:
        raise unusable(model.path, error) from error


@dataclass(frozen=True)
class Remote:
    """A network on a cluster's worker. It starts on first use, and so not on the scheduler that it passes."""

    name: str
    bands: tuple[str, ...]
    digest: str
    device: str

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        with _starting:
            network = _started(self)
        return network(tiles)


@lru_cache(1)
def _started(remote: Remote) -> Network:
    from distributed import get_worker

    if (model := catalog.load(remote.name, remote.bands)).digest != remote.digest:
        raise InputError(f"A worker has another {remote.name} than this machine; install one AgriSeg on all.")
    return start(model, remote.device, get_worker().state.nthreads)


def devices() -> list[str]:
    import openvino

    about = (
        openvino.Core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    )
    found = [f"cpu ({next(about).strip()}, {' '.join(next(about))})"]
    if _has_torch():
        from .on_torch import gpus

        found += ["torch-cpu", *gpus()]
    return found


def _has_torch() -> bool:
    return all(map(find_spec, ("torch", "timm")))


def _best_device(model: Model) -> str:
    apple_silicon = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    if os.environ.get(NO_GPU) or not (apple_silicon or shutil.which("nvidia-smi")) or not _has_torch():
        return "cpu"
    from ..networks import ARCHITECTURES
    from .on_torch import torch_device

    return torch_device("auto") if model.card.architecture in ARCHITECTURES else "cpu"
