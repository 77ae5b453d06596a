"""A slow tree model that labels real imagery for the fast one.

A small network trained on generated orchards learns their texture. A small head on a frozen
DINOv2 learns what a crown is, and so carries over to real pictures.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import timm
import torch
from torch import nn
from torch.nn.functional import interpolate

from ..core.networks.layers import conv, standardized
from .fit import Example, Schedule, fit, mixed_precision

ENCODER = "vit_small_patch14_dinov2.lvd142m"
LAYERS = (7, 11)
PATCH = 8  # Pixels of ours to each 14 px patch of the encoder's.
SCHEDULE = Schedule(steps=1500, batch=8, rate=2e-3)
CROP = 24  # Patches a side that the head trains on.


class Teacher:
    def __init__(self, tile: int) -> None:
        self.side = tile // PATCH * 14
        self.encoder = timm.create_model(ENCODER, pretrained=True, img_size=self.side).eval()
        self.head = nn.Sequential(
            nn.Dropout2d(0.15),
            conv(384 * len(LAYERS), 96),
            conv(96, 96, 3),
            conv(96, 96, 3),
            nn.Conv2d(96, 3 * 16, 3, padding=1),
            nn.PixelShuffle(4),
            nn.Upsample(scale_factor=PATCH // 4, mode="bilinear"),
        )

    @torch.no_grad()
    def features(self, inputs: np.ndarray) -> np.ndarray:
        image = interpolate(torch.from_numpy(inputs)[None], (self.side, self.side), mode="bicubic")
        with mixed_precision(torch.device("cpu")):
            maps = self.encoder.forward_intermediates(  # type: ignore[operator]
                standardized(image), indices=LAYERS, norm=True, intermediates_only=True
            )
        return torch.cat(maps, 1)[0].half().numpy()

    def learn(self, examples: Iterable[Example], checkpoint: Path) -> None:
        encoded = [
            Example(self.features(e.inputs), e.targets.astype(np.float16), e.weights.astype(np.float16))
            for e in examples
        ]

        def draw(rng: np.random.Generator) -> Example:
            features, targets, weights = encoded[rng.integers(len(encoded))]
            y, x = rng.integers(features.shape[1] - CROP + 1, size=2)
            patches, pixels = (np.s_[..., y * k : (y + CROP) * k, x * k : (x + CROP) * k] for k in (1, PATCH))
            return Example(features[patches], targets[pixels], weights[pixels])

        fit(self.head, draw, (1, 1), SCHEDULE, checkpoint)

    @torch.no_grad()
    def label(self, inputs: np.ndarray) -> np.ndarray:
        """Canopy and core, channels last."""
        logits = self.head.eval()(torch.from_numpy(self.features(inputs)).float()[None])[0]
        return np.dstack([logits[:2].softmax(0)[1].numpy(), logits[2].sigmoid().numpy()])
