"""Correcting split crowns by the planting distance: parts of one tree are merged, and hedges are cut up."""

import numpy as np

# Both are shares of the planting distance.
NEAREST_CENTRES = 0.6  # Touching crowns whose centres are closer than this are one tree.
SHORTEST_HEDGE = 1.5  # A crown is left whole if the diagonal of its bounding box is shorter than this.


def enforce_spacing(crowns: np.ndarray, spacing: float) -> np.ndarray:
    """New labels for the same pixels. `crowns` has the shape (rows, columns), and `spacing` is in pixels."""
    merged = _merge_close_crowns(crowns, spacing)
    return _cut_hedges(merged, spacing)


def _merge_close_crowns(crowns: np.ndarray, spacing: float) -> np.ndarray:
    """Agglomerative clustering by centroids. Each touching pair is tried once, the closest first."""
    count = crowns.max() + 1
    rows, columns = np.nonzero(crowns)
    labels = crowns[rows, columns]
    # Unlike centroids, these simply add up when two crowns merge.
    areas = np.bincount(labels, minlength=count)
    moments = np.column_stack([np.bincount(labels, rows, count), np.bincount(labels, columns, count)])
    owners = np.arange(count, dtype=crowns.dtype)

    def measure_distance(pair: np.ndarray) -> float:
        first, second = owners[pair]
        offset = moments[first] / areas[first] - moments[second] / areas[second]
        return float(np.hypot(*offset))

    for pair in sorted(_find_touching_pairs(crowns), key=measure_distance):
        kept, absorbed = owners[pair]
        if kept != absorbed and measure_distance(pair) < NEAREST_CENTRES * spacing:
            areas[kept] += areas[absorbed]
            moments[kept] += moments[absorbed]
            owners[owners == absorbed] = kept
    return owners[crowns]


def _find_touching_pairs(crowns: np.ndarray) -> np.ndarray:
    """Of shape (pairs, 2), with the lower label first."""
    stacked = crowns[1:], crowns[:-1]
    side_by_side = crowns[:, 1:], crowns[:, :-1]
    borders = []
    for here, there in (stacked, side_by_side):
        differ = here != there
        borders.append(np.column_stack([here[differ], there[differ]]))
    pairs = np.concatenate(borders)
    between_crowns = (pairs > 0).all(axis=1)
    return np.unique(np.sort(pairs[between_crowns], axis=1), axis=0)


def _cut_hedges(crowns: np.ndarray, spacing: float) -> np.ndarray:
    """A stretch of hedge is cut, across its length, into as many equal trees as were planted in it."""
    from scipy import ndimage  # Slow to import, and few jobs need it.

    cut = crowns.copy()
    next_label = crowns.max() + 1
    for label, box in enumerate(ndimage.find_objects(crowns), start=1):
        if box is None or np.hypot(*crowns[box].shape) < SHORTEST_HEDGE * spacing:
            continue
        pixels = np.argwhere(crowns[box] == label)
        across, along = _project_on_principal_axes(pixels)
        length = np.ptp(along) + 1
        # The end trees overhang by their radius, which is about half the hedge's width.
        between_end_trunks = length - np.ptp(across)
        trees = round(between_end_trunks / spacing) + 1
        if trees > 1:
            share_of_length = (along - along.min()) / length
            rows, columns = pixels.T
            cut[box][rows, columns] = next_label + (share_of_length * trees).astype(int)
            next_label += trees
    return cut


def _project_on_principal_axes(points: np.ndarray) -> np.ndarray:
    """Points of shape (n, 2) become two rows: their offsets along the minor axis, and along the major one."""
    offsets = points - points.mean(axis=0)
    _, axes = np.linalg.eigh(offsets.T @ offsets)
    return (offsets @ axes).T
