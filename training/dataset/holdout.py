"""A spatial hold-out: a strip of the labelled area, or some whole pictures, is kept apart for validation.

Neighbouring pixels look alike, so a random split would score a network on what it has all but seen. Instead, the
labelled pixels are projected onto one line, on which pictures follow each other, and one stretch of that line is
held out. Of several stretches, the one that comes nearest to a fair share of every class is taken.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...errors import InputError, Mention
from .patch import Patch

# The least that training accepts.
MIN_PIXELS = 128**2
MIN_CLASS_PIXELS = 100
MIN_TREES = 5

HELD_OUT_SHARE = 0.2
MAX_CLASS_SHARE = 0.75  # A strip must hold less than this of every class.
CANDIDATES = 9  # Strips along each axis, evenly spaced.
SHARE_FLOOR = 0.01  # It is added to each share, so that a class that a strip lacks has a finite cost.
INNER_STRIP_COST = 0.3  # A strip at the edge is better: it leaves the training area in one piece.
GAP_PIXELS = 8  # Beside the strip, these are not learned from either.
WHOLE_PICTURES = 3  # With this many pictures or more, none is cut.
PICTURE_STRIDE = 10**7  # Pictures start this many pixels apart on the line.
ROWS, COLUMNS = 0, 1  # Axes.


class _Strip(NamedTuple):
    """Strips sort by their cost."""

    cost: float
    axis: int  # Whether it is a range of ROWS or of COLUMNS.
    first: int  # Positions on the line, both included.
    last: int


def require_enough(patches: Sequence[Patch], classes: Sequence[str], labelled_classes: Sequence[int]) -> None:
    """Refuse labels that are too few to learn from."""
    counts = np.sum([patch.count_pixels(len(classes)) for patch in patches], axis=0)
    if counts.sum() < MIN_PIXELS:
        labelled_m2 = counts.sum() * patches[0].pixel_area
        needed_m2 = MIN_PIXELS * patches[0].pixel_area
        raise InputError(
            t"Too little ground is labelled: {labelled_m2:.3g} m², and training needs {needed_m2:.3g} m²; "
            t"label more, and give all of it with {Mention('area')}."
        )
    for number in labelled_classes:
        if not counts[number]:
            raise InputError(
                f"The class {classes[number]} ({number}) is empty on the labelled ground; label some, "
                "or leave it out and number the classes without gaps."
            )
        if counts[number] < MIN_CLASS_PIXELS:
            raise InputError(f"The class {classes[number]} has only {counts[number]} labelled pixels; label more.")

    crowns = [patch.crowns[patch.labelled] for patch in patches if patch.crowns is not None]
    trees = sum(np.count_nonzero(np.unique(numbers)) for numbers in crowns)
    if crowns and trees < MIN_TREES:
        raise InputError(f"Too little is labelled: {trees} trees; label at least {MIN_TREES}, and better 30.")


def split_patches(patches: Sequence[Patch], class_count: int) -> tuple[list[Patch], list[Patch]]:
    """The training and the validation patches. Training never sees the held-out pixels, even as context."""
    picture_count = len({patch.mosaic_index for patch in patches})
    keep_whole = picture_count >= WHOLE_PICTURES
    axes = (COLUMNS, ROWS) if picture_count == 1 else (COLUMNS,)
    strips = [strip for axis in axes for strip in _propose_strips(patches, class_count, axis, keep_whole)]
    if not strips:
        raise InputError(
            "Too little is labelled to keep some apart for validation; label each class in several places."
        )
    strip = min(strips)

    training, validation = [], []
    for patch in patches:
        positions = np.expand_dims(_project(patch, strip.axis, keep_whole), axis=1 - strip.axis)
        inside = (positions >= strip.first) & (positions <= strip.last)
        if not keep_whole:
            near = (positions >= strip.first - GAP_PIXELS) & (positions <= strip.last + GAP_PIXELS)
            training.append(_hide(patch, imagery=inside, labels=near))
            validation.append(replace(patch, weights=patch.weights * inside))
        elif inside.all():
            validation.append(patch)
        else:
            training.append(patch)
    return _drop_unlabelled(training), _drop_unlabelled(validation)


def _project(patch: Patch, axis: int, keep_whole: bool) -> np.ndarray:
    """The position on the line of each row or column of a patch. A picture that is kept whole is one point."""
    picture_start = patch.mosaic_index * PICTURE_STRIDE
    length = patch.valid.shape[axis]
    if keep_whole:
        return np.full(length, picture_start)
    left, top = patch.corner
    return picture_start + (left if axis == COLUMNS else top) + np.arange(length)


def _propose_strips(patches: Sequence[Patch], class_count: int, axis: int, keep_whole: bool) -> list[_Strip]:
    positions, shares = _profile_classes(patches, class_count, axis, keep_whole)
    # The share of the labels that lies before the middle of each position, with all classes counting alike.
    mean_shares = shares.mean(axis=1)
    quantiles = np.cumsum(mean_shares) - mean_shares / 2

    strips = []
    last_start = 1 - HELD_OUT_SHARE
    for start in np.linspace(0, last_start, CANDIDATES):
        inside = np.flatnonzero((quantiles >= start) & (quantiles <= start + HELD_OUT_SHARE))
        held_out = shares[inside].sum(axis=0)
        has_objects = held_out[1:].any()
        if not has_objects or held_out.max() >= MAX_CLASS_SHARE:
            continue
        # By the logarithm, half of a fair share is as bad as twice that.
        cost = np.abs(np.log((held_out + SHARE_FLOOR) / HELD_OUT_SHARE)).max()
        if 0 < start < last_start:
            cost += INNER_STRIP_COST
        strips.append(_Strip(float(cost), axis, int(positions[inside[0]]), int(positions[inside[-1]])))
    return strips


def _profile_classes(
    patches: Sequence[Patch], class_count: int, axis: int, keep_whole: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The positions on the line, in order, and the share of each class's pixels at each: (positions, classes).

    Classes with no pixels are left out.
    """
    projected = np.concatenate([_project(patch, axis, keep_whole) for patch in patches])
    positions, position_index = np.unique(projected, return_inverse=True)
    counts = np.zeros((len(positions), class_count))
    for number in range(class_count):
        by_patch = [((patch.classes == number) & patch.labelled).sum(axis=1 - axis) for patch in patches]
        counts[:, number] = np.bincount(position_index, weights=np.concatenate(by_patch))
    counts = counts[:, counts.any(axis=0)]
    return positions, counts / counts.sum(axis=0)


def _hide(patch: Patch, imagery: np.ndarray, labels: np.ndarray) -> Patch:
    """The patch with no data under the mask `imagery`, and no labels under the mask `labels`."""
    return replace(
        patch,
        image=patch.image * ~imagery[..., None],
        valid=patch.valid & ~imagery,
        weights=patch.weights * ~labels,
    )


def _drop_unlabelled(patches: list[Patch]) -> list[Patch]:
    return [patch for patch in patches if patch.labelled.any()]
