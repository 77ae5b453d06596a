"""Scenes for the weed models, put together from pictures of fields.

A few real fields would let a network tell their plants by the soil around them, or by their size and colour. So
plants are cut out, resized, tinted and laid on other ground: copy-paste augmentation (Ghiasi et al. 2021).
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ..synthetic.paint import blend, blur, log_uniform, make_noise, soft_step
from ..synthetic.plants import CROP, WEED
from ..synthetic.soil import paint_object
from .field_pictures import BANDS, CROP_PLANE, KNOWN, PLANTS, WEED_PLANE, FieldPicture

# Shares of the tiles.
AROUND_WEED_SHARE = 0.6
NEW_CROP_SHARE = 0.2  # The ground's own crop is painted over, and another laid on it.
CLOSED_SHARE = 0.06  # A closed stand of weeds covers much or all of the ground.
OBJECT_SHARE = 0.08
SHADOW_SHARE = 0.15
PATCHY_SHARE = 0.5  # Of the tinted soils.

WEED_LAYER_ODDS = (0.55, 0.3, 0.15)  # That a tile gets the weeds of no other tile, of one, and of two.
LARGEST_ZOOM = 2.2  # More would only blur.
CLOSED_COVER = 0.97
MOST_DOUBLINGS = 7
PLANE_OF = {CROP: CROP_PLANE, WEED: WEED_PLANE}


@dataclass(frozen=True)
class Collages:
    real: list[FieldPicture]
    real_odds: np.ndarray  # The probability of each.
    generated: list[FieldPicture]
    size: int  # Of a tile, in pixels.
    generated_share: float = 0.2  # Of the pictures that tiles are cut from.
    own_scale_share: float = 0.0  # Of the scenes, which keep the pixel size of their ground.

    def draw(self, rng: Generator, pixel_cm: float) -> tuple[np.ndarray, np.ndarray]:
        """The planes of a scene, and the bands of the open field that a camera would be calibrated on."""
        ground = self._choose_picture(rng, pixel_cm)
        if rng.random() < self.own_scale_share:
            pixel_cm = ground.pixel_cm * rng.uniform(0.9, 1.3)
        tile = self._cut_from(rng, ground, pixel_cm, around=WEED if rng.random() < AROUND_WEED_SHARE else CROP)
        _tint_soil(rng, tile)
        if rng.random() < NEW_CROP_SHARE:
            _paint_over_crop(tile)
            _paste_plants(rng, tile, self._cut_tile(rng, pixel_cm, CROP), CROP)
        for _ in range(rng.choice(len(WEED_LAYER_ODDS), p=WEED_LAYER_ODDS)):
            growth = log_uniform(rng, 0.7, 2.5)
            _paste_plants(rng, tile, self._cut_tile(rng, pixel_cm / growth, WEED), WEED)
        open_field = tile[BANDS].copy()

        if rng.random() < CLOSED_SHARE:
            _paste_plants(rng, tile, _close_stand(rng, self._cut_tile(rng, pixel_cm, WEED)), WEED)
        if rng.random() < OBJECT_SHARE:
            picture, mask = paint_object(rng, self.size)
            tile[BANDS] = blend(tile[BANDS], picture[BANDS], blur(mask, sigma=0.7))
            tile[PLANTS] *= ~mask[..., None]
        if rng.random() < SHADOW_SHARE:
            shade = soft_step(log_uniform(rng, 1, 15) * make_noise(rng, self.size, grain=200, octaves=4))
            skylight = np.array([0.9, 1, 1.15], np.float32) * np.float32(rng.uniform(0.25, 0.7))
            tile[BANDS] = blend(tile[BANDS], tile[BANDS] * skylight, shade)
        return tile, open_field

    def _cut_tile(self, rng: Generator, pixel_cm: float, around: int) -> np.ndarray:
        return self._cut_from(rng, self._choose_picture(rng, pixel_cm), pixel_cm, around)

    def _choose_picture(self, rng: Generator, pixel_cm: float) -> FieldPicture:
        if rng.random() >= self.generated_share:
            return self.real[rng.choice(len(self.real), p=self.real_odds)]
        # Of a few, the one that is nearest to the wanted scale.
        few = [self.generated[number] for number in rng.integers(len(self.generated), size=4)]
        return min(few, key=lambda picture: abs(np.log(picture.pixel_cm / pixel_cm)))

    def _cut_from(self, rng: Generator, picture: FieldPicture, pixel_cm: float, around: int) -> np.ndarray:
        return picture.cut_tile(rng, self.size, min(picture.pixel_cm / pixel_cm, LARGEST_ZOOM), around)


def _draw_tint(rng: Generator, brightness: float, colour: float) -> np.ndarray:
    """A factor for each band. The arguments are standard deviations of logarithms."""
    return (rng.lognormal(0, brightness) * rng.lognormal(0, colour, size=3)).astype(np.float32)


def _tint_soil(rng: Generator, tile: np.ndarray) -> None:
    """Make the soil darker or lighter, and redder or greyer, perhaps in patches. The plants stay as they are."""
    if rng.random() < 0.5:
        return
    redness = rng.normal(0.03, 0.1)
    tint = _draw_tint(rng, brightness=0.3, colour=0.02) * np.exp([redness, 0, -redness], dtype=np.float32)
    if rng.random() < PATCHY_SHARE:
        noise = make_noise(rng, len(tile), grain=log_uniform(rng, 30, 300))
        patches = soft_step(log_uniform(rng, 0.5, 5) * noise)
        tint = blend(tint, tint * _draw_tint(rng, brightness=0.25, colour=0.045), patches)
    cover = blur(tile[..., CROP_PLANE] + tile[..., WEED_PLANE], sigma=1)
    tile[BANDS] = blend(tile[BANDS] * tint, tile[BANDS], cover)


def _paint_over_crop(tile: np.ndarray) -> None:
    """Cover the crop with the ground from the opposite side of the tile, as far as that is free of it."""
    near_crop = blur(tile[..., CROP_PLANE], sigma=2) > 0.03
    opacity = blur(near_crop & ~near_crop[::-1, ::-1], sigma=1)
    tile[:] = blend(tile, tile[::-1, ::-1], opacity)


def _paste_plants(rng: Generator, tile: np.ndarray, source: np.ndarray, kind: int) -> None:
    """Lay one kind of plant from `source` on `tile`, with a drop shadow. Weeds mostly go under the crop."""
    cover = source[..., PLANE_OF[kind]]
    if kind == WEED and rng.random() < 0.7:
        cover = cover * (1 - tile[..., CROP_PLANE])
    shade = np.roll(blur(cover, sigma=1.5), rng.integers(-5, 6, size=2), axis=(0, 1))
    shaded = tile[BANDS] * (1 - rng.uniform(0, 0.6) * shade[..., None])
    tile[BANDS] = blend(shaded, source[BANDS] * _draw_tint(rng, 0.2, 0.06), opacity=blur(cover, sigma=0.6))
    tile[PLANTS] *= 1 - cover[..., None]
    tile[..., PLANE_OF[kind]] += cover
    tile[KNOWN] = np.maximum(tile[KNOWN], cover)


def _close_stand(rng: Generator, tile: np.ndarray) -> np.ndarray:
    """Lay a tile's weeds under themselves again and again, each time turned, moved and a little darker."""
    for _ in range(MOST_DOUBLINGS):
        if tile[..., WEED_PLANE].mean() > CLOSED_COVER:
            break
        below = np.roll(np.rot90(tile), rng.integers(len(tile), size=2), axis=(0, 1))
        below[BANDS] *= rng.uniform(0.85, 1)
        tile = blend(below, tile, opacity=tile[..., WEED_PLANE] > 0.5)
    if rng.random() < 0.5:
        tile[..., WEED_PLANE] *= make_noise(rng, len(tile), grain=300, octaves=5) > -0.5
    return tile
