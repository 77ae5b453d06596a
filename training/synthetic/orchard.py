"""An orchard at about 10 cm a pixel: rough crowns on a floor, lit by the sun and photographed from above."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from .canopy import Canopy, grow_canopy, smooth_outlines
from .foliage import defoliate, paint_foliage, thin_crowns
from .ground import OrchardFloor, generate_floor
from .layout import OrchardLayout
from .lighting import light_orchard
from .paint import blend, blur, log_uniform, make_noise, vary_brightness

BRIGHTEST_MEAN = 0.62  # Of white. The camera exposes a brighter scene down to this.


@dataclass(frozen=True)
class OrchardScene:
    image: np.ndarray  # Rows x columns x RGB, in bytes.
    crowns: np.ndarray  # A number for each tree, 0 on the ground.


def generate_orchard(
    seed: int,
    size: int = 320,
    layout: OrchardLayout | None = None,
    *,
    backdrop: np.ndarray | None = None,
    foliage: np.ndarray | None = None,
    low_sun: bool = False,
) -> OrchardScene:
    """A square scene, with a random layout if none is given. The same arguments always give the same scene.

    `backdrop` and `foliage` are RGB pictures of that size, from 0 to 1, to use as the floor and as leaves.
    """
    rng = np.random.default_rng(seed)
    layout = layout or OrchardLayout.draw(rng)
    floor = generate_floor(rng, size, layout.angle, layout.row_gap)
    if backdrop is not None:
        floor = OrchardFloor(backdrop, height=np.zeros_like(floor.height), plantable=np.ones_like(floor.plantable))
    canopy = grow_canopy(rng, layout, floor.plantable)
    albedo, opacity = _paint_scene(rng, layout, floor, canopy, foliage)
    light = light_orchard(rng, canopy.height, floor.height, opacity, layout.diameter, low_sun)
    return OrchardScene(_photograph(rng, albedo * light), smooth_outlines(canopy.crowns))


def _paint_scene(
    rng: Generator, layout: OrchardLayout, floor: OrchardFloor, canopy: Canopy, foliage: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The RGB albedo of the crowns over the floor, and the opacity of the crowns."""
    # This is 0 deep in a crown, a half on its outline, and 1 on open ground.
    rim = 1 - blur(canopy.crowns > 0, sigma=layout.diameter / 12)
    opacity = thin_crowns(rng, canopy, rim)
    leaves = paint_foliage(rng, canopy, floor.albedo, foliage)
    if layout.ailing:
        leaves, opacity = defoliate(rng, canopy.crowns, layout.ailing, leaves, opacity)
    albedo = vary_brightness(blend(floor.albedo, leaves, opacity), _make_speckle(rng, len(rim)))

    # Light grazes a crown's rim, and little reaches the ground beneath it.
    on_outline = (4 * rim * (1 - rim)) ** 2
    darkening = max(rng.uniform(-0.3, 0.45), 0)
    albedo *= 1 - darkening * on_outline[..., None]
    return albedo, opacity


def _make_speckle(rng: Generator, size: int) -> np.ndarray:
    """A texture as fine as the pixels, stronger in some patches. Ground has it as much as leaves do."""
    contrast = 0.2 * rng.random() ** 2
    patches = np.exp(0.35 * make_noise(rng, size, grain=40))
    return contrast * patches * make_noise(rng, size, grain=rng.uniform(1.2, 3.5), octaves=2, falloff=1.0)


def _photograph(rng: Generator, scene: np.ndarray) -> np.ndarray:
    """RGB bytes, as they come through a lens, a camera's processing and a JPEG encoder."""
    in_focus = rng.random() < 0.65
    image = blur(scene, sigma=log_uniform(rng, 0.3, 0.7) if in_focus else rng.uniform(0.7, 2.6))
    if rng.random() < 0.2:  # Noise reduction flattens fine texture.
        image = cv2.bilateralFilter(image, d=7, sigmaColor=rng.uniform(0.05, 0.3), sigmaSpace=3)
    exposure = min(1, BRIGHTEST_MEAN / image.mean())
    bgr = np.clip(image[..., ::-1] * exposure * 255, 1, 255).astype(np.uint8)
    quality = int(rng.integers(65, 99))
    _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
