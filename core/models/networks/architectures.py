"""The architectures, by the names that model cards use, and the pretrained encoders that they start from."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import timm
from torch import nn

from ..card import Credit
from ..encoders import DINOV2
from .attention import Cbam, SqueezeExcitation
from .deeplab import DeepLab, LiteDeepLab
from .dino import Dino, DinoSegmenter
from .ensemble import FcnWithPan
from .fcn import Fcn, FineFcn, ImprovedFcn
from .pan import FinePan, Pan

# It warns that an encoder does not use the weights of its classifier.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


class TimmEncoder(NamedTuple):
    """An ImageNet classifier from timm, of which the feature maps are used."""

    name: str  # In timm, and under timm/ on the Hugging Face Hub.
    stages: tuple[int, ...] = (1, 2, 3, 4)  # Those whose features it gives.
    output_stride: int | None = None  # If set, the last stages dilate, so that they shrink the input no further.
    terms: str = "Apache-2.0"

    def build(self, inputs: int, pretrained: bool) -> nn.Module:
        dilation: dict[str, Any] = {"output_stride": self.output_stride} if self.output_stride else {}
        return timm.create_model(
            self.name, pretrained, in_chans=inputs, features_only=True, out_indices=self.stages, **dilation
        )

    @property
    def source(self) -> Credit:
        return Credit(f"timm/{self.name}, the encoder's first weights", "timm", self.terms)


class FrozenDino:
    """DINOv2, which is never trained further. It always takes three channels."""

    source = Credit(f"{DINOV2.repository}, the encoder", "Meta AI", "Apache-2.0")

    def build(self, inputs: int, pretrained: bool) -> nn.Module:
        encoder = Dino()
        if pretrained:
            encoder.load_published_weights()
        return encoder


class Architecture(NamedTuple):
    assemble: Callable[[Any, int, int], nn.Module]  # From the encoder, and the numbers of inputs and outputs.
    encoder: TimmEncoder | FrozenDino | None = None
    corrects_colours: bool = False  # In mapping, each tile's own colours correct the outlines of crowns.
    hides_blue: bool = False  # From the network itself. Blue from a strange camera misleads a small one.

    def build(self, inputs: int, outputs: int, pretrained: bool) -> nn.Module:
        """The network, from standardized channels to logits. Only its encoder can be `pretrained`."""
        encoder = self.encoder.build(inputs, pretrained) if self.encoder else None
        return self.assemble(encoder, inputs, outputs)


MOBILENET = TimmEncoder("mobilenetv2_100.ra_in1k", stages=(1, 2, 4), output_stride=16)
PLAIN_MOBILENET = TimmEncoder(MOBILENET.name)
DENSENET = TimmEncoder("densenet121.ra_in1k")
VGG = TimmEncoder("vgg16_bn.tv_in1k", stages=(2, 3, 4), terms="BSD-3-Clause")


def _make_deeplab(attention: Callable[[int], nn.Module]) -> Architecture:
    return Architecture(lambda encoder, _, outputs: DeepLab(attention, encoder, outputs), MOBILENET)


def _make_pan(backbone: TimmEncoder) -> Architecture:
    return Architecture(lambda encoder, _, outputs: Pan(encoder, outputs), backbone)


_LITE_DEEPLAB = Architecture(lambda encoder, _, outputs: LiteDeepLab(encoder, outputs), MOBILENET)
_DINO = Architecture(lambda encoder, _, outputs: DinoSegmenter(encoder, outputs), FrozenDino())

ARCHITECTURES = {
    "deeplabv3plus": _make_deeplab(nn.Identity),
    "se-deeplabv3plus": _make_deeplab(SqueezeExcitation),
    "cbam-deeplabv3plus": _make_deeplab(Cbam),
    "cbam-deeplabv3plus-lite": _LITE_DEEPLAB,
    "cbam-deeplabv3plus-lite-colours": _LITE_DEEPLAB._replace(corrects_colours=True, hides_blue=True),
    "pan-densenet121": _make_pan(DENSENET),
    "pan-densenet121-fine": Architecture(FinePan, DENSENET),
    "pan-resnet18": _make_pan(TimmEncoder("resnet18.a1_in1k")),
    "pan-resnet50": _make_pan(TimmEncoder("resnet50.a1_in1k")),
    "pan-resnet101": _make_pan(TimmEncoder("resnet101.a1_in1k")),
    "fcn8s": Architecture(lambda encoder, _, outputs: Fcn(encoder, outputs), VGG),
    "improved-fcn8s": Architecture(lambda _, inputs, outputs: ImprovedFcn(inputs, outputs)),
    "improved-fcn8s-fine": Architecture(lambda _, inputs, outputs: FineFcn(inputs, outputs)),
    "dinov2-small": _DINO,
    "dinov2-small-colours": _DINO._replace(corrects_colours=True),
    "pan-mobilenetv2-fine": Architecture(FinePan, PLAIN_MOBILENET),
    "improved-fcn8s-with-pan": Architecture(FcnWithPan, PLAIN_MOBILENET),
}
