"""Correcting split crowns by the planting distance."""

import numpy as np

NEAREST = 0.6  # As a share of the planting distance: touching crowns with closer centres are one tree.


def enforce_spacing(crowns: np.ndarray, spacing: float) -> np.ndarray:
    """`spacing` is in pixels."""
    return _cut(_merged(crowns, spacing), spacing)


def _merged(crowns: np.ndarray, spacing: float) -> np.ndarray:
    count, (rows, columns) = crowns.max() + 1, np.nonzero(crowns)
    sums = np.column_stack(
        [np.bincount(crowns[rows, columns], part, count) for part in (rows, columns, None)]
    ).astype(float)
    sides = np.hstack(
        [np.stack([a[a != b], b[a != b]]) for a, b in ((crowns[1:], crowns[:-1]), (crowns[:, 1:], crowns[:, :-1]))]
    )
    owners = np.arange(count, dtype=crowns.dtype)

    def apart(pair: np.ndarray) -> float:
        first, second = sums[owners[pair]]
        return float(np.hypot(*(first[:2] / first[2] - second[:2] / second[2])))

    for pair in sorted(np.unique(np.sort(sides[:, sides.all(0)], axis=0), axis=1).T, key=apart):
        kept, gone = owners[pair]
        if kept != gone and apart(pair) < NEAREST * spacing:
            sums[kept] += sums[gone]
            owners[owners == gone] = kept
    return owners[crowns]


def _cut(crowns: np.ndarray, spacing: float) -> np.ndarray:
    """A stretch of hedge becomes as many trees as were planted in it."""
    from scipy import ndimage  # Slow to import, and few jobs need it.

    cut, unused = crowns.copy(), crowns.max() + 1
    for number, box in enumerate(ndimage.find_objects(crowns), 1):
        if box is None or np.hypot(*crowns[box].shape) < 1.5 * spacing:
            continue
        pixels = np.argwhere(crowns[box] == number)
        offsets = pixels - pixels.mean(0)
        across, along = (offsets @ np.linalg.eigh(offsets.T @ offsets)[1]).T
        # The end trees overhang by their radius, which is about half the hedge's width.
        length = np.ptp(along) + 1
        parts = round((length - np.ptp(across)) / spacing) + 1
        if parts > 1:
            cut[box][tuple(pixels.T)] = unused + ((along - along.min()) / length * parts).astype(int)
            unused += parts
    return cut
