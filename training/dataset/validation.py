"""Scoring a network on the ground that is kept apart, tile by tile as it would be mapped."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import cv2
import numpy as np
import shapely
import torch
from rasterio.features import shapes
from torch import nn

from ...core.inference.tiling import Tiling
from ...core.io.raster.window import Window
from ...core.models.card import Card
from ...core.models.networks import activated
from ...core.trees.split import FAINTEST_CORE, split_canopy
from ...jobs import TreesJob
from ..evaluation.detection import Detection, detection_totals
from ..evaluation.metrics import Confusion
from ..fit import mixed_precision
from .patch import Piece

MAX_PIXELS = 1_500_000  # Validation is repeated often.


class Validation:
    def __init__(self, pieces: list[Piece], card: Card, labelled: Sequence[int]) -> None:
        """Classes that are not `labelled` count as background."""
        before = np.cumsum([0, *(np.count_nonzero(piece.known) for piece in pieces)])
        self.pieces, self.card = [p for p, n in zip(pieces, before, strict=False) if n < MAX_PIXELS], card
        self.scored_as = np.array([n * (n in labelled) for n in range(len(card.classes))], np.uint8)

    def __call__(self, network: nn.Module) -> float:
        return self.scores(network)["score"]

    def scores(self, network: nn.Module) -> dict[str, float]:
        """The score is the mean IoU; for trees, the mean of that and the F1 of paired trees."""
        tables, counts = [], np.zeros(3, int)
        for piece in self.pieces:
            maps, known = predicted(network, self.card, piece), piece.known
            found = maps[: len(self.card.classes)].argmax(0)
            truth, seen = (self.scored_as[classes[known]] for classes in (piece.classes, found))
            tables.append(Confusion.of(truth, seen, len(self.card.classes)))
            if piece.crowns is not None:
                crowns = split_canopy(found == 1, core := (maps[-1] * 255).astype(np.uint8))
                crowns *= np.isin(crowns, crowns[core >= FAINTEST_CORE])
                mapped, labelled = (_outlines(numbers, piece) for numbers in (crowns, piece.crowns))
                counts += Detection.of(mapped, labelled, np.zeros(len(labelled), bool)).counts
        pixels = reduce(add, tables).totals()
        if not self.card.extras:
            return {"score": pixels["miou"], "miou": pixels["miou"], "f1": pixels["f1"]}
        f1 = detection_totals(counts)["f1"]
        return {"score": (pixels["miou"] + f1) / 2, "miou": pixels["miou"], "f1": f1}


@torch.no_grad()
def predicted(network: nn.Module, card: Card, piece: Piece) -> np.ndarray:
    """The network's maps over the piece, or at least over its labelled part."""
    tiling, device = Tiling(card.tile, card.overlap), next(network.parameters()).device
    inputs = card.inputs_of(piece.image, piece.valid)
    x, y, width, height = cv2.boundingRect(piece.known.view(np.uint8))
    # As few tiles as cover it, with the spare room all around.
    across, down = (max(1, math.ceil(side / tiling.step)) * tiling.step for side in (width, height))
    left, top = (
        max(0, at - (room + card.overlap - side) // 2)
        for at, room, side in ((x, across, width), (y, down, height))
    )
    inputs = np.pad(inputs, ((0, 0), (0, card.tile * 2), (0, card.tile * 2)))
    maps = np.zeros((card.outputs, *inputs.shape[1:]), np.float32)
    for tile in tiling.tiles(Window(0, 0, across, down)):
        at = np.s_[:, top + tile.top : top + tile.bottom, left + tile.left : left + tile.right]
        with mixed_precision(device):
            logits = network(torch.from_numpy(inputs[at])[None].to(device, memory_format=torch.channels_last))
        maps[at] += activated(logits.float(), len(card.classes))[0].cpu().numpy() * tiling.weights(tile)
    return maps[:, : piece.valid.shape[0], : piece.valid.shape[1]].clip(0, 1)


def completed(piece: Piece, network: nn.Module, card: Card, labelled: Sequence[int]) -> Piece:
    """The piece with its background model-labelled as the classes that the labels leave out."""
    scores = predicted(network.eval(), card, piece)[: len(card.classes)]
    scores[[number for number in labelled if number]] = -1
    return replace(piece, classes=np.where(piece.classes == 0, scores.argmax(0).astype(np.uint8), piece.classes))


def _outlines(crowns: np.ndarray, piece: Piece) -> np.ndarray:
    """The labelled part of each crown that lies mostly on labelled ground."""
    whole, within = (
        np.bincount(pixels.ravel(), minlength=crowns.max() + 1) for pixels in (crowns, crowns[piece.known])
    )
    kept = (
        ((within >= whole / 2) & (whole * piece.pixel_area >= TreesJob.min_area))[crowns]
        & piece.known
        & (crowns > 0)
    )
    parts: dict[float, list[shapely.Geometry]] = {}
    for outline, number in shapes(crowns.astype(np.int32), kept):
        parts.setdefault(number, []).append(shapely.geometry.shape(outline))
    return np.array([shapely.MultiPolygon(group) for group in parts.values()], object)
