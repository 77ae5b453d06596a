"""Data augmentation: random changes of geometry and colour, and the degradations of a real camera.

Images are float32, rows x columns x bands, from 0 to about 1. `planes` are an image with its labels as further
bands, so that a change of geometry moves both alike. The order of the random draws is part of what a seed means.
"""

import cv2
import numpy as np
from numpy.random import Generator

from ..core.io.raster.radiometry import typical_level
from ..core.models.card import Card
from .synthetic.paint import blur, log_uniform, make_axes

MIDTONE = 0.4  # The level that a change of contrast leaves as it is: a card's default `brightness`.
NOISE_ODDS = 12  # Each kind of noise falls on one image in this many.
GAUSSIAN_NOISE, SALT_AND_PEPPER, RANDOM_COLOURS = range(3)
MOST_BAD_PIXELS = 0.01  # As a share of the image.
BLACK_OFFSET, DONOR_BLACK_OFFSET = 0.03, 0.05  # Added to an image's values, to keep their logarithms finite.


def crop_affine(
    rng: Generator,
    planes: np.ndarray,
    size: int,
    zoom: float,
    centre: np.ndarray | None = None,
    border: int = cv2.BORDER_REFLECT,
) -> np.ndarray:
    """A random affine crop of `size` pixels a side: rotated, perhaps mirrored, magnified by `zoom` and stretched.

    It lies around `centre`, a column and a row, or else anywhere. OpenCV's `border` mode fills what is outside.
    """
    if centre is None:
        extent = np.array([planes.shape[1], planes.shape[0]])
        margin = np.minimum(size / zoom * 0.55, extent / 2)  # A little over half the crop, where there is room.
        centre = rng.uniform(margin, extent - margin)
    angle = rng.uniform(0, 2 * np.pi)
    mirror = rng.choice([-1, 1])
    stretch = rng.lognormal(0, 0.06)

    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / zoom
    linear[:, 0] *= mirror * stretch
    shift = centre - linear @ (size / 2, size / 2)
    crop_to_source = np.c_[linear, shift]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(planes, crop_to_source, (size, size), flags=flags, borderMode=border)


def flip_and_rotate(rng: Generator, planes: np.ndarray) -> np.ndarray:
    """One of a square's eight symmetries, which need no resampling."""
    rotated = np.rot90(planes, int(rng.integers(4)))
    row_step = rng.choice([-1, 1])
    return np.ascontiguousarray(rotated[::row_step])


