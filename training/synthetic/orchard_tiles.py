"""Generated orchards as tiles to train on, most of them made partly of real pictures.

A tile is size x size x 5: red, green, blue, and the targets canopy and core, all from 0 to 1.
`real` is tiles x rows x columns x planes: red, green, blue, then the probabilities of open ground and of foliage.

A scene takes its seed as it is, so each kind of tile makes its own choices from a second stream, `[seed, kind]`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..augment import crop_affine, flip_and_rotate, jitter_colours
from ..crowns import make_crown_targets
from .ground import paint_grass, paint_soil
from .layout import OrchardLayout
from .orchard import OrchardScene, generate_orchard
from .paint import blend, blur, log_uniform, make_axes, make_noise, soft_step

CANOPY_PLANE, CORE_PLANE = 3, 4  # Of a generated tile.
OPEN_PLANE, FOLIAGE_PLANE = 3, 4  # Of a real one.
LEAST_OPEN, LEAST_FOLIAGE = 0.9, 0.7  # The mean probability at which a real tile can lend its ground, or leaves.
MIXED_STREAM, SHADED_STREAM, UNEVEN_STREAM = 1, 2, 3


class _Photos(NamedTuple):
    """Real RGB tiles that show one thing each."""

    open_ground: np.ndarray
    grass: np.ndarray
    foliage: np.ndarray


def generate_plain_tiles(seeds: Iterable[int], size: int) -> Iterator[np.ndarray]:
    """Orchards with nothing real in them."""
    return (_stack_planes(generate_orchard(seed, size)) for seed in seeds)


def generate_mixed_tiles(real: np.ndarray, seeds: Iterable[int], size: int) -> Iterator[np.ndarray]:
    """Generated crowns, often of real leaves, and often on real ground."""
    photos = _select_photos(real)
    for seed in seeds:
        rng = np.random.default_rng([seed, MIXED_STREAM])
        layout = OrchardLayout.draw(rng)
        floors = photos.grass if rng.random() < 0.3 else photos.open_ground
        if rng.random() < 0.25:  # A young orchard, with a few old trees.
            layout = replace(
                layout,
                diameter=log_uniform(rng, 14, 36),
                tree_gap=rng.uniform(32, 60),
                row_gap=rng.uniform(40, 70),
                jitter=0.15,
                saplings=0.4,
                size_spread=0.25,
            )
        floor = _cut_photo(rng, floors, size)
        leaves = _cut_photo(rng, photos.foliage, size)
        backdrop = jitter_colours(rng, floor) if rng.random() < 0.6 else None
        foliage = leaves if rng.random() < 0.6 else None
        yield _stack_planes(generate_orchard(seed, size, layout, backdrop=backdrop, foliage=foliage))


def generate_uneven_tiles(real: np.ndarray, seeds: Iterable[int], size: int) -> Iterator[np.ndarray]:
    """Trees that are easily left out of a count: crowded in a row, ailing, or young and on grass."""
    photos = _select_photos(real)
    for seed in seeds:
        rng = np.random.default_rng([seed, UNEVEN_STREAM])
        young = rng.random() < 0.4
        diameter = rng.uniform(11, 26) if young else rng.uniform(28, 52)
        tree_gap = rng.uniform(30, 55) if young else diameter * rng.uniform(0.6, 1.15)
        layout = OrchardLayout(
            diameter,
            tree_gap,
            row_gap=max(tree_gap * rng.uniform(1, 1.5), diameter * rng.uniform(1, 1.5)),
            angle=rng.uniform(0, np.pi),
            stagger=rng.random(),
            jitter=0.08,
            missing=0.1,
            saplings=0.15,
            size_spread=0.2,
            ailing=0.18,
        )
        floor = _cut_photo(rng, photos.grass if young else photos.open_ground, size)
        leaves = _cut_photo(rng, photos.foliage, size)
        backdrop = jitter_colours(rng, floor) if rng.random() < 0.55 else None
        foliage = leaves if rng.random() < 0.5 else None
        yield _stack_planes(generate_orchard(seed, size, layout, backdrop=backdrop, foliage=foliage))


def generate_shaded_tiles(real: np.ndarray, seeds: Iterable[int], size: int) -> Iterator[np.ndarray]:
    """The hardest case: ragged crowns under a low sun, whose shadows on a cover crop look like dark foliage."""
    open_ground = _select_tiles(real, OPEN_PLANE, LEAST_OPEN)
    for seed in seeds:
        rng = np.random.default_rng([seed, SHADED_STREAM])
        diameter = rng.uniform(30, 60)
        tree_gap = diameter * rng.uniform(0.95, 1.7)
        layout = OrchardLayout.draw(rng)
        row_gap = tree_gap * rng.uniform(1, 1.4)
        layout = replace(layout, diameter=diameter, tree_gap=tree_gap, row_gap=row_gap, missing=0.05)

        cover_crop = _paint_cover_crop(rng, open_ground, size)
        patches = make_noise(rng, size, grain=rng.uniform(10, 60), octaves=6, falloff=0.9)
        cover = soft_step(patches + rng.uniform(0.3, 3))
        backdrop = None
        if rng.random() < 0.75:
            _, across = make_axes(size, layout.angle)
            backdrop = blend(paint_soil(rng, size, across), cover_crop, cover)
        yield _stack_planes(generate_orchard(seed, size, layout, backdrop=backdrop, low_sun=True))


def _paint_cover_crop(rng: Generator, photos: np.ndarray, size: int) -> np.ndarray:
    """Darkened grass, with the fine detail of one of these pictures of real ground."""
    photo = (
        crop_affine(rng, rng.choice(photos), size, zoom=rng.uniform(0.5, 1)) + 0.02
    )  # Never black, to divide by.
    detail = (photo / blur(photo, sigma=8)).clip(0.6, 1.5)
    grass = paint_grass(rng, size)
    brightness = np.float32(rng.uniform(0.6, 1))
    return grass * detail * brightness


def _stack_planes(scene: OrchardScene) -> np.ndarray:
    return np.dstack([scene.image / np.float32(255), make_crown_targets(scene.crowns)])


def _cut_photo(rng: Generator, photos: np.ndarray, size: int) -> np.ndarray:
    photo = flip_and_rotate(rng, rng.choice(photos))
    return crop_affine(rng, photo, size, zoom=log_uniform(rng, 0.5, 1.2))


def _select_photos(real: np.ndarray) -> _Photos:
    """All open ground, the greenest quarter of it as grass, and the sharper two thirds of the foliage."""
    open_ground = _select_tiles(real, OPEN_PLANE, LEAST_OPEN)
    greenness = (open_ground[..., 1] - open_ground[..., 0]).mean(axis=(1, 2))
    greenest = np.argsort(greenness)[len(open_ground) * 3 // 4 :]

    foliage = _select_tiles(real, FOLIAGE_PLANE, LEAST_FOLIAGE)
    sharpness = np.diff(foliage, axis=1).std(axis=(1, 2, 3))
    sharpest = np.argsort(sharpness)[len(foliage) // 3 :]
    return _Photos(open_ground, grass=open_ground[greenest], foliage=foliage[sharpest])


def _select_tiles(real: np.ndarray, plane: int, least: float) -> np.ndarray:
    """The red, green and blue of the tiles in which the mean of `plane` is above `least`."""
    means = real[:, ::4, ::4, plane].mean(axis=(1, 2))
    return real[means > least, ..., :3]
