"""What a mosaic's values stand for: the roles that bands can have, and how bright they are."""

import numpy as np

BANDS = ("blue", "green", "red", "rededge", "nir")
BRIGHTEST_PERCENTILE = 99  # Values above it, such as glints, count as no brighter.


def typical_level(values: np.ndarray) -> float:
    """The typical value of a mosaic's valid pixels: a winsorized mean, which a few wild values cannot move."""
    ceiling = np.percentile(values, BRIGHTEST_PERCENTILE)
    return float(values.clip(0, ceiling).mean(dtype=np.float64))