def jitter_exposure(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Change the brightness, and the contrast by a gamma curve. Any bands will do."""
    new_midtone = np.float32(MIDTONE * rng.lognormal(0, 0.15))
    gamma = log_uniform(rng, 0.85, 1.18)
    return new_midtone * (np.maximum(image, 0) / MIDTONE) ** gamma


def jitter_colours(rng: Generator, rgb: np.ndarray) -> np.ndarray:
    """Colour jitter: another camera's saturation, white balance, haze and tone curve."""
    grey = rgb.mean(axis=2, keepdims=True)
    saturation = log_uniform(rng, 0.6, 1.45)
    rgb = np.maximum(grey + (rgb - grey) * saturation, 0)

    white_balance = rng.lognormal(0, 0.045, 3).astype(np.float32)
    haze = rng.uniform(-0.08, 0.08)
    rgb = np.maximum(rgb * white_balance + haze, 0)

    towards_linear = rng.random() < 0.1  # A gamma of 2.2 turns display values into linear reflectance.
    gamma = rng.uniform(1.4, 2.2) if towards_linear else log_uniform(rng, 0.8, 1.25)
    return rgb**gamma


def simulate_lens(rng: Generator, image: np.ndarray, softest: float) -> np.ndarray:
    """Perhaps blur, with a sigma of up to `softest` pixels, or sharpen by unsharp masking. Then add grain."""
    if rng.random() < 0.4:
        image = blur(image, sigma=log_uniform(rng, 0.4, softest))
    elif rng.random() < 0.4:
        amount = rng.uniform(0, 1.2)
        image = image + amount * (image - blur(image, sigma=1.2))
    grain = rng.standard_normal((*image.shape[:2], 1), dtype=np.float32)  # The same in every band.
    grain *= 0.06 * rng.random() ** 3  # The cube keeps most grain faint.
    return np.maximum(image * (1 + grain), 0)


def add_noise(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Now and then add Gaussian noise, salt and pepper, or pixels of random colours. May overwrite `image`."""
    rows, columns, bands = image.shape
    kind = rng.integers(NOISE_ODDS)
    bad = rng.random((rows, columns)) < MOST_BAD_PIXELS * rng.random()
    if kind == GAUSSIAN_NOISE:
        return image + rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 0.03)
    if kind == SALT_AND_PEPPER:
        image[bad] = rng.integers(2, size=(bad.sum(), 1))
    elif kind == RANDOM_COLOURS:
        image[bad] = rng.random((bad.sum(), bands))
    return image


def randomize_texture(rng: Generator, rgb: np.ndarray, donor: np.ndarray) -> np.ndarray:
    """Keep shapes and shading, but distort the fine detail and overlay that of `donor`, an RGB picture in bytes.

    Without this a small network learns the generator's textures, which no real orchard has. The distortion is a
    random convolution. It works on logarithms, so detail is in proportion to brightness.
    """
    logs = np.log(rgb + BLACK_OFFSET)
    coarse = blur(logs, sigma=rng.uniform(0.8, 2.5))

    distortion = 0.25 * rng.random()
    kernel = rng.normal(0, distortion, (3, 3)).astype(np.float32)
    kernel[1, 1] += 1  # With no distortion, this is the identity.
    kernel /= np.linalg.norm(kernel)
    own_detail = cv2.filter2D(logs - coarse, ddepth=-1, kernel=kernel) * log_uniform(rng, 0.4, 1.65)

    donor_detail = _extract_detail(rng, donor, size=(rgb.shape[1], rgb.shape[0]))
    donor_detail *= rng.uniform(0, 0.2)
    return np.maximum(np.exp(coarse + own_detail + donor_detail) - BLACK_OFFSET, 0)


def _extract_detail(rng: Generator, picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A high-pass filter on the logarithm of a picture in bytes, in standard deviations from -3 to 3."""
    resized = cv2.resize(picture, size, interpolation=cv2.INTER_AREA) / np.float32(255)
    detail = np.log(resized + DONOR_BLACK_OFFSET)
    detail -= blur(detail, sigma=rng.uniform(1, 3))
    return (detail / (detail.std() + 1e-3)).clip(-3, 3)


def simulate_mosaic_tile(rng: Generator, card: Card, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The network's input and the valid mask for a square image of `card.bands`, as if a mosaic held it.

    A tile may hang over the mosaic's edge. It may also be lighter or darker than the mosaic, which sets the gain.
    """
    valid = draw_valid_mask(rng, len(image))
    level = max(typical_level(image[::4, ::4]), 1e-6)
    gain = card.brightness / level * rng.lognormal(0, 0.2)
    return card.make_input_from_image(image, valid, gain), valid


def draw_valid_mask(rng: Generator, size: int, edge_share: float = 0.2) -> np.ndarray:
    """The valid pixels of a tile, which now and then hangs over the mosaic's edge."""
    return _draw_mosaic_corner(rng, size) if rng.random() < edge_share else np.ones((size, size), bool)


def _draw_mosaic_corner(rng: Generator, size: int) -> np.ndarray:
    """A mask that ends at two edges, at right angles. The second often misses the tile."""
    oblique = rng.random() < 0.5
    angle = rng.uniform(0, 2 * np.pi) if oblique else rng.integers(4) * np.pi / 2
    along, across = make_axes(size, angle)
    first_edge = rng.uniform(-0.35, 0.5) * size
    second_edge = rng.uniform(-0.3, 1.5) * size
    return (along < first_edge) & (across < second_edge)
