"""Running a model with torch, on CUDA, MPS or the CPU. This takes arrays, and imports no GIS library."""

import threading
from collections.abc import Mapping

import numpy as np
import torch

from ...errors import InputError
from ..networks import ARCHITECTURES, Probabilities
from .card import Card


def gpus() -> list[str]:
    return [name for name, there in (("cuda", torch.cuda), ("mps", torch.backends.mps)) if there.is_available()]


def torch_device(option: str) -> str:
    device = next(iter(gpus()), "cpu") if option == "auto" else option.removeprefix("torch-")
    if device not in ("cpu", *gpus()):
        raise InputError(f"Torch finds no {device} device; check the driver, or use --device cpu.")
    return device


def rebuilt(card: Card, weights: Mapping[str, np.ndarray]) -> Probabilities:
    if card.architecture not in ARCHITECTURES:
        raise ValueError(f"only --device cpu can run the architecture {card.architecture!r}")
    network = Probabilities(card).eval()
    state = {name: torch.tensor(weights[name]) for name in network.state_dict() if name in weights}
    network.load_state_dict(state)
    return network


class TorchRuntime:
    def __init__(self, card: Card, weights: Mapping[str, np.ndarray], device: str) -> None:
        self.device = torch_device(device)
        self.network = rebuilt(card, weights).to(self.device)
        self.turn = threading.Lock()  # One batch at a time bounds the device's memory.

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        with self.turn, torch.inference_mode():
            batch = torch.from_numpy(tiles).to(self.device, memory_format=torch.channels_last)
            return self.network(batch).contiguous().cpu().numpy()
