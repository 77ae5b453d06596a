"""How far a training run has come, in a file from which it can resume.

A checkpoint is one safetensors file, so loading it runs no code. A prefix to each tensor's name tells whether it
belongs to the network, to the optimizer, or to the best weights so far. The counters are JSON in its metadata.
"""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.optim import Optimizer

from ..errors import InputError

type Tensors = dict[str, Tensor]

METADATA_KEY = "state"
METADATA_FIELDS = ("run", "step", "seconds", "best_step", "best_score")
BEST, NETWORK, MOMENTS = "best", "network", "moments"  # Prefixes.


@dataclass
class TrainingState:
    run: str = ""  # A fingerprint of the inputs and options, which tells one run from another.
    step: int = 0
    seconds: float = 0.0  # Of training so far.
    best_step: int = 0
    best_score: float = -math.inf
    best_weights: Tensors = field(default_factory=dict)  # The weights that got that score.
    unrestored: Tensors = field(default_factory=dict)  # The file's tensors, until `restore` has used them.

    @classmethod
    def load(cls, path: Path, run: str = "") -> TrainingState:
        """A fresh state if there is no file, or if it is another run's."""
        if not path.exists():
            return cls(run)
        try:
            with safe_open(path, "pt") as file:
                state = cls(**json.loads(file.metadata()[METADATA_KEY]))
            # Not mapped into memory, or Windows could not replace the file.
            state.unrestored = safetensors.torch.load(path.read_bytes())
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The checkpoint {path} is damaged ({error}); delete it to start afresh.") from error
        if state.run != run:
            return cls(run)
        state.best_weights = _unpack(state.unrestored, BEST)
        return state

    def keep_if_best(self, score: float, network: nn.Module) -> None:
        """Keep a copy of these weights if their score is the best so far."""
        if score > self.best_score:
            self.best_weights = {name: value.to("cpu", copy=True) for name, value in network.state_dict().items()}
            self.best_score = score
            self.best_step = self.step

    def save(self, path: Path, network: nn.Module, optimizer: Optimizer) -> None:
        """The file is replaced in one step, so a crash leaves the old one or the new one."""
        tensors = _pack(self.best_weights, BEST) | _pack(network.state_dict(), NETWORK)
        for number, moments in optimizer.state_dict()["state"].items():
            tensors |= _pack(moments, f"{MOMENTS}.{number}")
        counters = {name: getattr(self, name) for name in METADATA_FIELDS}
        unfinished = path.with_name(path.name + ".part")
        safetensors.torch.save_file(tensors, unfinished, {METADATA_KEY: json.dumps(counters)})
        unfinished.replace(path)

    def restore(self, network: nn.Module, optimizer: Optimizer) -> None:
        """Put the network and the optimizer back as they were saved. A fresh state leaves them as they are."""
        if not self.unrestored:
            return
        network.load_state_dict(_unpack(self.unrestored, NETWORK))
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        for number, weight in enumerate(weights):
            for name, value in _unpack(self.unrestored, f"{MOMENTS}.{number}").items():
                optimizer.state[weight][name] = _lay_out_like(value, weight)
        self.unrestored = {}


def _pack(tensors: Tensors, prefix: str) -> Tensors:
    return {f"{prefix}.{name}": value.cpu().contiguous() for name, value in tensors.items()}


def _unpack(tensors: Tensors, prefix: str) -> Tensors:
    start = f"{prefix}."
    return {name.removeprefix(start): value for name, value in tensors.items() if name.startswith(start)}


def _lay_out_like(value: Tensor, weight: Tensor) -> Tensor:
    """The fused optimizer needs each moment laid out in memory as its weight is, and on the same device."""
    is_step_count = value.ndim == 0
    return value.to(weight.device) if is_step_count else weight.detach().clone().copy_(value)
