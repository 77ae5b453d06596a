"""Drawing augmented training tiles from labelled ground."""

import cv2
import numpy as np
from numpy.random import Generator

from ...core.models.card import Card
from ..augment import other_colours, other_lens, other_light, spoiled, view
from ..crowns import crown_targets
from ..fit import Example
from ..synthetic.paint import log_uniform
from .patch import Piece

SPOTS = 2000  # Kept for each class of each piece.
ZOOM = 1.25


class Sampler:
    """Tiles lie around each class equally often, so that a rare one is in most batches."""

    def __init__(self, pieces: list[Piece], card: Card) -> None:
        self.pieces, self.card = pieces, card
        counts = np.array([piece.counts(len(card.classes)) for piece in pieces]).T
        self.present = np.flatnonzero(counts.any(1))
        self.chances = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        self.spots = [[_spots(piece, number) for piece in pieces] for number in range(len(card.classes))]
        self.cores = [None if p.crowns is None else crown_targets(p.crowns)[..., 1].astype("f2") for p in pieces]

    def __call__(self, rng: Generator) -> Example:
        card, number = self.card, rng.choice(self.present)
        which, zoom = rng.choice(len(self.pieces), p=self.chances[number]), log_uniform(rng, 1 / ZOOM, ZOOM)
        piece, core = self.pieces[which], self.cores[which]
        centre = rng.choice(self.spots[number][which]) + rng.uniform(-0.25, 0.25, 2) * card.tile / zoom
        left, top = np.maximum(centre - card.tile * ZOOM * 0.8, 0).astype(int)
        near = np.s_[top : top + int(card.tile * ZOOM * 1.6), left : left + int(card.tile * ZOOM * 1.6)]

        classes = piece.classes[near][..., None] == np.arange(1, len(card.classes))
        extras = [] if core is None else [core[near]]
        planes = np.dstack([piece.image[near], piece.valid[near], piece.certainty[near], classes, *extras])
        tile = view(rng, planes.astype(np.float32), card.tile, zoom, centre - (left, top), cv2.BORDER_CONSTANT)
        image, (valid, certainty, *targets) = (
            tile[..., : len(card.bands)],
            np.moveaxis(tile, 2, 0)[len(card.bands) :],
        )

        if card.bands == ("red", "green", "blue") and rng.random() < 0.3:
            image = other_colours(rng, image)
        image = spoiled(rng, other_lens(rng, other_light(rng, image), softest=1.0))
        inputs = card.inputs_of(image, valid > 0.99)
        # Left untaught, empty ground may be taken for dark plants, which then seep over a mosaic's edge.
        targets, weights = [plane * (valid > 0.5) for plane in targets], np.where(valid > 0.5, certainty, 0.1)
        background = 1 - np.sum(targets[: len(card.classes) - 1], 0)
        return Example(inputs, np.stack([background, *targets]), weights)


def _spots(piece: Piece, number: int) -> np.ndarray:
    """Columns and rows of some of a class's pixels."""
    found = np.flatnonzero(piece.known & (piece.classes == number))
    return np.column_stack(np.divmod(found[:: len(found) // SPOTS + 1], piece.valid.shape[1])[::-1])
