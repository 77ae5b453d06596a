"""Choosing where a model runs. Torch is imported only if there may be a GPU for it."""

import logging
import platform
import shutil
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from ...errors import InputError
from .file import Model, unusable

log = logging.getLogger(__name__)

# Tiles x channels x rows x columns in, tiles x outputs x rows x columns out; safe to call from threads.
Runtime = Callable[[np.ndarray], np.ndarray]


def start(model: Model, device: str, workers: int) -> Runtime:
    if device == "auto":
        device = _best_device(model)
    try:
        if device == "cpu":
            from .on_openvino import OpenVinoRuntime

            log.info("Running %s on the CPU with OpenVINO.", model.card.name)
            return OpenVinoRuntime(model, workers)
        if not _has_torch():
            raise InputError(f"--device {device} needs torch; install AgriSeg's gpu extra, or use --device cpu.")
        from .on_torch import TorchRuntime

        log.info("Running %s on %s with torch.", model.card.name, device)
        return TorchRuntime(model.card, model.weights(), device)
    except (RuntimeError, ValueError) as error:
        raise unusable(model.path, error) from error


def _has_torch() -> bool:
    return all(map(find_spec, ("torch", "timm")))


def _best_device(model: Model) -> str:
    apple_silicon = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    if not (apple_silicon or shutil.which("nvidia-smi")) or not _has_torch():
        return "cpu"
    from ..networks import ARCHITECTURES
    from .on_torch import torch_device

    return torch_device("auto") if model.card.architecture in ARCHITECTURES else "cpu"
