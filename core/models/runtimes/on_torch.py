"""Running a model with torch, on CUDA, MPS or the CPU. This takes arrays, and imports no GIS library."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from ....errors import InputError, Mention, Message
from ..card import Card
from ..networks.architectures import ARCHITECTURES
from ..networks.segmenter import Predictor


def find_gpus() -> list[str]:
    """The GPUs that work. CUDA also offers those that this build of torch has no kernels for."""
    offered = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [device for device, is_offered in offered.items() if is_offered and _can_compute(device)]


def _can_compute(device: str) -> bool:
    try:
        return torch.ones(2, device=device).sum().item() == 2
    except RuntimeError:
        return False


def choose_torch_device(option: str) -> str:
    """Torch's name for the device that the user chose. `auto` is a GPU if one works."""
    gpus = find_gpus()
    if option == "auto":
        return gpus[0] if gpus else "cpu"
    device = option.removeprefix("torch-")
    if device != "cpu" and device not in gpus:
        raise InputError(t"Torch finds no {device} device; check the driver, or use {Mention('device')} cpu.")
    return device


def load_network(card: Card, weights: Mapping[str, np.ndarray]) -> Predictor:
    """The torch network of a model file, ready to predict."""
    if card.architecture not in ARCHITECTURES:
        raise ValueError(Message(t"only {Mention('device')} cpu can run the architecture {card.architecture!r}"))
    network = Predictor(card).eval()
    state = {name: torch.tensor(weights[name]) for name in network.state_dict() if name in weights}
    network.load_state_dict(state)
    return network


class TorchRuntime:
    """Runs batches, in half precision on a GPU. Any thread may call it, but one thread alone works the device.

    MPS crashes if several threads touch it, and CUDA's libraries keep their plans and memory for each thread.
    """

    def __init__(
        self, card: Card, weights: Mapping[str, np.ndarray], device: str, half: bool | None = None
    ) -> None:
        self.device = choose_torch_device(device)
        network = load_network(card, weights)
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.half = (self.device != "cpu") if half is None else half
        self.largest_batch = math.inf  # In tiles. It is lowered whenever memory runs out.
        self.device_thread = ThreadPoolExecutor(max_workers=1)

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        """If memory runs out or float16 overflows, this lowers its settings for good and tries again."""
        if len(tiles) > self.largest_batch:
            return np.concatenate([self(part) for part in np.array_split(tiles, 2)])
        half = self.half  # Another thread may change it meanwhile.
        try:
            scores, all_finite = self._predict(tiles, half)
        except RuntimeError as error:
            if "out of memory" not in str(error):  # MPS has no error class for it.
                raise
            if len(tiles) == 1:
                raise InputError(
                    t"The GPU has no room for one tile; close other programs, or use {Mention('device')} cpu."
                ) from error
            self.largest_batch = len(tiles) // 2
        else:
            if all_finite or not half:
                return scores
            self.half = False
        # Only here, past the handler, has the error let go of the failed attempt's tensors.
        return self(tiles)

    def _predict(self, tiles: np.ndarray, half: bool) -> tuple[np.ndarray, bool]:
        """The scores, and whether all are finite. The caller waits for them, so the device's thread need not."""
        batch = torch.from_numpy(tiles)
        if self.device == "cuda":
            batch = batch.pin_memory()  # Only from pinned memory is the copy asynchronous.
        scores, all_finite, arrival = self.device_thread.submit(self._launch, batch, half).result()
        if arrival:
            arrival.synchronize()
        return scores.numpy(), bool(all_finite)

    @torch.inference_mode()
    def _launch(self, batch: Tensor, half: bool) -> tuple[Tensor, Tensor, torch.cuda.Event | None]:
        """CUDA only queues the work, and its event says when the results are in. Other devices finish it."""
        queued = self.device == "cuda"
        batch = batch.to(self.device, non_blocking=queued).contiguous(memory_format=torch.channels_last)
        with torch.autocast(self.device, dtype=torch.float16, enabled=half):
            scores = self.network(batch).float().contiguous()
        all_finite = scores.isfinite().all().to("cpu", non_blocking=queued)
        scores = scores.to("cpu", non_blocking=queued)
        arrival = torch.cuda.current_stream().record_event() if queued else None
        return scores, all_finite, arrival
