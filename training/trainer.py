"""One training run, from the first weights to a model file whose card says how it was made.

There are three ways to train. A new network learns all its weights at the full rate. Fine-tuning starts from a
base model with the same outputs, and moves its weights only a little. And where the encoder is frozen, tiles are
encoded once, and only the head learns from their features.
"""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from ..core.inference.workers import Progress, report_stage
from ..core.models.card import Card, Credit
from ..core.models.file import Model
from ..core.models.networks.architectures import ARCHITECTURES
from ..core.models.networks.segmenter import Segmenter
from ..core.models.runtimes.on_torch import choose_torch_device
from ..core.models.writer import trace_graph, write_model
from ..errors import InputError, Mention
from .checkpoint import TrainingState
from .dataset.dataset import Dataset
from .dataset.prediction import add_pseudo_labels
from .dataset.sampling import TileSampler
from .dataset.validation import Validator
from .fit import Example, Schedule, fit
from .frozen import FeatureCachingNetwork, draw_encoded_crop, encode_example

type Draw = Callable[[Generator], Example]

log = logging.getLogger(__name__)
# Peak learning rates.
NEW_NETWORK_RATE = 2.5e-3
HEAD_TUNING_RATE = 1e-3
FINE_TUNING_RATE = 1.5e-4  # Any faster, a whole network fits the labels and forgets the rest of the field.
WRITING_S = 3  # Of the time budget, these are kept for saving the model.

# With a frozen encoder.
ENCODING_SHARE = 0.5  # Of the time budget.
MIN_ENCODED_TILES = 4
MAX_ENCODED_TILES = 500
STEPS_PER_ENCODED_TILE = 2  # Where the steps are given.
HEAD_BATCH_FACTOR = 2  # The head sees only a crop of each tile, and gets this many times as many.


@dataclass(frozen=True, kw_only=True)
class TrainerOptions:
    minutes: float  # For the whole job.
    steps: int | None  # If given, it replaces the time.
    batch: int
    seed: int
    from_scratch: bool
    device: str
    overwrite: bool  # Whether a model from another run may be replaced.
    min_tree_m2: float  # Validation ignores smaller trees.


