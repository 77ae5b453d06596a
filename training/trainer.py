"""One run of the train job, from the first weights to a model file with an honest card."""

import hashlib
import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from ..core.inference.workers import Progress, report_stage
from ..core.models.card import Credit
from ..core.models.file import Model
from ..core.models.networks import ARCHITECTURES, Logits
from ..core.models.runtimes.on_torch import torch_device
from ..core.models.writer import traced, write_model
from ..errors import InputError, Mention
from ..jobs import TrainJob
from .checkpoint import State
from .dataset.dataset import Lesson
from .dataset.sampling import Sampler
from .dataset.validation import Validation, completed
from .fit import Example, Schedule, fit
from .frozen import Remembering, crops, encoded

log = logging.getLogger(__name__)
RATE, HEAD_RATE, ADAPTING_RATE = 2.5e-3, 1e-3, 1.5e-4  # A whole network soon forgets the rest of the field.
WRITING_S = 3
ENCODING_SHARE = 0.5  # Of the time, with a frozen encoder.
FEWEST_ENCODED, MOST_ENCODED = 4, 500


class Course:
    def __init__(self, job: TrainJob, lesson: Lesson, base: Model | None, output: Path) -> None:
        self.job, self.lesson, self.base, self.device = job, lesson, base, torch_device(job.device)
        self.checkpoint, card = output.with_suffix(".checkpoint"), lesson.card
        options = hashlib.sha256(base.graph).digest() if base else job.from_scratch, job.seed, job.batch
        self.state = State.load(self.checkpoint, lesson.digest(*options))
        if self.state.step:
            log.info("Going on from step %d.", self.state.step)
        elif output.exists() and not job.overwrite:
            raise InputError(
                t"{output} is from other labels or options; choose another name, or use {Mention('overwrite')}."
            )

        torch.manual_seed(job.seed)
        self.network = self._first_network().to(self.device)
        self.frozen = self.network.learner is not self.network
        self.judged = Remembering(self.network) if self.frozen else self.network
        self.adapting = bool(base and (base.card.classes, base.card.extras) == (card.classes, card.extras))
        self.validation = Validation(lesson.validation, card, lesson.labelled)
        # Traced now, so that saving is quick after a cancel.
        self.graph = base.graph if base and self.adapting and base.card.tile == card.tile else traced(card)
        self.base_score: float | None = None

    def run(self, began: float, progress: Progress) -> bool:
        """Train, and say whether it was cancelled."""
        job, lesson, pieces = self.job, self.lesson, self.lesson.training
        if self.adapting:
            self.base_score = self.validation(self.judged.eval())
            self.state.offer(self.base_score, self.network.learner)
            log.info("The base model's validation score is %.3f.", self.base_score)
        if len(lesson.labelled) < len(lesson.card.classes):
            pieces = [completed(piece, self.network, lesson.card, lesson.labelled) for piece in pieces]
        draw: Callable[[Generator], Example] = Sampler(pieces, lesson.card)
        budget, batch, start = 60 * job.minutes, job.batch, 0.0
        if self.frozen:
            start, batch = ENCODING_SHARE, 2 * job.batch
            draw = partial(crops, self._pool(draw, began + budget * start, report_stage(progress, 0, start)))
        seconds = math.inf if job.steps else max(budget - (time.monotonic() - began) - WRITING_S, budget / 2)
        steady = self.adapting and not self.frozen
        rate = ADAPTING_RATE if steady else HEAD_RATE if self.adapting else RATE
        schedule = Schedule(batch, rate, job.steps or math.inf, seconds, seed=job.seed, steady=steady)
        log.info("Training on %s.", self.device)
        try:
            fit(
                *(self.network.learner, draw, lesson.class_weights, schedule, self.checkpoint),
                state=self.state,
                validate=lambda _: self.validation(self.judged.eval()),
                progress=report_stage(progress, start, 1),
                device=self.device,
            )
        except KeyboardInterrupt:
            if not (self.state.step and self.state.best):
                raise
            return True
        except torch.OutOfMemoryError as error:
            raise InputError(
                t"The GPU ran out of memory; lower {Mention('batch')}, or use {Mention('device')} cpu."
            ) from error
        return False

    def write(self, path: Path, cancelled: bool) -> dict[str, float]:
        """Save the best weights, and return their scores."""
        job, lesson, state = self.job, self.lesson, self.state
        if not state.best:
            raise InputError(
                t"Training gave no usable weights; check the bands' values, or try another {Mention('seed')}."
            )
        self.network.to(self.device).learner.load_state_dict(state.best)
        scores = {name: round(value, 4) for name, value in self.validation.scores(self.judged.eval()).items()}
        labels = Path(job.labels).name
        if not state.best_step:
            log.warning(
                "Training did not beat the base model, so its weights are kept. Label more, or train longer."
            )
        description = (
            f"Trained on {lesson.extent(lesson.training)} of {labels}"
            f"{f', from {self.base.card.name}' if self.base else ''}, with seed {job.seed}. These are the weights "
            f"of step {state.best_step} of {state.step}{', when it was cancelled' if cancelled else ''}."
        )
        where = f"{lesson.extent(self.validation.pieces)} of {labels} kept apart, which also chose the best step"
        card = replace(lesson.card, description=description, training_data=self._sources(), scores={where: scores})
        write_model(self.network.cpu(), card, path, self.graph)
        base = {} if self.base_score is None else {"base_score": round(self.base_score, 4)}
        return {**scores, **base, "steps": state.step}

    def _pool(self, draw: Callable[[Generator], Example], until: float, progress: Progress) -> list[Example]:
        """As many encoded tiles as there is time for, or as the steps need."""
        job, began, pool = self.job, time.monotonic(), list[Example]()
        wanted = min(MOST_ENCODED, job.steps // 2 + FEWEST_ENCODED) if job.steps else MOST_ENCODED
        while len(pool) < wanted and (job.steps or len(pool) < FEWEST_ENCODED or time.monotonic() < until):
            pool.append(encoded(self.network, draw(np.random.default_rng([job.seed, len(pool)]))))
            timed = 0 if job.steps else (time.monotonic() - began) / max(until - began, 1)
            progress(min(1, max(len(pool) / wanted, timed)))
        return pool

    def _first_network(self) -> Logits:
        card = self.lesson.card
        if self.base:
            network, weights = Logits(card), self.base.weights()
            # With other classes, the last layers start afresh.
            fitting = (
                name
                for name, own in network.state_dict().items()
                if name in weights and weights[name].shape == own.shape
            )
            network.load_state_dict({name: torch.tensor(weights[name]) for name in fitting}, strict=False)
            return network
        try:
            return Logits(card, pretrained=not self.job.from_scratch)
        except OSError as error:
            raise InputError(
                t"Cannot download the ImageNet encoder of {card.architecture} from huggingface.co; "
                t"connect once, start from a model with {Mention('base')}, or use {Mention('from_scratch')}."
            ) from error

    def _sources(self) -> tuple[Credit, ...]:
        names = ", ".join(Path(path).name for path in self.job.files("rasters", "labels"))
        own = Credit(names, "supplied by whoever trained this model", "not stated")
        encoder = ARCHITECTURES[self.lesson.card.architecture].encoder
        if self.base:
            return *self.base.card.training_data, own
        if encoder and not self.job.from_scratch:
            return encoder.source, own
        return (own,)
