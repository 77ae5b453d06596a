"""Orchards to learn from, most made partly of real pictures, as red, green, blue, canopy and core.

`real` is tiles of red, green and blue, then the probabilities of open ground and of foliage.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..augment import flipped, other_colours, view
from ..crowns import crown_targets
from .ground import grass, soil
from .orchard import Orchard, Planting, orchard
from .paint import axes, blur, log_uniform, noise, over, ramp


def plain_scenes(seeds: Iterable[int], size: int) -> Iterator[np.ndarray]:
    return (_planes(orchard(seed, size)) for seed in seeds)


def mixed_scenes(real: np.ndarray, seeds: Iterable[int], size: int) -> Iterator[np.ndarray]:
    """Generated crowns, often of real leaves, and often on real ground."""
    bare, lawns, woods = _pictures(real)
    for seed in seeds:
        rng = np.random.default_rng([seed, 1])
        planting, grounds = Planting.random(rng), lawns if rng.random() < 0.3 else bare
        if rng.random() < 0.25:  # A young orchard, with a few old trees.
            planting = replace(
                planting, diameter=log_uniform(rng, 14, 36), saplings=0.4, size_spread=0.25, jitter=0.15
            )
            planting = replace(planting, tree_gap=rng.uniform(32, 60), row_gap=rng.uniform(40, 70))
        floor, leaves = (
            view(rng, flipped(rng, rng.choice(tiles)), size, log_uniform(rng, 0.5, 1.2))
            for tiles in (grounds, woods)
        )
        backdrop = other_colours(rng, floor) if rng.random() < 0.6 else None
        yield _planes(orchard(seed, size, planting, backdrop, leaves if rng.random() < 0.6 else None))


def uneven_scenes(real: np.ndarray, seeds: Iterable[int], size: int) -> Iterator[np.ndarray]:
    """Trees that are easily left out of a count: crowded in a row, ailing, or young and on grass."""
    bare, lawns, woods = _pictures(real)
    for seed in seeds:
        rng = np.random.default_rng([seed, 3])
        young = rng.random() < 0.4
        width = rng.uniform(11, 26) if young else rng.uniform(28, 52)
        gap = rng.uniform(30, 55) if young else width * rng.uniform(0.6, 1.15)
        row_gap = max(gap * rng.uniform(1, 1.5), width * rng.uniform(1, 1.5))
        planting = Planting(width, gap, row_gap, rng.uniform(0, np.pi), rng.random(), 0.08, 0.1, 0.15, 0.2, 0.18)
        floor, leaves = (
            view(rng, flipped(rng, rng.choice(tiles)), size, log_uniform(rng, 0.5, 1.2))
            for tiles in (lawns if young else bare, woods)
        )
        backdrop = other_colours(rng, floor) if rng.random() < 0.55 else None
        yield _planes(orchard(seed, size, planting, backdrop, leaves if rng.random() < 0.5 else None))


def shaded_scenes(real: np.ndarray, seeds: Iterable[int], size: int) -> Iterator[np.ndarray]:
    """The hardest case: ragged crowns under a low sun, whose shadows on a cover crop look like dark foliage."""
    bare = _mostly(real, 0, 0.9)
    for seed in seeds:
        rng = np.random.default_rng([seed, 2])
        width = rng.uniform(30, 60)
        gap = width * rng.uniform(0.95, 1.7)
        planting = replace(
            Planting.random(rng), diameter=width, tree_gap=gap, row_gap=gap * rng.uniform(1, 1.4), missing=0.05
        )
        floor = view(rng, rng.choice(bare), size, rng.uniform(0.5, 1)) + 0.02
        sward = grass(rng, size) * (floor / blur(floor, 8)).clip(0.6, 1.5) * np.float32(rng.uniform(0.6, 1))
        cover = ramp(noise(rng, size, rng.uniform(10, 60), 6, 0.9) + rng.uniform(0.3, 3))
        backdrop = (
            over(soil(rng, size, axes(size, planting.angle)[1]), sward, cover) if rng.random() < 0.75 else None
        )
        yield _planes(orchard(seed, size, planting, backdrop, low_sun=True))


def _planes(scene: Orchard) -> np.ndarray:
    return np.dstack([scene.image / np.float32(255), crown_targets(scene.crowns)])


def _pictures(real: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Open ground, the greenest of it, and the sharper foliage."""
    bare, woods = _mostly(real, 0, 0.9), _mostly(real, 1, 0.7)
    lawns = bare[np.argsort((bare[..., 1] - bare[..., 0]).mean((1, 2)))[-len(bare) // 4 :]]
    return bare, lawns, woods[np.argsort(np.diff(woods, axis=1).std((1, 2, 3)))[len(woods) // 3 :]]


def _mostly(real: np.ndarray, kind: int, least: float) -> np.ndarray:
    return real[real[:, ::4, ::4, 3 + kind].mean((1, 2)) > least, ..., :3]
