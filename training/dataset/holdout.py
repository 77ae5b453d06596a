"""Setting a strip of the labelled ground, or whole pictures, apart for validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...errors import InputError, Mention
from .patch import Piece

SHARE = 0.2
GAP = 8  # Pixels beside the strip that teach nothing.
MIN_PIXELS = 128**2
MIN_CLASS_PIXELS = 100
MIN_TREES = 5
WHOLE_PICTURES = 3  # With this many, none is cut.
SITE_STRIDE = 10**7  # Pictures lie this far apart on one line.


def check_enough(pieces: list[Piece], classes: Sequence[str], labelled: Sequence[int]) -> None:
    counts = np.sum([piece.counts(len(classes)) for piece in pieces], 0)
    if counts.sum() < MIN_PIXELS:
        has, needs = (pixels * pieces[0].pixel_area for pixels in (counts.sum(), MIN_PIXELS))
        raise InputError(
            t"Too little ground is labelled: {has:.3g} m², and training needs {needs:.3g} m²; "
            t"label more, and give all of it with {Mention('area')}."
        )
    for number in labelled:
        if not counts[number]:
            raise InputError(
                f"The class {classes[number]} ({number}) is empty on the labelled ground; label some, "
                "or leave it out and number the classes without gaps."
            )
        if counts[number] < MIN_CLASS_PIXELS:
            raise InputError(f"The class {classes[number]} has only {counts[number]} labelled pixels; label more.")
    if pieces[0].crowns is not None:
        trees = sum(np.count_nonzero(np.unique(p.crowns[p.known])) for p in pieces if p.crowns is not None)
        if trees < MIN_TREES:
            raise InputError(f"Too little is labelled: {trees} trees; label at least {MIN_TREES}, and better 30.")


def set_apart(pieces: list[Piece], classes: int) -> tuple[list[Piece], list[Piece]]:
    """Training and validation ground. Training never sees the validation ground's pixels, even as context."""
    sites = len({piece.site for piece in pieces})
    strips = [strip for axis in ((1,) if sites > 1 else (1, 0)) for strip in _strips(pieces, classes, axis, sites)]
    if not strips:
        raise InputError(
            "Too little is labelled to keep some apart for validation; label each class in several places."
        )
    _, axis, start, stop = min(strips)

    training: list[Piece] = []
    validation: list[Piece] = []
    for piece in pieces:
        line = np.expand_dims(_positions(piece, axis, sites), 1 - axis)
        inside, near = (line >= start) & (line <= stop), (line >= start - GAP) & (line <= stop + GAP)
        if sites >= WHOLE_PICTURES:
            (validation if inside.all() else training).append(piece)
            continue
        validation.append(replace(piece, certainty=piece.certainty * inside))
        hidden = replace(piece, image=piece.image * ~inside[..., None], valid=piece.valid & ~inside)
        training.append(replace(hidden, certainty=piece.certainty * ~near))
    return [p for p in training if p.known.any()], [p for p in validation if p.known.any()]


def _positions(piece: Piece, axis: int, sites: int) -> np.ndarray:
    own = piece.corner[1 - axis] + np.arange(piece.valid.shape[axis])
    return piece.site * SITE_STRIDE + own * (sites < WHOLE_PICTURES)


def _strips(pieces: list[Piece], classes: int, axis: int, sites: int) -> list[tuple[float, int, int, int]]:
    """Strips across an axis, each with how far it is from holding a fair share of every class."""
    positions, index = np.unique(np.concatenate([_positions(p, axis, sites) for p in pieces]), return_inverse=True)
    counts = np.zeros((len(positions), classes))
    lines = [[((p.classes == n) & p.known).sum(1 - axis) for n in range(classes)] for p in pieces]
    np.add.at(counts, index, np.concatenate(lines, axis=1).T)
    shares = counts[:, counts.any(0)] / counts.sum(0)[counts.any(0)]
    middles = np.cumsum(shares.mean(1)) - shares.mean(1) / 2

    strips = []
    for start in np.linspace(0, 1 - SHARE, 9):
        held = np.flatnonzero((middles >= start) & (middles <= start + SHARE))
        taken = shares[held].sum(0)
        if taken[1:].any() and taken.max() < 0.75:
            # A strip at the edge leaves the training ground in one piece.
            cost = np.abs(np.log((taken + 0.01) / SHARE)).max() + 0.3 * (0 < start < 1 - SHARE)
            strips.append((float(cost), axis, int(positions[held[0]]), int(positions[held[-1]])))
    return strips
