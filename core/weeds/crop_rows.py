"""Finding crop rows in a map of plant cover, of some metres across.

The rows' direction is the peak of the map's power spectrum. Two filters then measure plant cover along that
direction: one as narrow as a row, and one that takes in the ground beside it. In a row, the first finds more.

    .....................................   the wide filter
    ===============  pixel  =============   the narrow filter
    .....................................

No spacing is assumed, so twin rows, tramlines and the seams between passes do no harm.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

SPACINGS_M = (0.12, 1.4)  # The closest and the widest rows that are looked for.
# The prominence of the rows' direction is its power over that of the median direction.
FAINT_PROMINENCE = 2.2  # Up to here, there are no rows.
CLEAR_PROMINENCE = 4.5  # From here on, there is no doubt of them.
PEAK_DEGREES = 3  # Directions this close to the strongest belong to its peak.

# The sigmas of the filters' Gaussians.
ALONG_M = 1.6  # Longer would bridge more gaps, and follow curves less.
OWN_PLANT_M = 0.15  # A hole in the middle of both filters, so that a plant is no evidence for itself.
NARROW_M = 0.025
WIDE_M = 0.25

# Large plants need wider ones. These are the least sigmas, in radii of a plant.
OWN_PLANT_RADII = 1.5
NARROW_RADII = 0.8
WIDE_RADII = 2.5

MIN_VALID_SHARE = 0.05  # Of a filter. With less valid ground under it, the mean cover fades to 0.
BASE_COVER = 0.01  # Added to both means, so that their ratio is 1 on bare soil.
LOWEST_EXPONENT = -30  # A Gaussian's tail ends at e to this power, well short of float32's subnormal numbers.


@dataclass(frozen=True)
class CropRows:
    clarity: float  # From 0 for no rows, to 1.
    nearness: np.ndarray  # The log of how much denser plants are in line with a pixel than to its sides.
    length: np.ndarray  # The share of the line through a pixel that has data.


def find_crop_rows(cover: np.ndarray, valid: np.ndarray, pixel_m: float, radius_m: float = 0) -> CropRows:
    """`cover` is how much plant each pixel holds, and `valid` the share of it that has data.

    Both are float32 of shape (rows, columns), as are the result's arrays.
    `radius_m` is that of the crop's plants.
    """
    height, width = cover.shape
    # An FFT wraps around, so the map is padded to keep its opposite sides apart.
    padding = round(2 * ALONG_M / pixel_m)
    padded_shape = [fft.next_fast_len(side + padding, real=True) for side in cover.shape]
    cover_spectrum = fft.rfft2(cover, padded_shape)
    valid_spectrum = fft.rfft2(valid, padded_shape)
    # Frequencies, here and below, are in cycles per metre.
    down = fft.fftfreq(padded_shape[0], pixel_m).astype(np.float32)[:, None]
    right = fft.rfftfreq(padded_shape[1], pixel_m).astype(np.float32)

    # Without the mean, the edges of the valid ground do not pass for rows.
    mean_cover = cover.sum() / valid.sum()
    angle, prominence = _find_direction(cover_spectrum - valid_spectrum * mean_cover, down, right)
    clarity = np.clip((prominence - FAINT_PROMINENCE) / (CLEAR_PROMINENCE - FAINT_PROMINENCE), 0, 1)

    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    across = right * cos + down * sin
    along = down * cos - right * sin
    # Weighted by their sigmas, the two Gaussians are equally high, and cancel in the middle.
    hole_m = min(max(OWN_PLANT_M, OWN_PLANT_RADII * radius_m), ALONG_M / 2)
    line = ALONG_M * _gaussian_response(ALONG_M, along) - hole_m * _gaussian_response(hole_m, along)
    line /= ALONG_M - hole_m

    def average_along_rows(sigma_across_m: float) -> tuple[np.ndarray, np.ndarray]:
        """Normalized convolution: the mean cover of the valid ground under a filter, and that ground's share."""
        response = line * _gaussian_response(sigma_across_m, across)
        total = fft.irfft2(cover_spectrum * response, padded_shape)[:height, :width]
        valid_share = fft.irfft2(valid_spectrum * response, padded_shape)[:height, :width]
        return np.maximum(total, 0) / np.maximum(valid_share, MIN_VALID_SHARE) + BASE_COVER, valid_share

    in_line, length = average_along_rows(max(NARROW_M, NARROW_RADII * radius_m))
    all_around, _ = average_along_rows(max(WIDE_M, WIDE_RADII * radius_m))
    return CropRows(float(clarity), np.log(in_line / all_around), length)


def _gaussian_response(sigma_m: float, frequencies: np.ndarray) -> np.ndarray:
    """The Fourier transform of a Gaussian."""
    exponent = -2 * (np.pi * sigma_m * frequencies) ** 2
    return np.exp(np.maximum(exponent, LOWEST_EXPONENT))


def _find_direction(spectrum: np.ndarray, down: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """The angle across the rows, in radians from right towards down, and its prominence."""
    closest_m, widest_m = SPACINGS_M
    frequency = np.hypot(down, right)
    could_be_rows = (frequency < 1 / closest_m) & (frequency > 1 / widest_m)
    power = np.abs(spectrum[could_be_rows]).astype(float) ** 2
    angles = np.arctan2(down, right)[could_be_rows]

    degrees = np.degrees(angles).round().astype(int) % 180
    power_by_degree = np.bincount(degrees, weights=power, minlength=180)
    power_by_degree = ndimage.gaussian_filter1d(power_by_degree, sigma=1.0, mode="wrap")
    prominence = power_by_degree.max() / (np.median(power_by_degree) + 1e-9)

    # The peak's circular mean is finer than a degree. Angles are doubled for it, since opposite ones are the same.
    degrees_off_peak = (degrees - power_by_degree.argmax() + 90) % 180 - 90
    in_peak = np.abs(degrees_off_peak) <= PEAK_DEGREES
    resultant = (power[in_peak] ** 2 * np.exp(2j * angles[in_peak])).sum()
    return float(np.angle(resultant) / 2), float(prominence)
