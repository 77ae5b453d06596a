"""The frozen encoder's features for a recipe's tiles, kept on disk. Encoding takes most of a run's time."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...core.models.networks.segmenter import Segmenter
from ..fit import Example
from ..frozen import encode_example

log = logging.getLogger(__name__)


def load_or_encode(network: Segmenter, examples: Iterable[Example], path: Path) -> list[Example]:
    """The encoded examples. If the .npz file at `path` exists, it is trusted and `examples` is never iterated."""
    if not path.exists():
        log.info("Encoding %s.", path.stem)
        _save_examples([encode_example(network, example) for example in examples], path)
    with np.load(path) as file:
        features, targets, weights = file.values()
    return [Example(*parts) for parts in zip(features, targets, weights, strict=True)]


def _save_examples(examples: list[Example], path: Path) -> None:
    """Write one array for each part of an example. The file gets its name only when it is whole."""
    arrays = [np.stack(parts) for parts in zip(*examples, strict=True)]
    unfinished = path.with_suffix(".part.npz")
    np.savez(unfinished, *arrays)
    unfinished.replace(path)
