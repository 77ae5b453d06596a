"""Random textures and colours, and the few image operations that the scene generators paint with."""

import colorsys
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

type Range = tuple[float, float]


class Palette(NamedTuple):
    """A range of colours in HSV. Hue is in degrees; saturation and value run from 0 to 1."""

    hue: Range
    saturation: Range
    value: Range

    def draw(self, rng: Generator) -> np.ndarray:
        """One of its colours, as red, green and blue."""
        hue = rng.uniform(*self.hue) / 360 % 1
        saturation = rng.uniform(*self.saturation)
        value = rng.uniform(*self.value)
        return np.array(colorsys.hsv_to_rgb(hue, saturation, value), np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A random number whose logarithm is uniform, so that each doubling between the limits is as likely."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def make_noise(rng: Generator, size: int, *, grain: float, octaves: int = 3, falloff: float = 0.7) -> np.ndarray:
    """Fractal value noise of shape (size, size), with a standard deviation of 1.

    Its largest features are about `grain` pixels wide. Each further octave adds features of half the width, at
    `falloff` times the strength.
    """
    total = np.zeros((size, size), np.float32)
    for octave in range(octaves):
        cells = min(size, int(size * 2**octave / grain) + 2)
        lattice = rng.standard_normal((cells, cells), dtype=np.float32)
        total += falloff**octave * cv2.resize(lattice, (size, size), interpolation=cv2.INTER_CUBIC)
        if cells == size:  # Nothing can be finer than the pixels.
            break
    return total / total.std()


def make_bumps(rng: Generator, size: int, *, radius: float) -> np.ndarray:
    """Packed round bumps with creases between them, like tufts of foliage, with mean 0 and standard deviation 1.

    This is cellular noise (Worley 1996): the relief falls with the distance to the nearest of some random peaks.
    """
    area_per_peak = 3 * radius**2
    off_peak = rng.random((size, size), dtype=np.float32) > 1 / area_per_peak
    row, column = rng.integers(size, size=2)
    off_peak[row, column] = False  # There must be at least one peak.
    distance = cv2.distanceTransform(off_peak.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    relief = -(np.minimum(distance, 2 * radius) ** 1.5)
    return (relief - relief.mean()) / relief.std()


def make_axes(size: int, angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's signed distance from the centre of a square, along and across a direction.

    The `angle` turns clockwise from the right, since rows count downwards.
    """
    y, x = np.mgrid[:size, :size].astype(np.float32) - size / 2
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return x * cos + y * sin, y * cos - x * sin


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur in float32, which also takes masks."""
    return cv2.GaussianBlur(image.astype(np.float32, copy=False), (0, 0), sigma).reshape(image.shape)


def soft_step(values: np.ndarray) -> np.ndarray:
    """A mask with soft edges: 0 where `values` are below -1, 1 where they are above 1, and linear between."""
    return np.clip(values * 0.5 + 0.5, 0, 1)


def blend(below: np.ndarray, above: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """Alpha compositing. Either layer may be an image or one colour; `opacity` has a value for each pixel."""
    return below + (above - below) * opacity[..., None].astype(np.float32, copy=False)


def vary_brightness(image: np.ndarray, texture: np.ndarray) -> np.ndarray:
    """An image, or one colour, times the exponential of `texture`: where that is 0.1, about 10 % brighter."""
    return image * np.exp(texture)[..., None]
