"""The fitting loop. It takes arrays and knows nothing of maps."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

log = logging.getLogger(__name__)
CHECKPOINT_STEPS = 100


class Example(NamedTuple):
    inputs: np.ndarray  # Channels first.
    targets: np.ndarray  # Each class's probability, then the extra maps.
    weights: np.ndarray  # Per pixel; 0 where the truth is unknown.


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    encoder_share: float = 0.3  # A pretrained encoder learns more slowly, and so keeps what it knows.
    seed: int = 0

    def pace(self, step: int) -> float:
        """A short warm-up, then a cosine decay to zero."""
        return min(1, (step + 1) / (0.03 * self.steps)) * (1 + math.cos(math.pi * step / self.steps)) / 2


def mixed_precision(device: torch.device) -> torch.autocast:
    # Emulated bfloat16 is far slower than float32.
    native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def loss(logits: Tensor, targets: Tensor, weights: Tensor, classes: int) -> Tensor:
    """Weighted cross-entropy of the classes, plus that of each extra map."""
    per_pixel = -(logits[:, :classes].log_softmax(1) * targets[:, :classes]).sum(1)
    extras = binary_cross_entropy_with_logits(logits[:, classes:], targets[:, classes:], reduction="none")
    return ((per_pixel + 2 * extras.sum(1)) * weights).sum() / weights.sum().clamp(min=1)


def fit(
    network: nn.Module,
    draw: Callable[[np.random.Generator], Example],
    classes: int,
    schedule: Schedule,
    checkpoint: Path,
) -> None:
    """Train `network`, which gives logits, in place, going on from `checkpoint` if that exists."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    done = 0
    if checkpoint.exists():
        state = load_file(checkpoint)
        done = int(state.pop("step"))
        network.load_state_dict(state)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    groups = [
        {"params": [p for name, p in network.named_parameters() if ("encoder" in name) == pretrained]}
        for pretrained in (False, True)
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.02, fused=True)

    losses = []
    for step in range(done, schedule.steps):
        rng = np.random.default_rng([schedule.seed, step])
        examples = [draw(rng) for _ in range(schedule.batch)]
        inputs, targets, weights = (
            torch.from_numpy(np.stack(part)).to(device, torch.float32) for part in zip(*examples, strict=True)
        )
        for group, share in zip(optimizer.param_groups, (1, schedule.encoder_share), strict=True):
            group["lr"] = schedule.rate * schedule.pace(step) * share
        with mixed_precision(device):
            logits = network(inputs.contiguous(memory_format=torch.channels_last))
        error = loss(logits.float().contiguous(), targets, weights, classes)
        optimizer.zero_grad()
        error.backward()
        optimizer.step()
        losses.append(error.item())
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == schedule.steps:
            log.info("step %d of %d: loss %.4f", step + 1, schedule.steps, np.mean(losses))
            losses.clear()
            state = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
            save_file({**state, "step": torch.tensor(step + 1)}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
