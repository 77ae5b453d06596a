"""The segmentation networks, by the names that model cards use."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn

from ..card import CORE, Card, Credit
from ..channels import RGB
from ..encoders import DINOV2
from .attention import Cbam, SqueezeExcitation
from .colours import with_colours
from .deeplab import DeepLab, LiteDeepLab
from .dino import Dino, DinoSegmenter
from .fcn import Fcn, FineFcn, ImprovedFcn
from .layers import standardized, without_blue
from .pan import FinePan, Pan

# It warns that an encoder does not use the weights of its classifier.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


class Encoder(NamedTuple):
    name: str  # In timm, and under timm/ on the Hugging Face Hub.
    stages: tuple[int, ...] = (1, 2, 3, 4)
    stride: int = 32
    terms: str = "Apache-2.0"

    def __call__(self, inputs: int, pretrained: bool) -> nn.Module:
        dilated: dict[str, Any] = {} if self.stride == 32 else {"output_stride": self.stride}
        return timm.create_model(
            self.name, pretrained, in_chans=inputs, features_only=True, out_indices=self.stages, **dilated
        )

    @property
    def source(self) -> Credit:
        return Credit(f"timm/{self.name}, the encoder's first weights", "timm", self.terms)


class FrozenDino:
    source = Credit(f"{DINOV2.repository}, the encoder", "Meta AI", "Apache-2.0")

    def __call__(self, inputs: int, pretrained: bool) -> nn.Module:
        encoder = Dino()
        if pretrained:
            weights = DINOV2.weights()
            encoder.load_state_dict({name: torch.tensor(weights[name]) for name in encoder.state_dict()})
        return encoder


class Architecture(NamedTuple):
    build: Callable[[Any, int, int], nn.Module]  # From the encoder, and the numbers of inputs and outputs.
    encoder: Encoder | FrozenDino | None = None
    colours: bool = False  # In mapping, each tile's own colours correct the outlines of crowns.
    blue: bool = True  # Whether the network itself sees it. Blue from a strange camera misleads a small one.


def _deeplab(attention: Callable[[int], nn.Module]) -> Architecture:
    return Architecture(lambda encoder, _, outputs: DeepLab(attention, encoder, outputs), MOBILENET)


def _pan(encoder: Encoder) -> Architecture:
    return Architecture(lambda encoder, _, outputs: Pan(encoder, outputs), encoder)


MOBILENET = Encoder("mobilenetv2_100.ra_in1k", (1, 2, 4), stride=16)
DENSENET = Encoder("densenet121.ra_in1k")
VGG = Encoder("vgg16_bn.tv_in1k", (2, 3, 4), terms="BSD-3-Clause")
LITE = Architecture(lambda encoder, _, outputs: LiteDeepLab(encoder, outputs), MOBILENET)
DINO = Architecture(lambda encoder, _, outputs: DinoSegmenter(encoder, outputs), FrozenDino())
ARCHITECTURES = {
    "deeplabv3plus": _deeplab(nn.Identity),
    "se-deeplabv3plus": _deeplab(SqueezeExcitation),
    "cbam-deeplabv3plus": _deeplab(Cbam),
    "cbam-deeplabv3plus-lite": LITE,
    "cbam-deeplabv3plus-lite-colours": LITE._replace(colours=True, blue=False),
    "pan-densenet121": _pan(DENSENET),
    "pan-densenet121-fine": Architecture(FinePan, DENSENET),
    **{f"pan-resnet{depth}": _pan(Encoder(f"resnet{depth}.a1_in1k")) for depth in (18, 50, 101)},
    "fcn8s": Architecture(lambda encoder, _, outputs: Fcn(encoder, outputs), VGG),
    "improved-fcn8s": Architecture(lambda _, inputs, outputs: ImprovedFcn(inputs, outputs)),
    "improved-fcn8s-fine": Architecture(lambda _, inputs, outputs: FineFcn(inputs, outputs)),
    "dinov2-small": DINO,
    "dinov2-small-colours": DINO._replace(colours=True),
}


class Logits(nn.Module):
    """A card's network as it is trained: scaled channels in, logits out."""

    def __init__(self, card: Card, pretrained: bool = False) -> None:
        super().__init__()
        (build, encoder, colours, blue), inputs = ARCHITECTURES[card.architecture], len(card.channels)
        self.body = build(encoder and encoder(inputs, pretrained), inputs, card.outputs)
        self.colours = colours and inputs == 3 and (len(card.classes), card.extras) == (2, (CORE,))
        self.hides_blue = not blue and card.channels == RGB

    def forward(self, channels: Tensor) -> Tensor:
        seen = without_blue(channels) if self.hides_blue else channels
        return self.corrected(self.body(standardized(seen)), channels)

    def corrected(self, logits: Tensor, channels: Tensor) -> Tensor:
        """Not in training, where the network would learn to lean on the colours."""
        return with_colours(logits, standardized(channels)) if self.colours and not self.training else logits

    @property
    def learner(self) -> nn.Module:
        """The part that is trained. If that is only a head, it takes what `encoded` gives."""
        return self.body.head if isinstance(self.body, DinoSegmenter) else self

    def encoded(self, channels: Tensor) -> Tensor:
        return self.body.frozen(standardized(channels)) if isinstance(self.body, DinoSegmenter) else channels


class Probabilities(Logits):
    """The same weights as they are run: class probabilities, then the card's extra maps, from 0 to 1."""

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        self.classes = len(card.classes)

    def forward(self, channels: Tensor) -> Tensor:
        return activated(super().forward(channels), self.classes)


def activated(logits: Tensor, classes: int) -> Tensor:
    if logits.shape[1] == classes:
        return logits.softmax(1)
    return torch.cat([logits[:, :classes].softmax(1), logits[:, classes:].sigmoid()], 1)
