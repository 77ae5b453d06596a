"""Settling the role of each band of a flight, and refusing roles that cannot be right."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from ....errors import InputError, Mention, Message
from .band_checks import is_false_colour, share_fine_detail
from .files import display_name, open_raster
from .radiometry import BANDS
from .roles import (
    ALPHA,
    BANDS_EXAMPLE,
    Roles,
    apply_band_list,
    count_data_bands,
    has_spectral_band,
    list_sensor_bands,
    read_roles_from_names,
    read_roles_from_tags,
)
from .survey import find_alpha_band, is_transparency

log = logging.getLogger(__name__)
RGB = ("red", "green", "blue")
MAX_FILES_NAMED = 4  # In one message.


@dataclass(frozen=True)
class BandFile:
    """What one file says about its bands."""

    path: str
    description: str  # For messages: its name, and its bands' names.
    named_roles: Roles
    tagged_roles: Roles | None  # By its colour tags, if it has no names and those can be trusted.
    alpha: int | None  # A band number.
    from_opendronemap: bool

    @classmethod
    def open(cls, path: str) -> BandFile:
        with open_raster(path) as dataset:
            alpha = find_alpha_band(dataset)
            named_roles = read_roles_from_names(dataset, alpha)
            band_names = ", ".join(name or "unnamed" for name in dataset.descriptions)
            return cls(
                path,
                description=f"{display_name(path)} ({dataset.count} bands: {band_names})",
                named_roles=named_roles,
                tagged_roles=None if has_spectral_band(named_roles) else read_roles_from_tags(dataset, alpha),
                alpha=alpha,
                from_opendronemap=dataset.tags().get("TIFFTAG_SOFTWARE", "").startswith("ODM"),
            )

    @property
    def stated_roles(self) -> Roles:
        return self.tagged_roles or self.named_roles


def assign_roles(files: list[BandFile], band_roles: str | Sequence[str] | None, sensor: str) -> list[Roles]:
    """The roles of each file's bands.

    The user's `band_roles` come first, then the bands' names, then the `sensor`'s order, and last the colour tags.
    """
    stated = [file.stated_roles for file in files]
    if band_roles:
        assigned = apply_band_list(band_roles, stated, t"{Mention('bands')}")
    elif sensor != "auto":
        assigned = _assign_by_sensor(files, sensor)
    else:
        for file in files:
            _check_stated_roles(file)
        assigned = stated

    for file, roles in zip(files, assigned, strict=True):
        _check_alpha_band(file, roles)
    _check_flight(files, [role for roles in assigned for role in roles])
    return assigned


def _assign_by_sensor(files: list[BandFile], sensor: str) -> list[Roles]:
    """A sensor's order fills in for names, and never overrules them."""
    names = [role for file in files for role in file.named_roles if role != ALPHA]
    order = list_sensor_bands(sensor, len(names), all(file.from_opendronemap for file in files))
    if any(names) and not _fits_order(names, order):
        log.info(Message(t"The bands have names of their own, so {Mention('sensor')} is not used."))
        return [file.named_roles for file in files]

    assigned = apply_band_list(order, [file.stated_roles for file in files], t"{Mention('sensor')} {sensor}")
    # Six unnamed bands may also be from a camera with a panchromatic band, whose order is different.
    may_be_panchromatic = sensor == "micasense-thermal" and not any(names) and len(files) == 1
    if may_be_panchromatic and share_fine_detail(files[0].path, first_band=5, second_band=6):
        raise InputError(
            t"The sixth band of {display_name(files[0].path)} is not thermal. If the camera has a panchromatic "
            t"band, give {Mention('sensor')} rededge-p; or name the bands, as in {BANDS_EXAMPLE}."
        )
    return assigned


def _fits_order(names: Roles, order: list[str]) -> bool:
    if len(names) != len(order):
        return False
    return all(name is None or name == expected for name, expected in zip(names, order, strict=True))


def _check_stated_roles(file: BandFile) -> None:
    """With no word from the user, a file must state its roles, and be in true colour if it is tagged so."""
    roles = file.stated_roles
    if not has_spectral_band(roles):
        if count_data_bands(roles) == 1:
            raise InputError(
                t"Cannot tell which band is which in {file.description}. An index or a grey picture is not "
                t"enough: give the mosaic, or its bands' files, such as near infrared and red, "
                t"and name them with {Mention('bands')}."
            )
        raise InputError(
            t"Cannot tell which band is which in {file.description}; give {Mention('sensor')}, or name them, "
            t"as in {BANDS_EXAMPLE}."
        )
    is_tagged_rgb = file.tagged_roles and all(colour in roles for colour in RGB)
    if is_tagged_rgb and is_false_colour(file.path, [roles.index(colour) + 1 for colour in RGB]):
        raise InputError(
            t"{display_name(file.path)} is saved as RGB, but its plants are in false colour; name its bands, "
            t"as in {Mention('bands')} red,green,nir or {Mention('bands')} nir,red,green. "
            t"If it is true colour, give {Mention('sensor')} rgb."
        )


def _check_alpha_band(file: BandFile, roles: Roles) -> None:
    """A band that is marked as alpha may be given another role, but not if it really holds transparency."""
    if not file.alpha:
        return
    role = roles[file.alpha - 1]
    if role not in BANDS:
        return
    with open_raster(file.path) as dataset:
        if is_transparency(dataset, file.alpha):
            raise InputError(
                t"Band {file.alpha} of {file.description} holds transparency, not {role}; "
                t"check {Mention('sensor')} or {Mention('bands')} against the file's other bands."
            )


def _check_flight(files: list[BandFile], all_roles: Roles) -> None:
    """Among all the files there must be some role, and none twice."""
    for role in BANDS:
        if all_roles.count(role) > 1:
            descriptions = " and ".join(file.description for file in files[:MAX_FILES_NAMED])
            raise InputError(
                t"More than one band is {role} in {descriptions}. Several files must be the tiles or the bands "
                t"of one flight; choose bands as in {BANDS_EXAMPLE}."
            )
    if not has_spectral_band(all_roles):
        raise InputError(t"{Mention('bands')} skips every band; name them, as in {BANDS_EXAMPLE}.")
