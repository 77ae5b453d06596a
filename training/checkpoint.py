"""How far a training run has come, in a file that it can go on from."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from ..errors import InputError

Tensors = dict[str, Tensor]
NUMBERS = ("run", "step", "seconds", "best_step", "best_score")


@dataclass
class State:
    run: str = ""  # Tells one run's inputs and options from another's.
    step: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_score: float = -math.inf
    best: Tensors = field(default_factory=dict)
    saved: Tensors = field(default_factory=dict)  # The network and optimizer, until they are restored.

    @classmethod
    def load(cls, path: Path, run: str = "") -> State:
        """A fresh state if there is no file, or if it is another run's."""
        if not path.exists():
            return cls(run)
        try:
            with safe_open(path, "pt") as file:
                state = cls(**json.loads(file.metadata()["state"]))
            # Not mapped into memory, or Windows could not replace the file.
            state.saved = load(path.read_bytes())
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The checkpoint {path} is damaged ({error}); delete it to start afresh.") from error
        state.best = _part(state.saved, "best.")
        return state if state.run == run else cls(run)

    def offer(self, score: float, network: nn.Module) -> None:
        """Keep these weights if they are the best so far."""
        if score > self.best_score:
            weights = {name: value.to("cpu", copy=True) for name, value in network.state_dict().items()}
            self.best, self.best_score, self.best_step = weights, score, self.step

    def save(self, path: Path, network: nn.Module, optimizer: Optimizer) -> None:
        parts = {"best.": self.best, "network.": network.state_dict()}
        parts |= {f"moments.{number}.": moments for number, moments in optimizer.state_dict()["state"].items()}
        tensors = {
            at + name: value.cpu().contiguous() for at, part in parts.items() for name, value in part.items()
        }
        partial = path.with_name(path.name + ".part")
        save_file(tensors, partial, {"state": json.dumps({name: getattr(self, name) for name in NUMBERS})})
        partial.replace(path)

    def restore(self, network: nn.Module, optimizer: Optimizer) -> None:
        if not self.saved:
            return
        network.load_state_dict(_part(self.saved, "network."))
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        for number, weight in enumerate(weights):
            for name, value in _part(self.saved, f"moments.{number}.").items():
                # The fused optimizer needs each moment laid out in memory as its weight is.
                like = weight.detach().clone().copy_(value) if value.ndim else value.to(weight.device)
                optimizer.state[weight][name] = like
        self.saved = {}


def _part(tensors: Tensors, prefix: str) -> Tensors:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
