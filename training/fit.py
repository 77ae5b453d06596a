"""The fitting loop. It takes arrays and knows nothing of maps."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from .checkpoint import State

log = logging.getLogger(__name__)
UNKNOWN = -1  # As the target of an extra map.
ROUNDS = 12  # Each ends with a score and a checkpoint.
LONGEST_ROUND_S = 120
VALIDATION_SHARE = 0.15  # Of the time, at most.


class Example(NamedTuple):
    inputs: np.ndarray  # Channels first.
    targets: np.ndarray  # Each class's probability, then the extra maps.
    weights: np.ndarray  # Per pixel; 0 where the truth is unknown.


@dataclass(frozen=True)
class Schedule:
    """Training ends after `steps` or `seconds`, whichever comes first."""

    batch: int
    rate: float
    steps: float = math.inf
    seconds: float = math.inf
    encoder_share: float = 0.3  # A pretrained encoder learns more slowly, and so keeps what it knows.
    seed: int = 0
    steady: bool = False  # Keeps the batch norms' statistics, which a few square metres would mislead.

    def done(self, state: State) -> float:
        return min(1, max(state.step / self.steps, state.seconds / self.seconds))

    def pace(self, state: State) -> float:
        """A short warm-up, then a cosine decay to zero."""
        warm = min(1, (state.step + 1) / 10, 0.05 + self.done(state) / 0.03)
        return warm * (1 + math.cos(math.pi * self.done(state))) / 2


def mixed_precision(device: torch.device) -> torch.autocast:
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16)
    # Emulated bfloat16 is far slower than float32.
    return torch.autocast("cpu", torch.bfloat16, device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())


def loss(logits: Tensor, targets: Tensor, weights: Tensor, class_weights: Tensor) -> Tensor:
    """Weighted cross-entropy of the classes, plus that of each extra map.

    Class weights help a rare class to be learned, but would inflate its mapped area. Their logarithm is
    added to the logits here, so the network need not learn that bias.
    """
    count, by_class = len(class_weights), class_weights[:, None, None]
    weights = weights * (targets[:, :count] * by_class).sum(1)
    per_pixel = -((logits[:, :count] + by_class.log()).log_softmax(1) * targets[:, :count]).sum(1)
    maps = targets[:, count:]
    extras = binary_cross_entropy_with_logits(logits[:, count:], maps.clamp(min=0), reduction="none") * (maps >= 0)
    return ((per_pixel + 2 * extras.sum(1)) * weights).sum() / weights.sum().clamp(min=1)


def fit(
    network: nn.Module,
    draw: Callable[[np.random.Generator], Example],
    class_weights: Sequence[float],
    schedule: Schedule,
    checkpoint: Path,
    *,
    state: State | None = None,
    validate: Callable[[nn.Module], float] | None = None,
    progress: Callable[[float], None] = lambda _: None,
    device: str | None = None,
) -> None:
    """Train `network`, which gives logits, in place, going on from `state` or else from `checkpoint`.

    With `validate`, the network ends with the weights that scored best, even if training is interrupted.
    """
    state = state or State.load(checkpoint)
    stepper = _Stepper(network, draw, class_weights, schedule, device, state)
    losses: list[float] = []
    began, last_done, last_seconds, cost = (
        time.monotonic() - state.seconds,
        schedule.done(state),
        state.seconds,
        0.0,
    )

    def end_round() -> None:
        text = f"Step {state.step}: loss {np.mean(losses):.4f}"
        if validate:
            state.offer(score := validate(network.eval()), network)
            text += f", validation score {score:.3f} (best {state.best_score:.3f})"
        losses.clear()
        state.save(checkpoint, network, stepper.optimizer)
        log.info("%s.", text)

    try:
        while (done := schedule.done(state)) < 1:
            progress(done)
            losses.append(stepper.step())
            state.step, state.seconds = state.step + 1, time.monotonic() - began
            # With a number of steps the clock has no say, so that a seed always gives the same model.
            by_clock, spent = math.isinf(schedule.steps), state.seconds - last_seconds
            if (done - last_done >= 1 / ROUNDS and (not by_clock or cost <= VALIDATION_SHARE * spent)) or (
                (by_clock or not validate) and spent > max(LONGEST_ROUND_S, cost / VALIDATION_SHARE)
            ):
                end_round()
                last_done, last_seconds = done, time.monotonic() - began
                cost = last_seconds - state.seconds
    finally:
        if losses:
            end_round()
        if state.best:
            network.load_state_dict(state.best)
        network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


class _Stepper:
    """One step of AdamW at a time, while the next batch is drawn."""

    def __init__(
        self,
        network: nn.Module,
        draw: Callable[[np.random.Generator], Example],
        class_weights: Sequence[float],
        schedule: Schedule,
        device: str | None,
        state: State,
    ) -> None:
        self.network, self.draw, self.schedule, self.state = network, draw, schedule, state
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.class_weights = torch.tensor(class_weights, dtype=torch.float32, device=self.device)
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        groups = [
            {"params": [p for name, p in network.named_parameters() if ("encoder" in name) == pretrained]}
            for pretrained in (False, True)
        ]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=0.02, fused=True)
        state.restore(network, self.optimizer)
        self.scaler = torch.GradScaler("cuda", enabled=mixed_precision(self.device).fast_dtype == torch.float16)
        self.pool = ThreadPoolExecutor(torch.get_num_threads())
        self.coming = self._batch(state.step)

    def _batch(self, step: int) -> Iterator[Example]:
        seeds = ([self.schedule.seed, step, n] for n in range(self.schedule.batch))
        return self.pool.map(self.draw, map(np.random.default_rng, seeds))

    def step(self) -> float:
        examples, self.coming = list(self.coming), self._batch(self.state.step + 1)
        inputs, targets, weights = (
            torch.from_numpy(np.stack(part)).to(self.device, torch.float32) for part in zip(*examples, strict=True)
        )
        for group, share in zip(self.optimizer.param_groups, (1, self.schedule.encoder_share), strict=True):
            group["lr"] = self.schedule.rate * self.schedule.pace(self.state) * share
        torch.manual_seed(self.schedule.seed + self.state.step)  # Dropout, the same after a restart.
        for layer in self.network.train().modules():
            if self.schedule.steady and isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        with mixed_precision(self.device):
            logits = self.network(inputs.contiguous(memory_format=torch.channels_last))
        error = loss(logits.float().contiguous(), targets, weights, self.class_weights)
        self.optimizer.zero_grad()
        self.scaler.scale(error).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return error.item()
