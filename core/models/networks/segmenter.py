"""A card's whole network: its architecture, with the steps before and after it."""

import torch
from torch import Tensor, nn

from ..card import CORE, Card
from ..channels import RGB
from .architectures import ARCHITECTURES
from .colours import correct_by_colour
from .dino import DinoSegmenter
from .greenness import correct_by_greenness
from .layers import replace_blue, standardize


class Segmenter(nn.Module):
    """A card's network as it is trained: scaled channels in, and logits of the same size out."""

    def __init__(self, card: Card, pretrained: bool = False) -> None:
        super().__init__()
        architecture = ARCHITECTURES[card.architecture]
        self.body = architecture.build(len(card.channels), card.outputs, pretrained)
        maps_crowns = len(card.classes) == 2 and card.extras == (CORE,)
        self.corrects_colours = architecture.corrects_colours and len(card.channels) == 3 and maps_crowns
        self.calibrated_channels = card.channels if card.calibrated else ()
        self.hides_blue = architecture.hides_blue and card.channels == RGB

    def forward(self, channels: Tensor) -> Tensor:
        seen = replace_blue(channels) if self.hides_blue else channels
        logits = self.body(standardize(seen))
        return self.correct_outlines(logits, channels)

    def correct_outlines(self, logits: Tensor, channels: Tensor) -> Tensor:
        """Correct the outlines by the tile's colours. Not in training, or the network would lean on that."""
        if self.training:
            return logits
        if self.calibrated_channels:
            return correct_by_greenness(logits, channels, self.calibrated_channels)
        return correct_by_colour(logits, standardize(channels)) if self.corrects_colours else logits

    @property
    def trainable(self) -> nn.Module:
        """The part that is trained: the head on a frozen encoder, or else the whole network."""
        return self.body.head if isinstance(self.body, DinoSegmenter) else self

    def encode(self, channels: Tensor) -> Tensor:
        """The input of the part that is trained: a frozen encoder's features, or else the channels."""
        return self.body.frozen(standardize(channels)) if isinstance(self.body, DinoSegmenter) else channels


class Predictor(Segmenter):
    """The same weights as they are run: class probabilities, then the card's extra maps, from 0 to 1."""

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        self.class_count = len(card.classes)

    def forward(self, channels: Tensor) -> Tensor:
        return activate(super().forward(channels), self.class_count)


def activate(logits: Tensor, class_count: int) -> Tensor:
    """A softmax over the classes, which come first, and a sigmoid on each extra map."""
    if logits.shape[1] == class_count:
        return logits.softmax(dim=1)
    classes = logits[:, :class_count].softmax(dim=1)
    extras = logits[:, class_count:].sigmoid()
    return torch.cat([classes, extras], dim=1)
