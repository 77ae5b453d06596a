"""The command line that every recipe shares."""

import argparse
import json
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

from ...core.models.card import Card
from ...core.models.catalog import FETCHED
from ...core.models.encoders import leave_out_encoder
from ...core.models.writer import add_ranges, write_model
from ..fit import Example

CALIBRATING = 64  # Examples that give the ranges for int8.
Trained = tuple[nn.Module, Callable[[np.random.Generator], Example]]  # A network, and what it learned from.


def run(card: Card, train: Callable[[Path, Path], Trained]) -> None:
    """Call `train(data, work)` and write its network, with `card`, as a model file."""
    parser = argparse.ArgumentParser(description=f"Train the bundled model {card.name}.")
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("work", type=Path, help="a folder for checkpoints and the model; a second run goes on")
    parser.add_argument(
        "--scores", type=json.loads, default={}, help="for the card, as JSON: {set: {measure: value}}"
    )
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("agriseg").setLevel(logging.INFO)
    arguments.work.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    network, draw = train(arguments.data, arguments.work)
    write_model(network, replace(card, scores=arguments.scores), path := arguments.work / f"{card.name}.onnx")
    if card.name in FETCHED:
        leave_out_encoder(path)
    else:
        add_ranges(path, (draw(np.random.default_rng([1, n])).inputs for n in range(CALIBRATING)))
