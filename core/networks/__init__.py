"""The segmentation networks, by the names that model cards use."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..model.card import Card
from .deeplab import CbamDeepLab
from .layers import standardized
from .pan import Pan

ARCHITECTURES: dict[str, Callable[[int, int, bool], nn.Module]] = {
    "cbam-deeplabv3plus-lite": CbamDeepLab,
    "pan-densenet121-fine": Pan,
}


class Logits(nn.Module):
    """A card's network as it is trained: scaled channels in, logits out."""

    def __init__(self, card: Card, pretrained: bool = False) -> None:
        super().__init__()
        self.body = ARCHITECTURES[card.architecture](len(card.channels), card.outputs, pretrained)

    def forward(self, channels: Tensor) -> Tensor:
        return self.body(standardized(channels))


class Probabilities(Logits):
    """The same weights as they are run: class probabilities, then the card's extra maps, from 0 to 1."""

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        self.classes = len(card.classes)

    def forward(self, channels: Tensor) -> Tensor:
        logits = super().forward(channels)
        if logits.shape[1] == self.classes:
            return logits.softmax(1)
        return torch.cat([logits[:, : self.classes].softmax(1), logits[:, self.classes :].sigmoid()], 1)
