"""The training loop: AdamW with a warm-up and cosine decay. It takes arrays and knows nothing of maps."""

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
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from .checkpoint import TrainingState

log = logging.getLogger(__name__)

UNKNOWN = -1  # As the target of an extra map, this leaves a pixel out of that map's loss.
EXTRA_MAP_WEIGHT = 2  # In the loss, against 1 for the classes.
WEIGHT_DECAY = 0.02

# The warm-up lasts until both its steps and its share of the run are over.
WARM_UP_STEPS = 10
WARM_UP_SHARE = 0.03
FIRST_RATE_FACTOR = 0.05  # Of the learning rate, when none of the run is done.

ROUNDS = 12  # Each ends with a validation score and a checkpoint.
LONGEST_ROUND_S = 120
VALIDATION_SHARE = 0.15  # The most time that ending rounds may take, as a share of that spent on steps.


class Example(NamedTuple):
    inputs: np.ndarray  # Channels x rows x columns.
    targets: np.ndarray  # Outputs x rows x columns: each class's probability, then the extra maps.
    weights: np.ndarray  # Rows x columns, in the loss; 0 where the truth is unknown.


type DrawExample = Callable[[Generator], Example]  # It is called from several threads at once.


@dataclass(frozen=True)
class Schedule:
    """Training ends after `steps` or `seconds`, whichever comes first."""

    batch_size: int  # Examples in each step.
    learning_rate: float  # The learning rate before warm-up and decay.
    steps: float = math.inf
    seconds: float = math.inf
    encoder_rate_factor: float = 0.3  # A pretrained encoder learns more slowly, and so keeps what it knows.
    seed: int = 0
    freeze_batch_norm: bool = False  # Keeps the batch norms' statistics, which a few square metres would mislead.

    def share_done(self, state: TrainingState) -> float:
        return min(1, max(state.step / self.steps, state.seconds / self.seconds))

    def current_rate(self, state: TrainingState) -> float:
        """A short linear warm-up, then cosine annealing to zero (Loshchilov and Hutter 2017)."""
        done = self.share_done(state)
        warm_up = min(1, (state.step + 1) / WARM_UP_STEPS, FIRST_RATE_FACTOR + done / WARM_UP_SHARE)
        decay = (1 + math.cos(math.pi * done)) / 2
        return self.learning_rate * (warm_up * decay)


def fit(
    network: nn.Module,
    draw: DrawExample,
    class_weights: Sequence[float],
    schedule: Schedule,
    checkpoint: Path,
    *,
    state: TrainingState | None = None,
    validate: Callable[[nn.Module], float] | None = None,
    progress: Callable[[float], None] = lambda _: None,
    device: str | None = None,
) -> None:
    """Train `network`, which gives logits, in place. The run resumes from `state`, or else from `checkpoint`.

    With `validate`, which gives a score that is higher for a better network, it ends with the weights that scored
    best, even if training is interrupted. It always ends on the CPU, in evaluation mode.
    """
    state = state or TrainingState.load(checkpoint)
    stepper = _Stepper(network, draw, class_weights, schedule, device, state)
    timer = _RoundTimer(schedule, state, validating=validate is not None)
    losses: list[float] = []

    def end_round() -> None:
        text = f"Step {state.step}: loss {np.mean(losses):.4f}"
        if validate:
            score = validate(network.eval())
            state.keep_if_best(score, network)
            text += f", validation score {score:.3f} (best {state.best_score:.3f})"
        losses.clear()
        state.save(checkpoint, network, stepper.optimizer)
        log.info("%s.", text)

    try:
        while (done := schedule.share_done(state)) < 1:
            progress(done)
            losses.append(stepper.step())
            state.step += 1
            state.seconds = timer.elapsed_s()
            if timer.round_is_over(done):
                end_round()
                timer.start_round(done)
    finally:
        if losses:
            end_round()
        if state.best_weights:
            network.load_state_dict(state.best_weights)
        network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def compute_loss(logits: Tensor, targets: Tensor, weights: Tensor, class_weights: Tensor) -> Tensor:
    """The weighted mean over pixels of the classes' cross-entropy, plus each extra map's binary cross-entropy.

    `logits` and `targets` are batch x outputs x rows x columns, and `weights` is batch x rows x columns.

    Class weights help a rare class to be learned, but would inflate its mapped area. Their logarithm is added to
    the logits here, so the network need not learn that bias: logit adjustment (Menon et al. 2021).
    """
    classes = len(class_weights)
    class_targets, map_targets = targets[:, :classes], targets[:, classes:]
    by_class = class_weights[:, None, None]
    weights = weights * (class_targets * by_class).sum(dim=1)

    adjusted = logits[:, :classes] + by_class.log()
    class_loss = -(adjusted.log_softmax(dim=1) * class_targets).sum(dim=1)

    known = map_targets >= 0
    map_losses = binary_cross_entropy_with_logits(logits[:, classes:], map_targets.clamp(min=0), reduction="none")
    map_loss = (map_losses * known).sum(dim=1)

    pixel_loss = class_loss + EXTRA_MAP_WEIGHT * map_loss
    return (pixel_loss * weights).sum() / weights.sum().clamp(min=1)


