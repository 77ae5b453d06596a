"""`weeds-rgb`: the improved FCN-8s and PANet, on collages of five real sets of fields, and of generated ones."""

from dataclasses import replace
from pathlib import Path

from ...core.io import legend
from ...core.models.card import Card
from ...core.models.channels import RGB
from ...core.models.networks.architectures import PLAIN_MOBILENET
from ...core.models.networks.segmenter import Segmenter
from ..fit import Schedule, fit
from .collages import Collages
from .command import Trained, run_recipe
from .field_examples import SOURCES, FieldExamples
from .field_pictures import generate_picture, read_pictures
from .weednet import read_frames

CARD = Card(
    name="weeds-rgb",
    description="Crop and weed in row crops, from red, green and blue. It knows potato, maize, beet and soy best.",
    architecture="improved-fcn8s-with-pan",
    channels=RGB,
    classes=legend.WEEDS,
    resolution_cm=(0.25, 1.0),
    tile=256,
    overlap=16,
    calibrated=True,
    training_data=(*SOURCES, PLAIN_MOBILENET.source),
)
SCHEDULE = Schedule(steps=7000, batch_size=8, learning_rate=2.5e-3)
CLASS_WEIGHTS = (0.4, 1.0, 1.4)
EXAMPLE_SIDE = 160  # Pixels. Less than a tile is enough to learn from, and is much faster.
GENERATED_SEEDS = range(300)  # Each gives one field.
PIXEL_CM = (0.17, 0.9)
OWN_SCALE_SHARE = 0.8
WEEDNET_SHARE = 0.04


def train(data: Path, work: Path) -> Trained:
    generated = [generate_picture(seed) for seed in GENERATED_SEEDS]
    collages = Collages(*read_pictures(data), generated, EXAMPLE_SIDE, own_scale_share=OWN_SCALE_SHARE)
    draw = FieldExamples(collages, read_frames(data / "weednet/train"), PIXEL_CM, WEEDNET_SHARE)
    network = Segmenter(CARD, pretrained=True)
    fit(network, draw, CLASS_WEIGHTS, SCHEDULE, work / "weeds-rgb.safetensors")
    return Trained(network, replace(draw, collages=replace(collages, size=CARD.tile)))


if __name__ == "__main__":
    run_recipe(CARD, train)
