"""Which band is which: from the user, band names, colour tags or file names. Never from the count."""

import re
from collections.abc import Sequence
from pathlib import Path
from string.templatelib import Template

from rasterio.io import DatasetReader

from ....choices import SENSORS
from ....errors import InputError, Mention
from .files import display_name
from .radiometry import BANDS

ALPHA = "alpha"
SKIP, KEEP = "-", "auto"
# The first match wins, so that "red edge" and "near infra red" are not taken for red.
SPELLINGS = {
    "rededge": "red ?edge|re",
    "nir": "nir|(near ?)?infra ?red|near ?ir",
    "red": "red",
    "green": "green",
    "blue": "blue",
    ALPHA: "alpha",
}
INITIALS = {"r": "red", "g": "green", "b": "blue"}
EXAMPLE = t"{Mention('bands')} blue,green,red,rededge,nir (in file order; - skips one)"

Roles = list[str | None]  # One for each band of a file.


def named(name: str | None) -> str | None:
    """The role in a name such as "Red edge", "NIR_842" or "band 3: Red (668 nm)"."""
    words = " ".join(re.findall("[a-z]+", (name or "").lower()))
    if re.search(r"\b(thermal|lwir|swir|short ?wave|long ?wave)\b", words):  # These end in "infra red" too.
        return None
    found = (role for role, pattern in SPELLINGS.items() if re.search(rf"\b({pattern})\b", words))
    return next(found, INITIALS.get(words))


def by_name(dataset: DatasetReader, alpha: int | None) -> Roles:
    """The roles in the names of a file's bands, or in its own. `alpha` is the band known to be transparency."""
    data = [band for band in dataset.indexes if band != alpha]
    roles = [named(name) if band in data else ALPHA for band, name in enumerate(dataset.descriptions, 1)]
    if len(data) == 1 and roles[data[0] - 1] is None:
        # Producers end a file's name with its band; earlier words may be anything ("Red Hill").
        words = re.findall("[a-z]+", Path(display_name(dataset.name)).stem.lower())
        endings = (" ".join(words[-count:]) for count in (3, 2, 1))
        found = (r for end in endings for r in BANDS if re.fullmatch(SPELLINGS[r], end))
        roles[data[0] - 1] = next(found, None)
    return roles


def by_colour(dataset: DatasetReader, alpha: int | None) -> Roles | None:
    """Writers tag the first three bands of any stack as RGB, so tags count only in a plain picture."""
    tags = [ALPHA if band == alpha else named(tag.name) for band, tag in enumerate(dataset.colorinterp, 1)]
    four_bytes = sum(tag != ALPHA for tag in tags) == 4 and dataset.dtypes[0] == "uint8"
    return tags if None not in tags or four_bytes else None


def preset(sensor: str, count: int, from_opendronemap: bool) -> list[str]:
    """A sensor's order for this many bands. OpenDroneMap sorts every camera's bands in its own way."""
    words = SENSORS[sensor].split(",")
    if sensor == "opendronemap":
        return [word for word in words if word != "blue"] if count == 4 else words + [SKIP] * (count - len(words))
    order = [*SENSORS["opendronemap"].split(","), SKIP]
    return sorted(words, key=order.index) if from_opendronemap else words


def given(text: str | Sequence[str], found: list[Roles], option: Template) -> list[Roles]:
    """The user's roles for the bands of all files. Alpha bands need not be listed."""
    words = [word.strip() for word in (text.split(",") if isinstance(text, str) else text)]
    if unknown := [word for word in words if word not in (SKIP, KEEP) and named(word) is None]:
        raise InputError(f"{unknown[0]!r} is not a band role; use {', '.join(BANDS)}, alpha, {KEEP} or {SKIP}.")
    every = [role for roles in found for role in roles]
    data = sum(role != ALPHA for role in every)
    if len(words) not in (len(every), data):
        raise InputError(
            t"{option} lists {len(words)} bands but the mosaic has {data}; name each, as in {EXAMPLE}."
        )
    listed, taken = iter(words), {*map(named, words)}

    def chosen(own: str | None) -> str | None:
        if own == ALPHA:
            return (len(words) > data and named(next(listed))) or ALPHA
        word = next(listed)
        return own if word == KEEP and own not in taken else named(word)

    return [[chosen(role) for role in roles] for roles in found]
