"""Measuring how far a mosaic's bands are out of register, as those of a camera with several lenses can be.

Plants are bright in NIR and dark in red, while soil is alike in both, so the values themselves do not correlate.
Edges lie in the same places and run the same way, though. So this correlates normalized gradient fields (Haber and
Modersitzki 2006), with each gradient's angle doubled so that its sign does not count, and pools all the patches.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np

from .patches import CELL_SIDE, Patch
from .resample import FULL_COVER

type Shift = tuple[float, float]  # Across and down, in pixels.

# Where no majority of the bands agree, the earliest of these stays put.
REFERENCE_ORDER = ("red", "green", "blue", "rededge", "nir")

# These are in pixels of the file, or of the patches if those are coarser.
SEARCH_RADIUS = 12
MIN_SHIFT = 0.9  # Cameras' own software leaves up to about this much, and it does little harm.
BACKGROUND_SIGMA = 3  # Crop rows and whole plants correlate over wider hills than this, which are taken away.
NOISE_RADIUS = 32  # The correlations within this distance show how high a peak can be by chance.

MIN_ENLARGEMENT = 1.3  # Patches that were enlarged more than this are shrunk back first.
MIN_PEAK = 8  # In standard deviations of those correlations. Real imagery reaches about 30.
MAX_RIVAL = 0.6  # Any other peak must be lower than this share of the highest.
NEIGHBOURS = np.ones((3, 3), np.uint8)


def measure_shifts(patches: Sequence[Patch], enlargement: float = 1) -> dict[str, Shift]:
    """How far each band that is clearly out of register lies from the others, in pixels of the patches.

    `enlargement` is the number of those pixels across one of the file's.
    """
    roles = [role for role in REFERENCE_ORDER if patches and role in patches[0].bands]
    if len(roles) < 2:
        return {}
    step = enlargement if enlargement > MIN_ENLARGEMENT else 1
    offsets: dict[str, dict[str, np.ndarray]] = {role: {} for role in roles}
    for (first, second), correlation in _correlate_pairs(patches, roles, step).items():
        peak = _find_clear_peak(correlation)
        if peak is not None:
            offsets[first][second] = peak
            offsets[second][first] = -peak

    def count_agreeing(role: str) -> int:
        return sum(math.hypot(*offset) < MIN_SHIFT for offset in offsets[role].values())

    reference = max(roles, key=count_agreeing)
    return {
        role: (float(across * step), float(down * step))
        for role, (across, down) in offsets[reference].items()
        if math.hypot(across, down) >= MIN_SHIFT
    }


def _correlate_pairs(patches: Sequence[Patch], roles: list[str], step: float) -> dict[tuple[str, str], np.ndarray]:
    """The cross-correlation of each two bands' edges, summed over the patches. No shift is at the centre."""
    sums = {pair: np.zeros((CELL_SIDE, CELL_SIDE, 2), np.float32) for pair in combinations(roles, 2)}
    for patch in patches:
        if min(patch.valid.shape) < SEARCH_RADIUS * step:
            continue
        # The rim of the valid ground is an edge that all bands share, whatever their shifts.
        whole = _shrink(patch.valid.astype(np.float32), step) >= FULL_COVER
        inner = cv2.erode(whole.astype(np.uint8), NEIGHBOURS, borderValue=0) > 0
        if not inner.any():
            continue
        spectra = {role: _transform_edges(_shrink(patch.bands[role], step), inner) for role in roles}
        for (first, second), total in sums.items():
            total += cv2.mulSpectrums(spectra[second], spectra[first], 0, conjB=True)
    return {pair: np.fft.fftshift(cv2.idft(total)[..., 0]) for pair, total in sums.items()}


def _shrink(image: np.ndarray, step: float) -> np.ndarray:
    return cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)


def _transform_edges(band: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """The Fourier transform of a band's normalized gradient field, with real and imaginary parts last."""
    across = cv2.Scharr(band, cv2.CV_32F, 1, 0)
    down = cv2.Scharr(band, cv2.CV_32F, 0, 1)
    with np.errstate(over="ignore", invalid="ignore"):  # A float band may hold stray values of any size.
        gradient = (across + 1j * down) * inner
        typical = float(np.abs(gradient).sum() / np.count_nonzero(inner))
    field = np.zeros((CELL_SIDE, CELL_SIDE), np.complex64)
    if 0 < typical < math.inf:
        # Squaring doubles the angle. Edges that are weaker than the typical one fade out, since they may be noise.
        relative = gradient / typical
        height, width = band.shape
        field[:height, :width] = relative**2 * (1 / (np.abs(relative) ** 2 + 1))
    return cv2.dft(field.view(np.float32).reshape(CELL_SIDE, CELL_SIDE, 2))


def _find_clear_peak(correlation: np.ndarray) -> np.ndarray | None:
    """The shift, across and down, at which the correlation peaks; None if it is not clear."""
    sharp = correlation - cv2.GaussianBlur(correlation, (0, 0), BACKGROUND_SIGMA)
    surroundings = _crop_centre(sharp, NOISE_RADIUS)
    chance = surroundings.std()

    is_summit = surroundings == cv2.dilate(surroundings, NEIGHBOURS)
    heights = np.sort(surroundings[is_summit])
    row, column = np.unravel_index(surroundings.argmax(), surroundings.shape)
    shift = np.array([column, row]) - NOISE_RADIUS
    rival = heights[:-1].max(initial=0)
    if np.abs(shift).max() > SEARCH_RADIUS or heights[-1] <= MIN_PEAK * chance or rival > MAX_RIVAL * heights[-1]:
        return None
    across = _locate_vertex(*surroundings[row, column - 1 : column + 2])
    down = _locate_vertex(*surroundings[row - 1 : row + 2, column])
    return shift + np.array([across, down])


def _crop_centre(image: np.ndarray, radius: int) -> np.ndarray:
    middle = slice(CELL_SIDE // 2 - radius, CELL_SIDE // 2 + radius + 1)
    return image[middle, middle]


def _locate_vertex(before: float, peak: float, after: float) -> float:
    """How far from the middle one of three samples the parabola through them peaks."""
    return (after - before) / (2 * (2 * peak - before - after))
