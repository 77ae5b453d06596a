"""Running a model with torch, on CUDA, MPS or the CPU. This takes arrays, and imports no GIS library."""

import math
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch

from ...errors import InputError
from ..networks import ARCHITECTURES, Probabilities
from .card import Card


def gpus() -> list[str]:
    """Those that work. CUDA also offers GPUs that this build of torch has no kernels for."""
    found = [name for name, there in (("cuda", torch.cuda), ("mps", torch.backends.mps)) if there.is_available()]
    return [name for name in found if _computes(name)]


def _computes(device: str) -> bool:
    try:
        return torch.ones(2, device=device).sum().item() == 2
    except RuntimeError:
        return False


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
    """Batches in half precision. Each thread copies on a stream of its own, while another's batch is computed."""

    def __init__(
        self, card: Card, weights: Mapping[str, np.ndarray], device: str, half: bool | None = None
    ) -> None:
        self.device = torch_device(device)
        self.network = rebuilt(card, weights).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.half = self.device != "cpu" if half is None else half
        self.streams: Any = torch.cuda if self.device == "cuda" else torch.cpu  # The CPU's do nothing.
        self.largest = math.inf  # The batch that fits in memory.
        self.turn, self.thread = threading.Lock(), threading.local()
        # MPS crashes if several threads touch it, even only to copy.
        self.own_thread = None if self.device == "cuda" else ThreadPoolExecutor(1)

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        if len(tiles) > self.largest:
            return np.concatenate([self(part) for part in np.array_split(tiles, 2)])
        half = self.half
        try:
            run = partial(self._run, tiles, half)
            scores = self.own_thread.submit(run).result() if self.own_thread else run()
        except RuntimeError as error:
            if "out of memory" not in str(error):  # MPS has no error class for it.
                raise
            if len(tiles) == 1:
                raise InputError(
                    "The GPU has no room for one tile; close other programs, or use --device cpu."
                ) from error
            self.largest = len(tiles) // 2
        else:
            if not half or np.isfinite(scores).all():
                return scores
            self.half = False  # This network's values overflow it.
        return self(tiles)

    @torch.inference_mode()
    def _run(self, tiles: np.ndarray, half: bool) -> np.ndarray:
        if not hasattr(self.thread, "copies"):
            self.thread.copies = self.streams.Stream()
        copies, batch = self.thread.copies, torch.from_numpy(tiles)
        with self.streams.stream(copies):
            batch = (batch.pin_memory() if self.device == "cuda" else batch).to(self.device)
        # One batch at a time bounds the device's memory.
        with self.turn, torch.autocast(self.device, torch.float16, half):
            scores = self.network(batch.contiguous(memory_format=torch.channels_last)).float().contiguous()
            copies.wait_stream(self.streams.current_stream())
        with self.streams.stream(copies):
            return scores.cpu().numpy()
