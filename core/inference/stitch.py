"""Adding up the blocks' overlapping predictions, by overlap-add.

Predictions are summed as integers, so the order of the additions, and with it the block size and the
number of workers, cannot change a single pixel.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..io.raster.window import Window
from ..io.raster.writer import NODATA_BYTE

# A score is a probability in 16-bit fixed point: a byte from 0 to 255, and then these bits for the fraction.
FRACTION_BITS = 8
MAX_SCORE = 255 * 2**FRACTION_BITS
NO_DATA = NODATA_BYTE  # The class of empty ground.


@dataclass(frozen=True)
class BlockScores:
    window: Window
    scores: np.ndarray  # (outputs, rows, columns) in uint16, from 0 to MAX_SCORE.
    valid: np.ndarray  # The pixels of the window that were predicted.

    def classes(self, count: int) -> np.ndarray:
        """The likeliest of the first `count` outputs, or NO_DATA."""
        return mark_no_data(pick_likeliest(self.scores[:count]), where=~self.valid)


def mark_no_data(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """A copy of these bytes with NO_DATA in the masked pixels. NO_DATA has every bit set, so an `or` does it."""
    return values | (where * np.uint8(NO_DATA))


def pick_likeliest(scores: np.ndarray) -> np.ndarray:
    """The same as `scores.argmax(axis=0)`, as bytes, and several times faster."""
    classes = np.zeros(scores.shape[1:], np.uint8)
    best_score = scores[0]
    for number in range(1, len(scores)):
        is_better = scores[number] > best_score
        # The numbers rise, so the maximum sets this one wherever it is better.
        np.maximum(classes, is_better * np.uint8(number), out=classes)
        best_score = np.maximum(best_score, scores[number])
    return classes


def stitch(blocks: Iterable[BlockScores], overlap: int) -> Iterator[BlockScores]:
    """Finish blocks that come in row order, with scores that reach `overlap` beyond their right and bottom.

    Each block hands what lies beyond it to its neighbours. The corner goes to the right, and from there down.
    """
    from_left: dict[tuple[int, int], np.ndarray] = {}  # By the left and top of the block that it is for.
    from_above: dict[int, np.ndarray] = {}  # By the left of the block that it is for.
    for block in blocks:
        window, scores = block.window, block.scores
        if (window.left, window.top) in from_left:
            scores[:, :, :overlap] += from_left.pop((window.left, window.top))
        if window.left in from_above:
            scores[:, :overlap, :-overlap] += from_above.pop(window.left)

        # These are copies, so that they do not keep the whole block in memory.
        from_left = {(window.right, window.top): scores[:, :, -overlap:].copy()}
        from_above[window.left] = scores[:, -overlap:, :-overlap].copy()
        height, width = window.shape
        yield BlockScores(window, scores[:, :height, :width], block.valid)
