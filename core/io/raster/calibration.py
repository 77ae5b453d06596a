"""Calibrating a field's bands on its own soil, so that the camera's gains and offsets do not matter.

Bare soil in sun and shade, wet and dry, lies on one line in the space of the bands: the soil line (Richardson and
Wiegand 1977). Each band gets the gain and the offset that make this line grey. Then the darkest ground is made
nearly black, which is dark-object subtraction (Chavez 1988). With near infrared, the contrast is then lowered
until leaves have their usual NDVI, so that one limit of NDVI parts plant from soil on any camera.

The line is measured in patches, and only those that hold both soil and plants have a say. So a lake, a roof or a
closed stand elsewhere in the mosaic changes nothing.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

# The values that a calibration gives to these, in every band.
SOIL_LEVEL = 0.4
DARK_LEVEL = 0.08

PATCH_PIXELS = 4096  # About this many of a patch's pixels are used.
FEWEST_PIXELS = 16
SOIL_SHARE = 0.4  # The least green pixels of a patch are taken as its soil.
LEAST_ROUGHNESS = 1e-3  # The soil's deviation over its mean. Compression can leave smooth soil with none.
ROUNDS = 3  # Of choosing the soil, and fitting the line to it.

# A patch's skew is how far its greenest pixels lie above the soil's limit, over how far the least green lie below.
SKEW_QUANTILES = (0.02, SOIL_SHARE, 0.995)
BARE_SKEW = 2.0  # Noise alone gives 1.6. From 1 above this, a patch has a full say.
BARE_WEIGHT = 0.01  # The say of a patch with no plants, which decides only on a bare field.

DARK_SHARE = 0.005  # A patch's dark end lies above this share of its pixels.
DARK_PATCH_SHARE = 0.15  # The mosaic's lies above this share of the patches'.
USUAL_TONES = 2.5  # A patch's soil lies within this many standard deviations of the mosaic's,
USUAL_ROUGHNESS = 1.8  # and is no more than this many times as rough.
LEAST_DEPTH = 1.0  # Standard deviations of the soil, from its mean down to the dark end.
# Smooth soil has no shadows to show what black is, and stretching its colours would make some of it green.
MOST_STRETCH = 1.25  # Of contrast, in red, green and blue: the least stretched of them gains no more than this.
BARE_CONTRAST = 0.45  # Where no patch shows leaves, the contrast is lowered to this share.
BARE_TO_LEAFY = (0.14, 0.22)  # The calibrated greenness of a mosaic's greenest pixels, without and with leaves.

# Colours are taken as linear if the soil exceeds both limits. Linear ones that do not are near enough to a photo.
LINEAR_LOPSIDEDNESS = 2.0
LINEAR_ROUGHNESS = 0.35  # Its deviation over its mean.
LOPSIDED_QUANTILES = (0.02, 0.5, 0.98)
DISPLAY_GAMMA = 2.2

# With near infrared. Its values are then about those of a camera's raw counts.
SOIL_NIR_OVER_RED = 0.72
LEAF_RATIO = 6.5  # Near infrared over red on the greenest leaves, at most, as a multiple of that on soil.


class Calibration(NamedTuple):
    """A gain and an offset for each band, by its role. The raw values are first raised to the `exponent`."""

    gains: Mapping[str, float]
    offsets: Mapping[str, float]
    exponent: float = 1.0

    def apply(self, bands: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        if self.exponent != 1:
            bands = {role: bands[role].clip(min=0) ** self.exponent for role in self.gains}
        return {role: bands[role] * gain + self.offsets[role] for role, gain in self.gains.items()}


class _Soil(NamedTuple):
    """The soil of one patch. The arrays have a raw value for each band."""

    mean: np.ndarray
    deviation: np.ndarray
    darkest: np.ndarray  # Of the whole patch.
    greenest: np.ndarray  # The mean of the greenest pixels.
    weight: float
    lopsidedness: float  # How far its brightest pixels lie above the median, over how far the darkest lie below.


def calibrate_camera(patches: Sequence[np.ndarray], roles: Sequence[str]) -> Calibration:
    """`calibrate_on_soil`, after giving linear colours the tone curve of a photograph, which the models know."""
    soils = _find_soils(patches, roles)
    if "nir" in roles or not _is_linear(soils):
        return _fit_soil_line(soils, roles)
    exponent = 1 / DISPLAY_GAMMA
    encoded = [patch.clip(min=0) ** exponent for patch in patches]
    return calibrate_on_soil(encoded, roles)._replace(exponent=exponent)


def calibrate_on_soil(patches: Iterable[np.ndarray], roles: Sequence[str]) -> Calibration:
    """Each patch holds the valid pixels of a few square metres, as (bands, pixels) in the order of `roles`."""
    return _fit_soil_line(_find_soils(patches, roles), roles)


def _fit_soil_line(soils: Sequence[_Soil], roles: Sequence[str]) -> Calibration:
    if not soils:
        return Calibration(dict.fromkeys(roles, 0.0), dict.fromkeys(roles, SOIL_LEVEL))
    means, deviations, darkest, greenest, weights, _ = map(np.array, zip(*soils, strict=True))

    def pool(values: np.ndarray, share: float = 0.5) -> np.ndarray:
        return np.quantile(values, share, axis=0, weights=weights, method="inverted_cdf")

    # Rough and smooth soil differ in their deviations, but not in the ratios between those.
    roughness = np.exp(np.log(deviations).mean(axis=1, keepdims=True))
    deviation = pool(deviations / roughness) * pool(roughness)
    mean = pool(means)
    # On a shore or beside a roof, a patch's darkest pixels are no shadows on the soil.
    is_off_tone = (np.abs(means - mean) > USUAL_TONES * deviation).any(axis=1)
    is_rough = roughness[:, 0] > USUAL_ROUGHNESS * pool(roughness)
    weights[is_off_tone | is_rough] *= BARE_WEIGHT
    dark_ends = ((darkest - mean) / deviation).min(axis=1)
    depth = max(-float(pool(dark_ends, DARK_PATCH_SHARE)), LEAST_DEPTH)

    contrast = (SOIL_LEVEL - DARK_LEVEL) / depth  # For one standard deviation of the soil.
    balance = np.ones(len(roles))
    if "nir" in roles:
        leaves = dict(zip(roles, pool((greenest - mean) / deviation), strict=True))
        excess = leaves["nir"] - LEAF_RATIO * leaves["red"]
        contrast = min(contrast, SOIL_LEVEL * (LEAF_RATIO - 1) / max(excess, 1e-6))
        balance[roles.index("nir")] = SOIL_NIR_OVER_RED
    elif (roughest := (mean / deviation).min()) > 0:
        contrast = min(contrast, MOST_STRETCH * SOIL_LEVEL / roughest)
        most_green = contrast * (((greenest - mean) / deviation) @ weigh_greenness(roles)).max()
        contrast *= float(np.interp(most_green, BARE_TO_LEAFY, (BARE_CONTRAST, 1)))

    gains = balance * contrast / deviation
    offsets = balance * SOIL_LEVEL - gains * mean
    return Calibration(
        dict(zip(roles, gains.tolist(), strict=True)), dict(zip(roles, offsets.tolist(), strict=True))
    )


def weigh_greenness(roles: Sequence[str]) -> np.ndarray:
    """The weight of each band in a measure that is 0 on grey, and higher on plants."""
    weights = {"nir": 1, "red": -1} if "nir" in roles else {"green": 2, "red": -1, "blue": -1}
    return np.array([weights.get(role, 0) for role in roles], float)


def _is_linear(soils: Sequence[_Soil]) -> bool:
    """Where values are in proportion to the light, soil has a high contrast, and a long tail of bright pixels."""
    if not soils:
        return False
    measures = [(soil.lopsidedness, soil.deviation.sum() / max(soil.mean.sum(), 1e-12)) for soil in soils]
    weights = [soil.weight for soil in soils]
    lopsidedness, roughness = np.quantile(measures, 0.5, axis=0, weights=weights, method="inverted_cdf")
    return bool(lopsidedness > LINEAR_LOPSIDEDNESS and roughness > LINEAR_ROUGHNESS)


def _find_soils(patches: Iterable[np.ndarray], roles: Sequence[str]) -> list[_Soil]:
    band_weights = weigh_greenness(roles)
    return [soil for patch in patches if (soil := _find_soil(patch, band_weights))]


def _find_soil(patch: np.ndarray, band_weights: np.ndarray) -> _Soil | None:
    """None if the patch is too small, or if one of its bands has a single value."""
    stride = patch.shape[1] // PATCH_PIXELS | 1  # Odd, so that it does not keep to the same columns.
    values = patch[:, ::stride].astype(float)
    if values.shape[1] < FEWEST_PIXELS or not np.ptp(values, axis=1).all():
        return None
    soil = values
    for _ in range(ROUNDS):
        mean = soil.mean(axis=1)
        deviation = np.maximum(soil.std(axis=1), LEAST_ROUGHNESS * np.abs(mean) + 1e-12)
        greenness = (band_weights / deviation) @ values
        lowest, limit, highest = np.quantile(greenness, SKEW_QUANTILES)
        soil = values[:, greenness <= limit]

    skew = (highest - limit) / max(limit - lowest, 1e-6)
    if skew < BARE_SKEW:
        mean, deviation = values.mean(axis=1), values.std(axis=1)
    weight = float(np.clip(skew - BARE_SKEW, BARE_WEIGHT, 1))
    darkest = np.quantile(values, DARK_SHARE, axis=1)
    greenest = values[:, greenness >= highest].mean(axis=1)
    brightness = (soil / deviation[:, None]).sum(axis=0)
    dark, middle, bright = np.quantile(brightness, LOPSIDED_QUANTILES)
    return _Soil(mean, deviation, darkest, greenest, weight, (bright - middle) / max(middle - dark, 1e-6))
