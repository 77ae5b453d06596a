"""Finding crop rows in a map of plant cover, of some metres across."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

SPACINGS_M = (0.12, 1.4)
REACH_M = 1.6  # Along a row. Longer would bridge more gaps, and follow curves less.
PLANT_M, ROW_M, ACROSS_M = 0.15, 0.025, 0.25
FAINT, CLEAR = 2.2, 4.5  # The rows' direction stands out this many times from a typical one.


@dataclass(frozen=True)
class CropRows:
    clarity: float  # From 0 for none, to 1.
    nearness: np.ndarray  # The log of how much denser plants are in line with a pixel than to its sides.

    @classmethod
    def of(cls, cover: np.ndarray, valid: np.ndarray, pixel_m: float) -> CropRows:
        """No spacing is assumed, so twin rows, tramlines and the seams between passes do no harm."""
        shape = [fft.next_fast_len(side + round(2 * REACH_M / pixel_m), True) for side in cover.shape]
        down, right = (
            fft.fftfreq(shape[0], pixel_m).astype("f4")[:, None],
            fft.rfftfreq(shape[1], pixel_m).astype("f4"),
        )
        plants, ground = (fft.rfft2(plane, shape) for plane in (cover, valid))
        angle, prominence = _direction(plants - ground * (cover.sum() / valid.sum()), down, right)
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        across, along = right * cos + down * sin, down * cos - right * sin
        # With a hole in its middle, so that a plant is no evidence for itself.
        line = (REACH_M * _gaussian(REACH_M, along) - PLANT_M * _gaussian(PLANT_M, along)) / (REACH_M - PLANT_M)

        def density(width: float) -> np.ndarray:
            kernel = line * _gaussian(width, across)
            total, weight = (
                fft.irfft2(plane * kernel, shape)[: len(cover), : cover.shape[1]] for plane in (plants, ground)
            )
            return np.maximum(total, 0) / np.maximum(weight, 0.05) + 0.01

        clarity = np.clip((prominence - FAINT) / (CLEAR - FAINT), 0, 1)
        return cls(float(clarity), np.log(density(ROW_M) / density(ACROSS_M)))


def _gaussian(sigma: float, frequencies: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(-2 * (np.pi * sigma * frequencies) ** 2, -30))


def _direction(spectrum: np.ndarray, down: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """The angle across the rows, and its power over that of a typical angle."""
    frequency = np.hypot(down, right)
    band = (frequency < 1 / SPACINGS_M[0]) & (frequency > 1 / SPACINGS_M[1])
    power, angles = np.abs(spectrum[band]).astype(float) ** 2, np.arctan2(down, right)[band]
    degrees = np.degrees(angles).round().astype(int) % 180
    by_angle = ndimage.gaussian_filter1d(np.bincount(degrees, power, 180), 1.0, mode="wrap")
    near = np.abs((degrees - by_angle.argmax() + 90) % 180 - 90) <= 3
    angle = np.angle((power[near] ** 2 * np.exp(2j * angles[near])).sum()) / 2
    return float(angle), float(by_angle.max() / (np.median(by_angle) + 1e-9))
