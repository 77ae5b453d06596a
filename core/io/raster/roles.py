"""Reading band roles, such as red or nir, from the user's words, band names, file names and colour tags.

A role is never guessed from the number of bands.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from string.templatelib import Template

from rasterio.io import DatasetReader

from ....choices import SENSORS
from ....errors import InputError, Mention
from .files import display_name
from .radiometry import BANDS

Roles = list[str | None]  # One for each band of a file. None is a band that is unknown or not used.

ALPHA = "alpha"
SKIP = "-"  # The user's word for a band that is not to be used.
KEEP = "auto"  # The user's word for a band that keeps the role that its file states.
BANDS_EXAMPLE = t"{Mention('bands')} blue,green,red,rededge,nir (in file order; - skips one)"

# The first match wins, so that "red edge" and "near infra red" are not taken for red.
SPELLINGS = {
    "rededge": "red ?edge|re",
    "nir": "nir|(near ?)?infra ?red|near ?ir",
    "red": "red",
    "green": "green",
    "blue": "blue",
    ALPHA: "alpha",
}
MAX_SPELLING_WORDS = 3  # As in "near infra red".
OTHER_INFRARED = "thermal|lwir|swir|short ?wave|long ?wave"  # The names of these may end in "infra red" too.
INITIALS = {"r": "red", "g": "green", "b": "blue"}  # These count only as a whole name.


def parse_role(name: str | None) -> str | None:
    """The role in a name such as "Red edge", "NIR_842" or "band 3: Red (668 nm)"."""
    text = " ".join(_split_words(name or ""))
    if re.search(rf"\b({OTHER_INFRARED})\b", text):
        return None
    for role, pattern in SPELLINGS.items():
        if re.search(rf"\b({pattern})\b", text):
            return role
    return INITIALS.get(text)


def _parse_file_name(path: str) -> str | None:
    """The role that ends a file's name, where producers put it. Other words may be anything, as in "Red Hill"."""
    words = _split_words(Path(display_name(path)).stem)
    for count in range(MAX_SPELLING_WORDS, 0, -1):
        ending = " ".join(words[-count:])
        for role in BANDS:
            if re.fullmatch(SPELLINGS[role], ending):
                return role
    return None


def _split_words(text: str) -> list[str]:
    return re.findall("[a-z]+", text.lower())


def read_roles_from_names(dataset: DatasetReader, alpha: int | None) -> Roles:
    """The roles in the bands' names, or in the name of a file of one band. `alpha` is the transparency band."""
    roles = [ALPHA if band == alpha else parse_role(name) for band, name in enumerate(dataset.descriptions, 1)]
    data_bands = [band for band in dataset.indexes if band != alpha]
    if len(data_bands) == 1:
        index = data_bands[0] - 1
        roles[index] = roles[index] or _parse_file_name(dataset.name)
    return roles


def read_roles_from_tags(dataset: DatasetReader, alpha: int | None) -> Roles | None:
    """The roles in the colour tags, or None if those cannot be trusted.

    Writers tag the first three bands of any stack as RGB. So tags count only in a plain picture: one where every
    band has a tag, or one with four bands of bytes.
    """
    roles = [ALPHA if band == alpha else parse_role(tag.name) for band, tag in enumerate(dataset.colorinterp, 1)]
    is_fully_tagged = None not in roles
    is_four_bytes = count_data_bands(roles) == 4 and dataset.dtypes[0] == "uint8"
    return roles if is_fully_tagged or is_four_bytes else None


def count_data_bands(roles: Roles) -> int:
    return len(roles) - roles.count(ALPHA)


def has_spectral_band(roles: Roles) -> bool:
    return any(role in BANDS for role in roles)


def list_sensor_bands(sensor: str, band_count: int, from_opendronemap: bool) -> list[str]:
    """A sensor's band list, in file order. OpenDroneMap sorts every camera's bands in its own way."""
    words = SENSORS[sensor].split(",")
    if sensor == "opendronemap":
        if band_count == 4:
            return [word for word in words if word != "blue"]
        return words + [SKIP] * (band_count - len(words))
    if from_opendronemap:
        order = [*SENSORS["opendronemap"].split(","), SKIP]
        return sorted(words, key=order.index)
    return words


def apply_band_list(band_list: str | Sequence[str], stated: list[Roles], option: Template) -> list[Roles]:
    """The roles of each file's bands, from one list for all files. The list may leave out the alpha bands.

    `stated` are the roles that the files state themselves. `option` is where the list came from, for messages.
    """
    words = _split_band_list(band_list)
    all_stated = [role for roles in stated for role in roles]
    data_band_count = count_data_bands(all_stated)
    if len(words) not in (len(all_stated), data_band_count):
        raise InputError(
            t"{option} lists {len(words)} bands but the mosaic has {data_band_count}; "
            t"name each, as in {BANDS_EXAMPLE}."
        )
    lists_alpha = len(words) > data_band_count
    listed_roles = {parse_role(word) for word in words}
    remaining_words = iter(words)

    def choose_role(stated_role: str | None) -> str | None:
        if stated_role == ALPHA and not lists_alpha:
            return ALPHA
        word = next(remaining_words)
        if stated_role == ALPHA:  # It stays transparency unless it is given another role.
            return parse_role(word) or ALPHA
        if word == KEEP and stated_role not in listed_roles:
            return stated_role
        return parse_role(word)

    return [[choose_role(role) for role in roles] for roles in stated]


def _split_band_list(band_list: str | Sequence[str]) -> list[str]:
    entries = band_list.split(",") if isinstance(band_list, str) else band_list
    words = [entry.strip() for entry in entries]
    for word in words:
        if word not in (SKIP, KEEP) and parse_role(word) is None:
            raise InputError(f"{word!r} is not a band role; use {', '.join(BANDS)}, alpha, {KEEP} or {SKIP}.")
    return words
