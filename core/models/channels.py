"""From band values to network input. Training and mapping share this, so they cannot drift apart."""

from collections.abc import Mapping, Sequence

import numpy as np

RGB = ("red", "green", "blue")
INDICES = {"ndvi": ("nir", "red"), "ndre": ("nir", "rededge")}  # Each is (first - second) / (first + second).
MOCK_BLUE = "mock-blue"  # Stands in for blue, which many multispectral cameras lack.
MOCK_SHARE = 0.8  # The stand-in is this share of the lower of red and green.
DERIVED = {**INDICES, MOCK_BLUE: ("red", "green")}  # Channels that are not bands, and the bands that they need.
CEILING = 2.0  # Of a scaled band. Glints beyond this would swamp a tile's pooled features.

type Bands = Mapping[str, np.ndarray]  # Raw values of (rows, columns), by the band's role.


def compute_index(name: str, bands: Bands) -> np.ndarray:
    """A normalized difference index of raw values, from -1 to 1. It is 0 where both bands are dark."""
    first_band, second_band = INDICES[name]
    # Calibrated reflectance dips below zero in deep shade.
    first = np.maximum(bands[first_band], 0, dtype=np.float32)
    second = np.maximum(bands[second_band], 0, dtype=np.float32)
    return (first - second) / np.maximum(first + second, np.finfo(np.float32).tiny)


def mock_blue(red: np.ndarray, green: np.ndarray) -> np.ndarray:
    return np.minimum(red, green) * np.float32(MOCK_SHARE)


def stack_channels(channels: Sequence[str], bands: Bands, valid: np.ndarray, gain: float) -> np.ndarray:
    """A network's input: (channels, rows, columns) in float32, with 0 where pixels are not `valid`.

    One gain for all bands, and no offset, keeps colours as they are: bare soil is never stretched
    until it looks like plants. An index is moved from its own range, -1 to 1, to the range 0 to 1.
    """
    stack = np.empty((len(channels), *valid.shape), np.float32)
    for plane, name in zip(stack, channels, strict=True):
        if name in INDICES:
            plane[:] = compute_index(name, bands) * 0.5 + 0.5
        elif name == MOCK_BLUE:
            plane[:] = mock_blue(bands["red"], bands["green"]) * np.float32(gain)
        else:
            plane[:] = bands[name] * np.float32(gain)
    stack.clip(0, CEILING, out=stack)
    if not valid.all():
        stack *= valid
    return stack
