"""Settling the role of each band of a flight, and checking it against what the pixels show."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.io import DatasetReader

from ....errors import InputError, Mention, Message
from . import roles, survey
from .files import display_name, open_raster
from .radiometry import BANDS
from .roles import ALPHA, Roles

log = logging.getLogger(__name__)
COLOURS = ("red", "green", "blue")
MOST_PATCHES, FEWEST_PIXELS = 24, 1000
# Over a patch of true colour, the colours rise and fall together. Near infrared goes its own way over plants.
TOGETHER = 0.3
PLANT_NDVI, PLANT_SHARE = 0.15, 0.003
INFRARED_PATCHES = 0.25  # Not more, since bare ground shows nothing.
LEAF_GREEN = 1.2  # Green over the other two colours.
SAME_DETAIL = 0.6  # Two optical bands show the same fine detail. A thermal one is far too coarse to.


@dataclass(frozen=True)
class BandFile:
    path: str
    listing: str
    named: Roles
    tagged: Roles | None  # By its colour tags, if it has no names and those can be trusted.
    alpha: int | None
    from_opendronemap: bool

    @classmethod
    def open(cls, path: str) -> BandFile:
        with open_raster(path) as dataset:
            alpha = survey.alpha_band(dataset)
            named = roles.by_name(dataset, alpha)
            tagged = None if {*named} & {*BANDS} else roles.by_colour(dataset, alpha)
            names = ", ".join(name or "unnamed" for name in dataset.descriptions)
            by_odm = dataset.tags().get("TIFFTAG_SOFTWARE", "").startswith("ODM")
            return cls(
                path, f"{display_name(path)} ({dataset.count} bands: {names})", named, tagged, alpha, by_odm
            )


def assign_roles(files: list[BandFile], band_roles: str | Sequence[str] | None, sensor: str) -> list[Roles]:
    """The roles of each file's bands: the user's, or their names, or a sensor's order, or their colour tags."""
    stated = [file.tagged or file.named for file in files]
    if band_roles:
        found = roles.given(band_roles, stated, t"{Mention('bands')}")
    elif sensor != "auto":
        found = _by_sensor(sensor, files, stated)
    else:
        found = stated
        for file, own in zip(files, found, strict=True):
            _check_stated(file, own)

    for file, own in zip(files, found, strict=True):
        if file.alpha and (role := own[file.alpha - 1]) in BANDS:
            with open_raster(file.path) as dataset:
                if survey.is_transparency(dataset, file.alpha):
                    raise InputError(
                        t"Band {file.alpha} of {file.listing} holds transparency, not {role}; "
                        t"check {Mention('sensor')} or {Mention('bands')} against the file's other bands."
                    )
    every = [role for own in found for role in own]
    if twice := [role for role in BANDS if every.count(role) > 1]:
        raise InputError(
            t"More than one band is {twice[0]} in {' and '.join(file.listing for file in files[:4])}. Several "
            t"files must be the tiles or the bands of one flight; choose bands as in {roles.EXAMPLE}."
        )
    if not {*every} & {*BANDS}:
        raise InputError(t"{Mention('bands')} skips every band; name them, as in {roles.EXAMPLE}.")
    return found


def _by_sensor(sensor: str, files: list[BandFile], stated: list[Roles]) -> list[Roles]:
    """A sensor's order fills in for names, and never overrules them."""
    names = [role for file in files for role in file.named if role != ALPHA]
    order = roles.preset(sensor, len(names), all(file.from_opendronemap for file in files))
    agrees = len(order) == len(names) and all(
        name in (None, word) for name, word in zip(names, order, strict=True)
    )
    if any(names) and not agrees:
        log.info(Message(t"The bands have names of their own, so {Mention('sensor')} is not used."))
        return [file.named for file in files]
    found = roles.given(order, stated, t"{Mention('sensor')} {sensor}")
    if sensor == "micasense-thermal" and not any(names) and len(files) == 1 and _last_is_optical(files[0].path):
        raise InputError(
            t"The sixth band of {display_name(files[0].path)} is not thermal. "
            t"If the camera has a panchromatic band, "
            t"give {Mention('sensor')} rededge-p; or name the bands, as in {roles.EXAMPLE}."
        )
    return found


def _check_stated(file: BandFile, own: Roles) -> None:
    if len([role for role in own if role != ALPHA]) == 1 and not {*own} & {*BANDS}:
        raise InputError(
            t"Cannot tell which band is which in {file.listing}. An index or a grey picture is not enough: give "
            t"the mosaic, or its bands' files, such as near infrared and red, "
            t"and name them with {Mention('bands')}."
        )
    if not {*own} & {*BANDS}:
        raise InputError(
            t"Cannot tell which band is which in {file.listing}; give {Mention('sensor')}, or name them, "
            t"as in {roles.EXAMPLE}."
        )
    if file.tagged and {*COLOURS} <= {*own} and _is_false_colour(file.path, [own.index(c) + 1 for c in COLOURS]):
        raise InputError(
            t"{display_name(file.path)} is saved as RGB, but its plants are in false colour; "
            t"name its bands, as in "
            t"{Mention('bands')} red,green,nir or {Mention('bands')} nir,red,green. "
            t"If it is true colour, give {Mention('sensor')} rgb."
        )


def _is_false_colour(path: str, bands: list[int]) -> bool:
    """Whether, in many patches, the first or the last colour behaves as near infrared does."""
    with open_raster(path) as dataset:
        votes = [_shows_infrared(*patch[:, patch.all(0)]) for patch in _patches(dataset, bands)]
    return sum(votes) > INFRARED_PATCHES * len(votes)


def _shows_infrared(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> bool:
    leaves = (green > LEAF_GREEN * np.maximum(red, blue)).mean()
    for infrared, visible in ((red, green), (red, blue), (blue, red)):
        bright = (infrared > np.median(infrared)) & (visible < np.median(visible))
        plants = bright & (infrared - visible > PLANT_NDVI * (infrared + visible))
        if plants.mean() > max(PLANT_SHARE, 2 * leaves) and _correlation(*np.log([infrared, visible])) < TOGETHER:
            return True
    return False


def _last_is_optical(path: str) -> bool:
    with open_raster(path) as dataset:
        details = [
            np.diff(patch)[:, patch.all(0)[:, 1:] & patch.all(0)[:, :-1]] for patch in _patches(dataset, [5, 6])
        ]
    return bool(details) and np.median([_correlation(*pair) for pair in details]) > SAME_DETAIL


def _patches(dataset: DatasetReader, bands: list[int]) -> Iterator[np.ndarray]:
    """Pixels from all over the file. Those that are empty, black or saturated are 0."""
    group = next(survey.patches(dataset))
    for window in group[:: max(1, len(group) // MOST_PATCHES)]:
        values = np.nan_to_num(dataset.read(bands, window=window.gdal, out_dtype=np.float32)).clip(0)
        values *= (values < values.max()).any(0) & (values != dataset.nodata)
        if np.count_nonzero(values.all(0)) >= FEWEST_PIXELS:
            yield values


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """1 if either is flat."""
    return float(np.corrcoef(first, second)[0, 1]) if len(first) and np.ptp(first) and np.ptp(second) else 1.0
