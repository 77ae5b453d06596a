"""`describer`: a linear probe on DINOv2's features of the plants in the weed models' scenes.

Its traits are the principal components of those features among the plants of one scene, so they are spent on
telling plants apart, and not fields. Its odds are a logistic regression on many more of those components.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch

from ...core.io import legend
from ...core.models import describer
from ...core.models.card import Card
from ...core.models.channels import RGB
from ...core.models.encoders import leave_out_encoder
from ...core.models.file import CARD_KEY
from ...core.models.networks.architectures import FrozenDino
from ...core.models.networks.sparse_dino import SparseDino
from ...core.models.writer import export_graph
from ...core.weeds.logistic import fit_logistic
from ...core.weeds.plants import LEAST_COVER, SQUARE_CM, average_squares
from .collages import Collages
from .command import parse_arguments
from .field_examples import SOURCES, FieldExamples
from .field_pictures import SETS, generate_picture, read_pictures
from .weednet import read_frames

CARD = Card(
    name="describer",
    description="It helps the weed models to tell crop from weed, by a close look at plants in colour.",
    architecture="dinov2-small-sparse",
    channels=RGB,
    classes=(legend.CROP, legend.WEED),
    resolution_cm=(SQUARE_CM / describer.PATCH,) * 2,
    tile=describer.WINDOW * describer.PATCH,
    overlap=16,
    calibrated=True,
    training_data=(*SOURCES, FrozenDino.source),
)
PIXEL_CM = (0.28, 0.6)  # Of the scenes.
GENERATED_SEEDS = range(60)
PATCHES_PER_SOURCE = 14_000
CROWDED_SIDE = 20  # Patches. Of a scene with more plants than fill this square, only that much is used.
COMPONENTS = 160
RIDGE = 0.01


class Scene(NamedTuple):
    """The patches of one scene that hold plants."""

    features: np.ndarray  # (patches, features)
    cover: np.ndarray  # (patches, 2): the shares that are crop and weed.


def main() -> None:
    arguments = parse_arguments(CARD.name)
    network = SparseDino(pretrained=True).eval()
    sources = list_sources(arguments.data)
    fit_probe(network, {name: encode_scenes(network, draw) for name, draw in sources.items()})
    arguments.work.mkdir(parents=True, exist_ok=True)
    path = arguments.work / f"{CARD.name}.onnx"
    write_describer(network, path)
    leave_out_encoder(path)


def list_sources(data: Path) -> dict[str, FieldExamples]:
    """The examples of each source apart, so that each can have an equal say."""
    frames = read_frames(data / "weednet/train")
    generated = [generate_picture(seed) for seed in GENERATED_SEEDS]
    only_generated = Collages([], np.zeros(0), generated, CARD.tile, generated_share=1)
    sources = {
        "generated": FieldExamples(only_generated, frames, PIXEL_CM, weednet_share=0),
        "weednet": FieldExamples(only_generated, frames, PIXEL_CM, weednet_share=1),
    }
    for field_set in SETS:
        if (data / field_set.folder).exists():
            collages = Collages(*read_pictures(data, [field_set]), [], CARD.tile, generated_share=0)
            sources[field_set.folder] = FieldExamples(collages, frames, PIXEL_CM, weednet_share=0)
    return sources


@torch.no_grad()
def encode_scenes(network: SparseDino, draw: FieldExamples) -> list[Scene]:
    rng = np.random.default_rng(7)
    scenes: list[Scene] = []
    while sum(len(scene.cover) for scene in scenes) < PATCHES_PER_SOURCE:
        inputs, targets, known = draw(rng)
        cover = np.dstack([average_squares(plane * known, describer.PATCH) for plane in targets[1:]])
        chosen = cover.sum(axis=2) >= LEAST_COVER
        if chosen.sum() > CROWDED_SIDE**2:
            chosen[CROWDED_SIDE:] = chosen[:, CROWDED_SIDE:] = False
        if chosen.any():
            picture = np.moveaxis(inputs, 0, 2)
            features = network.encode(*map(torch.from_numpy, describer.cut_patches(picture, chosen)))
            scenes.append(Scene(features.numpy(), cover[chosen]))
    return scenes


def fit_probe(network: SparseDino, scenes_by_source: Mapping[str, list[Scene]]) -> None:
    """Crop and weed weigh the same in each source, and all sources weigh the same."""
    scenes = [scene for source in scenes_by_source.values() for scene in source]
    covers = [np.concatenate([scene.cover for scene in source]) for source in scenes_by_source.values()]
    balanced = np.concatenate([cover / cover.sum(axis=0) for cover in covers])
    features = np.concatenate([scene.features for scene in scenes])
    within_scenes = np.concatenate([scene.features - scene.features.mean(axis=0) for scene in scenes])
    variances, directions = np.linalg.eigh(within_scenes.T @ within_scenes / len(within_scenes))
    # Halfway to whitening, so that the ridge holds back the faint components most.
    components = (directions / (variances * variances.max()).clip(1e-9) ** 0.25)[:, ::-1][:, :COMPONENTS]

    mean = features.mean(axis=0)
    weights = balanced.sum(axis=1)
    coefficients, intercept = fit_logistic(
        (features - mean) @ components, balanced[:, 0] / weights, weights, RIDGE
    )
    projection = np.column_stack([components @ coefficients, components[:, : describer.TRAITS]])
    bias = -mean @ projection
    bias[0] += intercept
    network.probe.load_state_dict({"weight": torch.tensor(projection.T), "bias": torch.tensor(bias)})


def write_describer(network: SparseDino, path: Path) -> None:
    count = {0: torch.export.Dim.DYNAMIC}
    inputs = torch.zeros(5, len(RGB), describer.PATCH, describer.PATCH), torch.arange(5)
    model = export_graph(network, inputs, dynamic_shapes=(count, count))
    onnx.helper.set_model_props(model, {CARD_KEY: CARD.to_json()})
    onnx.save_model(model, path)


if __name__ == "__main__":
    main()
