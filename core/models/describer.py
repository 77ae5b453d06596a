"""The describer: a model that looks closely at plants, and knows more of them than a weed network does.

It takes the patches of a window that hold plants. For each, it gives the log odds of crop against weed, and
traits: numbers that are alike for plants that look alike. Its network is `networks.sparse_dino`.
"""

import cv2
import numpy as np

PATCH = 8  # Pixels a side.
WINDOW = 32  # Patches a side.
TRAITS = 48
BRIGHTEST = 1.2  # The encoder has seen nothing much brighter than white.


def cut_patches(picture: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The describer's two inputs, from calibrated red, green and blue as (rows, columns, 3).

    `chosen` is a mask with a value for each patch, over the whole of the picture.
    """
    rows, columns = chosen.shape
    shrinks = len(picture) > rows * PATCH
    interpolation = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    resized = cv2.resize(picture.clip(0, BRIGHTEST), (columns * PATCH, rows * PATCH), interpolation=interpolation)
    patches = resized.reshape(rows, PATCH, columns, PATCH, -1).transpose(0, 2, 4, 1, 3)
    chosen_rows, chosen_columns = np.nonzero(chosen)
    return np.ascontiguousarray(patches[chosen]), chosen_rows * WINDOW + chosen_columns
