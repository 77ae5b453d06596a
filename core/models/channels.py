"""From band values to network input. Training and mapping share this, so they cannot drift apart."""

from collections.abc import Mapping, Sequence

import numpy as np

RGB = ("red", "green", "blue")
INDICES = {"ndvi": ("nir", "red"), "ndre": ("nir", "rededge")}
MOCK_BLUE = "mock-blue"  # Stands in for blue, which many multispectral cameras lack.
MOCK_SHARE = 0.8  # Of the lower of red and green.
DERIVED = {**INDICES, MOCK_BLUE: ("red", "green")}
CEILING = 2.0  # Glints beyond this would swamp a tile's pooled features.

Bands = Mapping[str, np.ndarray]


def index(name: str, bands: Bands) -> np.ndarray:
    """A normalized difference of raw values, from -1 to 1; 0 where both bands are dark."""
    # Calibrated reflectance dips below zero in deep shade.
    a, b = (np.maximum(bands[band], 0, dtype=np.float32) for band in INDICES[name])
    return (a - b) / np.maximum(a + b, np.finfo(np.float32).tiny)


def mock_blue(red: np.ndarray, green: np.ndarray) -> np.ndarray:
    return np.minimum(red, green) * np.float32(MOCK_SHARE)


def network_input(channels: Sequence[str], bands: Bands, valid: np.ndarray, gain: float) -> np.ndarray:
    """Channels first, in float32, with 0 on empty ground.

    One gain for all bands, and no offset, keeps colours as they are: bare soil is never stretched
    until it looks like plants.
    """
    stack = np.empty((len(channels), *valid.shape), np.float32)
    for plane, name in zip(stack, channels, strict=True):
        if name in INDICES:
            plane[:] = index(name, bands) * 0.5 + 0.5
        else:
            plane[:] = (
                mock_blue(bands["red"], bands["green"]) if name == MOCK_BLUE else bands[name]
            ) * np.float32(gain)
    stack.clip(0, CEILING, out=stack)
    if not valid.all():
        stack *= valid
    return stack
