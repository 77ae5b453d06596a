"""Running a network that is being trained over a patch, with the tiles and the blending of mapping."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import nn

from ...core.inference.stitch import pick_likeliest
from ...core.inference.tiling import Tiling
from ...core.io.raster.window import Window
from ...core.models.card import Card
from ...core.models.networks.segmenter import activate
from ..fit import mixed_precision
from .patch import Patch


@torch.no_grad()
def predict_patch(network: nn.Module, card: Card, patch: Patch) -> np.ndarray:
    """(outputs, rows, columns), from 0 to 1. Only the labelled part of the patch is sure to be predicted."""
    tiling = Tiling(card.tile, card.overlap)
    tiles, footprint = _cover_labels(tiling, patch)
    height, width = patch.valid.shape
    beyond_patch = ((0, 0), (0, max(0, footprint.bottom - height)), (0, max(0, footprint.right - width)))
    inputs = np.pad(card.make_input_from_image(patch.image, patch.valid), beyond_patch)

    outputs = np.zeros((card.outputs, *inputs.shape[1:]), np.float32)
    covered = np.s_[:, footprint.top : footprint.bottom, footprint.left : footprint.right]
    for tile in tiles:
        place = np.s_[:, tile.top : tile.bottom, tile.left : tile.right]
        outputs[covered][place] += _predict_tile(network, card, inputs[covered][place]) * tiling.weights(tile)
    return outputs[:, :height, :width].clip(0, 1)


def add_pseudo_labels(patch: Patch, network: nn.Module, card: Card, labelled_classes: Sequence[int]) -> Patch:
    """The patch with its background model-labelled as the classes that the labels leave out, such as crop."""
    probabilities = predict_patch(network, card, patch)[: len(card.classes)]
    ruled_out = [number for number in labelled_classes if number != 0]
    probabilities[ruled_out] = -1
    return replace(patch, classes=np.where(patch.classes == 0, pick_likeliest(probabilities), patch.classes))


def _cover_labels(tiling: Tiling, patch: Patch) -> tuple[list[Window], Window]:
    """As few tiles as cover the labelled pixels, counted from their own corner; and their window in the patch.

    The room that they have to spare lies on all sides, where it serves as context.
    """
    x, y, width, height = cv2.boundingRect(patch.labelled.view(np.uint8))
    block = Window(0, 0, width, height)
    covered_height, covered_width = tiling.footprint(block).shape
    left = max(0, x - (covered_width - width) // 2)
    top = max(0, y - (covered_height - height) // 2)
    return tiling.tiles(block), Window(left, top, left + covered_width, top + covered_height)


def _predict_tile(network: nn.Module, card: Card, tile: np.ndarray) -> np.ndarray:
    device = next(network.parameters()).device
    batch = torch.from_numpy(tile)[None].to(device, memory_format=torch.channels_last)
    with mixed_precision(device):
        logits = network(batch)
    return activate(logits.float(), len(card.classes))[0].cpu().numpy()
