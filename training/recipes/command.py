"""The command line that every recipe shares."""

import argparse
import json
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn

from ...core.models.card import Card
from ...core.models.catalog import FETCHED
from ...core.models.encoders import leave_out_encoder
from ...core.models.writer import add_ranges, write_model
from ..fit import DrawExample

CALIBRATION_EXAMPLES = 64  # They give the ranges of the activations, for quantizing to int8.


class Trained(NamedTuple):
    network: nn.Module
    draw: DrawExample  # What it learned from.


def run_recipe(card: Card, train: Callable[[Path, Path], Trained], int8: bool = True) -> None:
    """Call `train(data, work)` and write its network, with `card`, as a model file in the work folder.

    With `int8`, the file gets what it needs to run in 8-bit integers.
    """
    arguments = parse_arguments(card.name)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("agriseg").setLevel(logging.INFO)
    arguments.work.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)  # Examples are already drawn in several threads.
    torch.manual_seed(0)
    network, draw = train(arguments.data, arguments.work)

    path = arguments.work / f"{card.name}.onnx"
    write_model(network, replace(card, scores=arguments.scores), path)
    if card.name in FETCHED:
        leave_out_encoder(path)
    elif int8:
        examples = (draw(np.random.default_rng([1, n])) for n in range(CALIBRATION_EXAMPLES))
        add_ranges(path, (example.inputs for example in examples))


def parse_arguments(model: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=f"Train the bundled model {model}.")
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("work", type=Path, help="a folder for checkpoints and the model; a second run resumes")
    parser.add_argument(
        "--scores", type=json.loads, default={}, help="for the card, as JSON: {set: {measure: value}}"
    )
    return parser.parse_args()
