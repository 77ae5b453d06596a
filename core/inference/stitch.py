"""Adding up the blocks' overlapping predictions.

Predictions are summed as integers, so the order of the additions, and with it the block size and the
number of workers, cannot change a single pixel.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..io.raster.window import Window

CERTAIN = 255 * 256
NO_DATA = 255


@dataclass(frozen=True)
class BlockScores:
    window: Window
    scores: np.ndarray  # The network's outputs, from 0 to CERTAIN.
    valid: np.ndarray

    def classes(self, count: int) -> np.ndarray:
        """The likeliest of the first `count` outputs, or NO_DATA."""
        return pick_likeliest(self.scores[:count]) | (~self.valid * np.uint8(NO_DATA))


def pick_likeliest(scores: np.ndarray) -> np.ndarray:
    """The same as argmax over the first axis, and several times faster."""
    classes, best = np.zeros(scores.shape[1:], np.uint8), scores[0]
    for number in range(1, len(scores)):
        np.maximum(classes, (scores[number] > best) * np.uint8(number), out=classes)
        best = np.maximum(best, scores[number])
    return classes


def stitch(blocks: Iterable[BlockScores], overlap: int) -> Iterator[BlockScores]:
    """Finished blocks, from ones in row order whose scores reach `overlap` beyond their right and bottom."""
    from_left: dict[tuple[int, int], np.ndarray] = {}
    from_above: dict[int, np.ndarray] = {}
    for block in blocks:
        window, scores = block.window, block.scores
        scores[:, :, :overlap] += from_left.pop((window.left, window.top), 0)
        scores[:, :overlap, :-overlap] += from_above.pop(window.left, 0)
        from_left = {(window.right, window.top): scores[:, :, -overlap:].copy()}
        from_above[window.left] = scores[:, -overlap:, :-overlap].copy()
        height, width = window.shape
        yield BlockScores(window, scores[:, :height, :width], block.valid)
