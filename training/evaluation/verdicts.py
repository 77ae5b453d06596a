"""Whether the map is right at a pixel, and if not, how it is wrong."""

from enum import IntEnum

import numpy as np

from ...core.io.legend import UNLABELLED


class Verdict(IntEnum):
    """All from MISSED on are errors."""

    UNSCORED = 0
    BACKGROUND = 1  # Rightly left empty.
    RIGHT = 2
    MISSED = 3  # A false negative.
    FALSE = 4  # A false positive.
    CONFUSED = 5  # An object that is mapped as another class.


def judge_pixels(labelled: np.ndarray, mapped: np.ndarray) -> np.ndarray:
    """A verdict, as a byte, for each pair of class numbers."""
    nothing_mapped = (mapped == 0) | (mapped == UNLABELLED)
    cases = {  # The first that holds decides.
        Verdict.UNSCORED: labelled == UNLABELLED,
        Verdict.BACKGROUND: (labelled == 0) & nothing_mapped,
        Verdict.RIGHT: labelled == mapped,
        Verdict.MISSED: nothing_mapped,
        Verdict.FALSE: labelled == 0,
    }
    return np.select(list(cases.values()), list(cases), Verdict.CONFUSED).astype(np.uint8)