def mixed_precision(device: torch.device) -> torch.autocast:
    """A context for 16-bit arithmetic where the hardware has it. Emulated bfloat16 is far slower than float32."""
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast("cuda", torch.bfloat16 if has_bfloat16 else torch.float16)
    has_bfloat16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16)


class _RoundTimer:
    """Keeps a run's time, and says when to stop for a validation score and a checkpoint."""

    def __init__(self, schedule: Schedule, state: TrainingState, validating: bool) -> None:
        self.state = state
        self.validating = validating
        self.by_clock = math.isinf(schedule.steps)
        self.run_began = time.monotonic() - state.seconds
        self.round_began_done = schedule.share_done(state)
        self.round_began_s = state.seconds
        self.ending_s = 0.0  # What the last round's score and checkpoint took.

    def elapsed_s(self) -> float:
        """The run's time so far, including that before it was resumed."""
        return time.monotonic() - self.run_began

    def start_round(self, done: float) -> None:
        self.round_began_done = done
        self.round_began_s = self.elapsed_s()
        self.ending_s = self.round_began_s - self.state.seconds

    def round_is_over(self, done: float) -> bool:
        round_s = self.state.seconds - self.round_began_s
        had_its_share = done - self.round_began_done >= 1 / ROUNDS
        overdue = round_s > max(LONGEST_ROUND_S, self.ending_s / VALIDATION_SHARE)
        if self.by_clock:
            affordable = self.ending_s <= VALIDATION_SHARE * round_s
            return (had_its_share and affordable) or overdue
        # With a number of steps, the clock has no say in which weights are scored, so a seed gives one model.
        return had_its_share or (overdue and not self.validating)


class _Stepper:
    """Takes one step of AdamW at a time, while threads draw the next batch."""

    def __init__(
        self,
        network: nn.Module,
        draw: DrawExample,
        class_weights: Sequence[float],
        schedule: Schedule,
        device: str | None,
        state: TrainingState,
    ) -> None:
        self.network = network
        self.draw = draw
        self.schedule = schedule
        self.state = state
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.class_weights = torch.tensor(class_weights, dtype=torch.float32, device=self.device)
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        decoder = [weight for name, weight in network.named_parameters() if "encoder" not in name]
        encoder = [weight for name, weight in network.named_parameters() if "encoder" in name]
        groups = [{"params": decoder}, {"params": encoder}]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
        state.restore(network, self.optimizer)
        # Small gradients underflow in float16 unless the loss is scaled up. In bfloat16 they do not.
        self.scaler = torch.GradScaler("cuda", enabled=mixed_precision(self.device).fast_dtype == torch.float16)

        self.threads = ThreadPoolExecutor(torch.get_num_threads())
        self.next_batch = self._prefetch(state.step)

    def step(self) -> float:
        """Learn from one batch, and return its loss."""
        inputs, targets, weights = self._take_batch()
        self._set_learning_rates()
        self._set_training_mode()
        torch.manual_seed(self.schedule.seed + self.state.step)  # Dropout is then the same after a restart.
        with mixed_precision(self.device):
            logits = self.network(inputs.contiguous(memory_format=torch.channels_last))
        loss = compute_loss(logits.float().contiguous(), targets, weights, self.class_weights)
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.item()

    def _prefetch(self, step: int) -> Iterator[Example]:
        """Start to draw a batch. Each example has its own seed, so neither threads nor a restart change it."""
        rngs = [np.random.default_rng([self.schedule.seed, step, n]) for n in range(self.schedule.batch_size)]
        return self.threads.map(self.draw, rngs)

    def _take_batch(self) -> list[Tensor]:
        """This step's inputs, targets and weights, on the device."""
        examples = list(self.next_batch)
        self.next_batch = self._prefetch(self.state.step + 1)
        parts = zip(*examples, strict=True)
        return [torch.from_numpy(np.stack(part)).to(self.device, torch.float32) for part in parts]

    def _set_learning_rates(self) -> None:
        decoder, encoder = self.optimizer.param_groups
        decoder["lr"] = self.schedule.current_rate(self.state)
        encoder["lr"] = decoder["lr"] * self.schedule.encoder_rate_factor

    def _set_training_mode(self) -> None:
        self.network.train()
        if self.schedule.freeze_batch_norm:
            for layer in self.network.modules():
                if isinstance(layer, nn.BatchNorm2d):
                    layer.eval()
