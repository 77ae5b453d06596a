"""Random changes to training images, which are float32 with their bands last."""

import cv2
import numpy as np
from numpy.random import Generator

from ..core.io.raster.radiometry import typical_level
from ..core.models.card import Card
from .synthetic.paint import axes, blur, log_uniform


def view(
    rng: Generator,
    planes: np.ndarray,
    size: int,
    zoom: float,
    centre: np.ndarray | None = None,
    border: int = cv2.BORDER_REFLECT,
) -> np.ndarray:
    """A square around a column and row, or from anywhere: turned, perhaps mirrored, zoomed and stretched."""
    if centre is None:
        extent = np.array(planes.shape[1::-1])
        margin = np.minimum(size / zoom * 0.55, extent / 2)
        centre = rng.uniform(margin, extent - margin)
    angle = rng.uniform(0, 2 * np.pi)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / zoom
    linear[:, 0] *= rng.choice([-1, 1]) * rng.lognormal(0, 0.06)
    matrix = np.c_[linear, centre - linear @ (size / 2, size / 2)]
    return cv2.warpAffine(planes, matrix, (size, size), None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, border)


def flipped(rng: Generator, planes: np.ndarray) -> np.ndarray:
    """One of a square's eight symmetries."""
    return np.ascontiguousarray(np.rot90(planes, int(rng.integers(4)))[:: rng.choice([-1, 1])])


def other_lens(rng: Generator, image: np.ndarray, softest: float) -> np.ndarray:
    """Blurred by up to `softest` pixels or sharpened, and grainy."""
    if rng.random() < 0.4:
        image = blur(image, log_uniform(rng, 0.4, softest))
    elif rng.random() < 0.4:
        image = image + rng.uniform(0, 1.2) * (image - blur(image, 1.2))
    grain = rng.standard_normal((*image.shape[:2], 1), dtype=np.float32) * (0.06 * rng.random() ** 3)
    return np.maximum(image * (1 + grain), 0)


def other_light(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Another brightness and contrast."""
    return np.float32(0.4 * rng.lognormal(0, 0.15)) * (np.maximum(image, 0) / 0.4) ** log_uniform(rng, 0.85, 1.18)


def spoiled(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Now and then with Gaussian noise, salt and pepper, or pixels of random colours."""
    kind, hit = rng.integers(12), rng.random(image.shape[:2]) < 0.01 * rng.random()
    if kind == 0:
        return image + rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 0.03)
    if kind == 1:
        image[hit] = rng.integers(2, size=(hit.sum(), 1))
    elif kind == 2:
        image[hit] = rng.random((hit.sum(), image.shape[2]))
    return image


def other_colours(rng: Generator, rgb: np.ndarray) -> np.ndarray:
    """Another camera's saturation, white balance, haze and tone curve, up to linear reflectance."""
    grey = rgb.mean(2, keepdims=True)
    rgb = np.maximum(grey + (rgb - grey) * log_uniform(rng, 0.6, 1.45), 0)
    rgb = rgb * rng.lognormal(0, 0.045, 3).astype(np.float32) + rng.uniform(-0.08, 0.08)
    return np.maximum(rgb, 0) ** (rng.uniform(1.4, 2.2) if rng.random() < 0.1 else log_uniform(rng, 0.8, 1.25))


def other_texture(rng: Generator, rgb: np.ndarray, donor: np.ndarray) -> np.ndarray:
    """The same shapes and shading, with the fine detail bent and overlaid with that of `donor`.

    Without this a small network learns the generator's textures, which no real orchard has.
    """
    logs = np.log(rgb + 0.03)
    coarse = blur(logs, rng.uniform(0.8, 2.5))
    kernel = rng.normal(0, 0.25 * rng.random(), (3, 3)).astype(np.float32)
    kernel[1, 1] += 1
    own = cv2.filter2D(logs - coarse, -1, kernel / np.linalg.norm(kernel)) * log_uniform(rng, 0.4, 1.65)
    lent = np.log(cv2.resize(donor, rgb.shape[1::-1], interpolation=cv2.INTER_AREA) / np.float32(255) + 0.05)
    lent -= blur(lent, rng.uniform(1, 3))
    lent = (lent / (lent.std() + 1e-3)).clip(-3, 3) * rng.uniform(0, 0.2)
    return np.maximum(np.exp(coarse + own + lent) - 0.03, 0)


def as_mapped(rng: Generator, card: Card, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The network's input and valid mask for an image of `card.bands`, as if it were a tile of a mosaic.

    A tile may be lighter or darker than its mosaic, and may hang over the mosaic's edge.
    """
    size = len(image)
    valid = np.ones((size, size), bool)
    if rng.random() < 0.2:
        angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
        along, across = axes(size, angle)
        valid = (along < rng.uniform(-0.35, 0.5) * size) & (across < rng.uniform(-0.3, 1.5) * size)
    gain = card.brightness / max(typical_level(image[::4, ::4]), 1e-6) * rng.lognormal(0, 0.2)
    return card.inputs_of(image, valid, gain), valid