class Trainer:
    def __init__(
        self, dataset: Dataset, base: Model | None, options: TrainerOptions, output: Path, checkpoint: Path
    ) -> None:
        """It resumes from `checkpoint` if that is from the same data and options."""
        self.dataset = dataset
        self.base = base
        self.options = options
        self.checkpoint = checkpoint
        self.device = choose_torch_device(options.device)
        self.state = self._load_state(output)

        card = dataset.card
        torch.manual_seed(options.seed)
        self.network = _load_base(card, base) if base else _create_network(card, options.from_scratch)
        self.network.to(self.device)
        self.has_frozen_encoder = self.network.trainable is not self.network
        self.is_fine_tuning = bool(base and (base.card.classes, base.card.extras) == (card.classes, card.extras))

        self.validator = Validator(dataset.validation, card, dataset.labelled_classes, options.min_tree_m2)
        self.validated_network = FeatureCachingNetwork(self.network) if self.has_frozen_encoder else self.network
        self.base_score: float | None = None
        self.was_cancelled = False
        # The ONNX graph is traced now, so that saving is quick after a cancel.
        self.graph = (
            base.graph if base and self.is_fine_tuning and base.card.tile == card.tile else trace_graph(card)
        )

    def train(self, began: float, progress: Progress) -> None:
        """`began` is when the job did, by `time.monotonic`. A cancel is passed on only if nothing can be saved."""
        if self.is_fine_tuning:
            self._score_base()
        draw = self._make_sampler()
        if self.has_frozen_encoder:
            deadline = began + 60 * self.options.minutes * ENCODING_SHARE
            draw = partial(
                draw_encoded_crop, self._encode_tiles(draw, deadline, report_stage(progress, 0, ENCODING_SHARE))
            )
            progress = report_stage(progress, ENCODING_SHARE, 1)
        schedule = self._plan_schedule(began)

        log.info("Training on %s.", self.device)
        try:
            fit(
                self.network.trainable,
                draw,
                self.dataset.class_weights,
                schedule,
                self.checkpoint,
                state=self.state,
                validate=lambda _: self._validate()["score"],
                progress=progress,
                device=self.device,
            )
        except KeyboardInterrupt:
            if not (self.state.step and self.state.best_weights):
                raise
            self.was_cancelled = True
        except torch.OutOfMemoryError as error:
            raise InputError(
                t"The GPU ran out of memory; lower {Mention('batch')}, or use {Mention('device')} cpu."
            ) from error

    def save_best(self, path: Path, mosaic_names: Sequence[str], labels_name: str) -> dict[str, float]:
        """Write the best weights as a model file, and return the job's totals. The names are for its card."""
        if not self.state.best_weights:
            raise InputError(
                t"Training gave no usable weights; check the bands' values, or try another {Mention('seed')}."
            )
        self.network.to(self.device)
        self.network.trainable.load_state_dict(self.state.best_weights)
        scores = {name: round(value, 4) for name, value in self._validate().items()}
        if not self.state.best_step:
            log.warning(
                "Training did not beat the base model, so its weights are kept. Label more, or train longer."
            )

        validated_area = self.dataset.describe_area(self.validator.patches)
        card = replace(
            self.dataset.card,
            description=self._describe_run(labels_name),
            training_data=self._list_credits([*mosaic_names, labels_name]),
            scores={f"{validated_area} of {labels_name} kept apart, which also chose the best step": scores},
        )
        write_model(self.network.cpu(), card, path, self.graph)

        totals = dict(scores)
        if self.base_score is not None:
            totals["base_score"] = round(self.base_score, 4)
        return totals | {"steps": self.state.step}

    def _load_state(self, output: Path) -> TrainingState:
        options = self.options
        origin = hashlib.sha256(self.base.graph).digest() if self.base else options.from_scratch
        state = TrainingState.load(self.checkpoint, self.dataset.fingerprint(origin, options.seed, options.batch))
        if state.step:
            log.info("Resuming from step %d.", state.step)
        elif output.exists() and not options.overwrite:
            raise InputError(
                t"{output} is from other labels or options; choose another name, or use {Mention('overwrite')}."
            )
        return state

    def _validate(self) -> dict[str, float]:
        return self.validator.measure(self.validated_network.eval())

    def _score_base(self) -> None:
        """Its weights compete with the trained ones, so the result never scores worse than the base."""
        self.base_score = self._validate()["score"]
        self.state.keep_if_best(self.base_score, self.network.trainable)
        log.info("The base model's validation score is %.3f.", self.base_score)

    def _make_sampler(self) -> Draw:
        patches, card, labelled_classes = self.dataset.training, self.dataset.card, self.dataset.labelled_classes
        if len(labelled_classes) < len(card.classes):
            self.network.eval()
            patches = [add_pseudo_labels(patch, self.network, card, labelled_classes) for patch in patches]
        return TileSampler(patches, card)

    def _encode_tiles(self, draw: Draw, deadline: float, progress: Progress) -> list[Example]:
        """The frozen encoder's features of as many tiles as the steps need, or as there is time for."""
        steps = self.options.steps
        wanted = MAX_ENCODED_TILES
        if steps:
            wanted = min(wanted, steps // STEPS_PER_ENCODED_TILE + MIN_ENCODED_TILES)
        start = time.monotonic()
        allowed_s = math.inf if steps else max(deadline - start, 1)

        tiles: list[Example] = []
        while len(tiles) < wanted:
            if not steps and len(tiles) >= MIN_ENCODED_TILES and time.monotonic() >= deadline:
                break
            rng = np.random.default_rng([self.options.seed, len(tiles)])
            tiles.append(encode_example(self.network, draw(rng)))
            time_used = (time.monotonic() - start) / allowed_s
            progress(min(1, max(len(tiles) / wanted, time_used)))
        return tiles

    def _plan_schedule(self, began: float) -> Schedule:
        options = self.options
        budget_s = 60 * options.minutes
        remaining_s = budget_s - (time.monotonic() - began) - WRITING_S
        # However long the preparations took, training gets half of the budget.
        seconds = math.inf if options.steps else max(remaining_s, budget_s / 2)
        batch = HEAD_BATCH_FACTOR * options.batch if self.has_frozen_encoder else options.batch

        tunes_whole_network = self.is_fine_tuning and not self.has_frozen_encoder
        rate = NEW_NETWORK_RATE
        if self.is_fine_tuning:
            rate = FINE_TUNING_RATE if tunes_whole_network else HEAD_TUNING_RATE
        return Schedule(
            batch,
            rate,
            options.steps or math.inf,
            seconds,
            seed=options.seed,
            freeze_batch_norm=tunes_whole_network,
        )

    def _describe_run(self, labels_name: str) -> str:
        area = self.dataset.describe_area(self.dataset.training)
        origin = f", from {self.base.card.name}" if self.base else ""
        ending = ", when it was cancelled" if self.was_cancelled else ""
        return (
            f"Trained on {area} of {labels_name}{origin}, with seed {self.options.seed}. "
            f"These are the weights of step {self.state.best_step} of {self.state.step}{ending}."
        )

    def _list_credits(self, input_names: Sequence[str]) -> tuple[Credit, ...]:
        """All that the weights have learned from, the earliest first."""
        own = Credit(", ".join(input_names), "supplied by whoever trained this model", "not stated")
        if self.base:
            return *self.base.card.training_data, own
        encoder = ARCHITECTURES[self.dataset.card.architecture].encoder
        if encoder and not self.options.from_scratch:
            return encoder.source, own
        return (own,)


def _create_network(card: Card, from_scratch: bool) -> Segmenter:
    try:
        return Segmenter(card, pretrained=not from_scratch)
    except OSError as error:
        raise InputError(
            t"Cannot download the ImageNet encoder of {card.architecture} from huggingface.co; "
            t"connect once, start from a model with {Mention('base')}, or use {Mention('from_scratch')}."
        ) from error


def _load_base(card: Card, base: Model) -> Segmenter:
    """The card's network with those of the base's weights that fit. For other classes, the last layers do not."""
    network = Segmenter(card)
    weights = base.weights()
    fitting = {
        name: torch.tensor(weights[name])
        for name, own in network.state_dict().items()
        if name in weights and weights[name].shape == own.shape
    }
    network.load_state_dict(fitting, strict=False)
    return network
