import itertools

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from agriseg.training.dataset.holdout import GAP_PIXELS, split_patches
from agriseg.training.dataset.patch import Patch


def make_patch(index, classes):
    shape = classes.shape
    return Patch(index, (5, 9), 1, np.ones((*shape, 1)), np.ones(shape, bool), classes, np.ones(shape))


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(60, 200), st.integers(60, 200))
def test_validation_pixels_are_apart_and_unseen(seed, pictures, height, width):
    rng = np.random.default_rng(seed)
    patches = [make_patch(index, rng.integers(0, 3, (height, width))) for index in range(pictures)]
    training, validation = split_patches(patches, 3)
    assert 0.1 < sum(patch.labelled.sum() for patch in validation) / (pictures * height * width) < 0.4

    gap = np.ones((2 * GAP_PIXELS + 1, 2 * GAP_PIXELS + 1))
    for held_out, learned in itertools.product(validation, training):
        if held_out.mosaic_index == learned.mosaic_index:
            assert not learned.image[held_out.labelled].any()
            assert not learned.labelled[cv2.dilate(np.uint8(held_out.labelled), gap) > 0].any()
