"""Running a model with torch, on CUDA, MPS or the CPU. This takes arrays, and imports no GIS library."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from ....errors import InputError, Mention, Message
from ..card import Card
from ..networks import ARCHITECTURES, Probabilities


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
        raise InputError(t"Torch finds no {device} device; check the driver, or use {Mention('device')} cpu.")
    return device


def rebuilt(card: Card, weights: Mapping[str, np.ndarray]) -> Probabilities:
    if card.architecture not in ARCHITECTURES:
        raise ValueError(Message(t"only {Mention('device')} cpu can run the architecture {card.architecture!r}"))
    network = Probabilities(card).eval()
    state = {name: torch.tensor(weights[name]) for name in network.state_dict() if name in weights}
    network.load_state_dict(state)
    return network


class TorchRuntime:
    """Batches in half precision. Any thread may call it, but one thread alone works the device.

    MPS crashes if several threads touch it, and CUDA's libraries keep their plans and memory for each thread.
    """

    def __init__(
        self, card: Card, weights: Mapping[str, np.ndarray], device: str, half: bool | None = None
    ) -> None:
        self.device = torch_device(device)
        self.network = rebuilt(card, weights).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.half = self.device != "cpu" if half is None else half
        self.largest = math.inf  # The batch that fits in memory.
        self.own_thread = ThreadPoolExecutor(1)

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        if len(tiles) > self.largest:
            return np.concatenate([self(part) for part in np.array_split(tiles, 2)])
        half = self.half
        try:
            scores, finite = self._run(tiles, half)
        except RuntimeError as error:
            if "out of memory" not in str(error):  # MPS has no error class for it.
                raise
            if len(tiles) == 1:
                raise InputError(
                    t"The GPU has no room for one tile; close other programs, or use {Mention('device')} cpu."
                ) from error
            self.largest = len(tiles) // 2
        else:
            if finite or not half:
                return scores
            self.half = False  # This network's values overflow it.
        return self(tiles)

    def _run(self, tiles: np.ndarray, half: bool) -> tuple[np.ndarray, bool]:
        """The scores, and whether all are finite."""
        batch = torch.from_numpy(tiles)
        if self.device == "cuda":
            batch = batch.pin_memory()
        scores, finite, arrival = self.own_thread.submit(self._start, batch, half).result()
        if arrival:
            arrival.synchronize()
        return scores.numpy(), bool(finite)

    @torch.inference_mode()
    def _start(self, batch: Tensor, half: bool) -> tuple[Tensor, Tensor, torch.cuda.Event | None]:
        """CUDA only queues the work, and its event says when the results are in. Other devices finish it."""
        queued = self.device == "cuda"
        batch = batch.to(self.device, non_blocking=queued).contiguous(memory_format=torch.channels_last)
        with torch.autocast(self.device, torch.float16, half):
            scores = self.network(batch).float().contiguous()
        finite = scores.isfinite().all().to("cpu", non_blocking=queued)
        scores = scores.to("cpu", non_blocking=queued)
        return scores, finite, torch.cuda.current_stream().record_event() if queued else None
