"""Choosing patches from all over a raster, so that a few of them stand for the whole. The choice is repeatable."""

from collections.abc import Iterator

import numpy as np
from rasterio.io import DatasetReader

from .window import Window, full_window

INVERSE_GOLDEN_RATIO = 0.6180339887
MIN_PATCH_WIDTH = 256  # Pixels.
PATCH_PIXELS = 2**16  # The usual size. A patch is larger where the file's blocks are.
MAX_PATCH_PIXELS = 16 * PATCH_PIXELS
PATCHES_PER_GROUP = 48


def is_in_strips(dataset: DatasetReader) -> bool:
    """Whether the file is stored in blocks of its full width."""
    _, block_width = dataset.block_shapes[0]
    return block_width >= dataset.width


def order_evenly(count: int) -> np.ndarray:
    """The numbers below `count`, in an order whose first few are spread evenly over them all.

    These are the ranks of the golden-ratio sequence, a low-discrepancy sequence. Unlike a fixed stride, it never
    falls in line with the rows of a raster, or of a crop.
    """
    sequence = (np.arange(count) * INVERSE_GOLDEN_RATIO + 0.5) % 1
    return sequence.argsort().argsort()


def sample_patches(dataset: DatasetReader) -> Iterator[list[Window]]:
    """Every part of the raster once, in groups of patches. Each group is spread all over the raster.

    A group runs from the top down, because JPEG and PNG can only be decoded that way.
    """
    patches = full_window(dataset).split(*_patch_shape(dataset))
    order = order_evenly(len(patches))
    for start in range(0, len(order), PATCHES_PER_GROUP):
        numbers = sorted(order[start : start + PATCHES_PER_GROUP])
        yield [patches[number] for number in numbers]


def _patch_shape(dataset: DatasetReader) -> tuple[int, int]:
    """Patches follow the file's blocks, since a block is decoded whole."""
    block_height, block_width = dataset.block_shapes[0]
    width = dataset.width if is_in_strips(dataset) else max(block_width, MIN_PATCH_WIDTH)
    height = max(block_height, PATCH_PIXELS // width)
    max_height = max(MAX_PATCH_PIXELS // width, 1)
    return min(height, max_height), width
