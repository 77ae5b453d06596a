"""Everything that is settled before training starts."""

import hashlib
import logging
from dataclasses import dataclass, replace

import numpy as np

from ...core.io.legend import TREES, UNNAMED, WEEDS
from ...core.models.card import ANY_RESOLUTION, Card
from ...errors import InputError, Mention
from ...jobs import TrainJob
from ..labels.shapes import ShapeLabels
from .design import design
from .holdout import check_enough, set_apart
from .patch import Piece
from .reader import read_pieces
from .sites import open_sites

log = logging.getLogger(__name__)
WEED_WEIGHTS = (0.4, 1.0, 1.4)  # Xu et al. 2022.


@dataclass(frozen=True)
class Lesson:
    card: Card
    training: list[Piece]
    validation: list[Piece]
    labelled: tuple[int, ...]  # The classes that the labels tell apart; a base model supplies any others.
    class_weights: tuple[float, ...]

    @classmethod
    def of(cls, job: TrainJob, base: Card | None) -> Lesson:
        sites, sized = open_sites(job)
        values = set().union(*(site.labels.values for site in sites)) - {"background", "unlabelled"}
        if base and base.classes == TREES and len(values) == 1 and not job.class_names:
            sites = [
                replace(s, labels=s.labels.as_trees()) if isinstance(s.labels, ShapeLabels) else s for s in sites
            ]
        card = design(job, sites, sized, base)
        count = len(card.classes)
        one_class = base and base.classes == card.classes and values == {UNNAMED}
        labelled = (0, count - 1) if one_class else tuple(range(count))
        pieces = read_pieces(sites, card, job.seed)
        check_enough(pieces, card.classes, labelled)
        lesson = cls(card, *set_apart(pieces, count), labelled, _class_weights(job, card, pieces))
        log.info(
            "Training %s on %s for %s, with %s to learn from and %s apart for validation.",
            *(card.architecture, ", ".join(card.channels), ", ".join(card.classes)),
            *(lesson.extent(lesson.training), lesson.extent(lesson.validation)),
        )
        return lesson

    def extent(self, pieces: list[Piece]) -> str:
        if self.card.resolution_cm == ANY_RESOLUTION:
            return f"{sum(np.count_nonzero(piece.known) for piece in pieces):,} pixels"
        area = sum(np.count_nonzero(piece.known) * piece.pixel_area for piece in pieces)
        return f"{area:,.{0 if area > 100 else 1}f} m²"

    def digest(self, *more: object) -> str:
        """The same for the same imagery, labels and options, whatever their files are called."""
        digest = hashlib.sha256(repr((self.card, self.class_weights, more)).encode())
        for piece in self.training + self.validation:
            for values in (piece.image, piece.classes, piece.certainty):
                digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()


def _class_weights(job: TrainJob, card: Card, pieces: list[Piece]) -> tuple[float, ...]:
    if job.class_weights:
        try:
            weights = tuple(map(float, job.class_weights.split(",")))
        except ValueError:
            weights = ()
        if len(weights) != len(card.classes) or not all(0 < weight < 1e6 for weight in weights):
            raise InputError(
                t"{Mention('class_weights')} needs a positive number for each of {', '.join(card.classes)}."
            )
        return weights
    if card.classes == WEEDS:
        return WEED_WEIGHTS
    # Rarer classes count more, over about the same range as the paper's.
    counts = np.sum([piece.counts(len(card.classes)) for piece in pieces], 0) + 1
    return tuple(np.clip((counts.mean() / counts) ** 0.3, 0.4, 1.6).round(2).tolist())
