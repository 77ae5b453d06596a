"""Random textures, colours and light, which the scene generators paint with."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator

Range = tuple[float, float]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32, copy=False), (0, 0), sigma).reshape(image.shape)


def noise(rng: Generator, size: int, grain: float, octaves: int = 3, falloff: float = 0.7) -> np.ndarray:
    """Fractal noise of unit spread, whose largest features are about `grain` pixels wide."""
    total = np.zeros((size, size), np.float32)
    for octave in range(octaves):
        cells = min(size, int(size * 2**octave / grain) + 2)
        layer = rng.standard_normal((cells, cells), dtype=np.float32)
        total += falloff**octave * cv2.resize(layer, (size, size), interpolation=cv2.INTER_CUBIC)
        if cells == size:
            break
    return total / total.std()


def grain(rng: Generator, size: int) -> np.ndarray:
    """Speckle as fine as the pixels, in patches. Ground has it as much as leaves do."""
    strength = 0.2 * rng.random() ** 2 * np.exp(0.35 * noise(rng, size, 40))
    return strength * noise(rng, size, rng.uniform(1.2, 3.5), 2, 1.0)


def bumps(rng: Generator, size: int, radius: float) -> np.ndarray:
    """Packed round bumps with creases between them, like tufts of foliage; zero mean, unit spread."""
    empty = rng.random((size, size), dtype=np.float32) > 1 / (3 * radius**2)
    empty[tuple(rng.integers(size, size=2))] = False
    relief = -(np.minimum(cv2.distanceTransform(empty.view(np.uint8), cv2.DIST_L2, 5), 2 * radius) ** 1.5)
    return (relief - relief.mean()) / relief.std()


def ramp(values: np.ndarray) -> np.ndarray:
    """A soft step from 0 to 1 around zero."""
    return np.clip(values * 0.5 + 0.5, 0, 1)


def colour(rng: Generator, hue: Range, saturation: Range, value: Range) -> np.ndarray:
    """Red, green and blue from 0 to 1; `hue` is in degrees."""
    hsv = rng.uniform(*hue) / 360, rng.uniform(*saturation), rng.uniform(*value)
    return np.array(colorsys.hsv_to_rgb(*hsv), np.float32)


def over(below: np.ndarray, above: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    return below + (above - below) * opacity[..., None].astype(np.float32, copy=False)


def axes(size: int, angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance from the centre, along and across a direction."""
    y, x = np.mgrid[:size, :size].astype(np.float32) - size / 2
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return x * cos + y * sin, y * cos - x * sin


def shadows(height: np.ndarray, azimuth: float, elevation: float) -> np.ndarray:
    """1 where something taller hides the sun, which shines from `azimuth`. Heights are in pixels."""
    slope = float(np.tan(elevation))
    horizon, step = height, 1.0
    # Each pass doubles the distance over which obstacles are seen.
    while step < height.max() / slope + 1:
        shift = np.array([[1, 0, -step * np.cos(azimuth)], [0, 1, -step * np.sin(azimuth)]])
        horizon = np.maximum(horizon, cv2.warpAffine(horizon, shift, height.shape[::-1]) - step * slope)
        step *= 2
    return np.clip(horizon - height - 0.3, 0, 1)


def silhouettes(
    height: np.ndarray, opacity: np.ndarray, azimuth: float, elevation: float, depth: float
) -> np.ndarray:
    """The shadows on flat ground of things that fill only the top `depth` of their height."""
    rows, columns = np.nonzero((height > 0) & (opacity > 0.7))
    shade = np.zeros(height.shape, np.float32)
    for share in np.linspace(1 - depth, 1, 10):
        reach = height[rows, columns] * share / np.tan(elevation)
        y, x = ((at - reach * way(azimuth)).round().astype(int) for at, way in ((rows, np.sin), (columns, np.cos)))
        inside = (np.minimum(y, x) >= 0) & (np.maximum(y, x) < len(height))
        shade[y[inside], x[inside]] = 1
    return shade
