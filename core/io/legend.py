"""The class legends: the names, numbers and colours of classes, alike for every job.

A legend is a tuple of class names, and a class's number is its place in it. Number 0 is always the background.
People label with many spellings and with numbers, so every value is first turned into a normalized name.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError, Mention

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

BACKGROUND = "background"
CANOPY = "canopy"
SOIL = "soil"  # What the legend of weeds calls the background.
CROP = "crop"
WEED = "weed"
OTHER = "other"  # The background where one class stands against all the rest.
IGNORED = "unlabelled"  # The name of labels that mark pixels to leave out.
UNNAMED = ""  # The name of polygons with no class field.

TREES = (BACKGROUND, CANOPY)
WEEDS = (SOIL, CROP, WEED)
UNLABELLED = 255  # The number of pixels that have no class.
MAX_CLASSES = 64

BACKGROUND_COLOUR = (225, 215, 195)
COLOURS = {CANOPY: (40, 170, 70), CROP: (40, 170, 70), WEED: (230, 40, 120)}
TAG = "CLASSES"  # Our class rasters carry their legend under this metadata key.

CLASS_FIELDS = ("class", "class_name", "classname", "class_id", "label", "category")  # The first found is taken.
SPELLINGS = {
    **dict.fromkeys(("0", SOIL, "ground", "_background_"), BACKGROUND),
    **dict.fromkeys(("tree", "trees", "crown", "crowns"), CANOPY),
    **dict.fromkeys(("__ignore__", str(UNLABELLED)), IGNORED),
    **dict.fromkeys(("", "none", "nan"), UNNAMED),
    "weeds": WEED,
    "crops": CROP,
}


def normalize_name(value: object) -> str:
    """One text for "Weed", "weeds " and "WEED", and one for 1 and 1.0."""
    words = str(value).lower().split()
    text = " ".join(words).removesuffix(".0")
    return SPELLINGS.get(text, text)


def drop_reserved(names: Collection[str]) -> set[str]:
    """The names that stand for a kind of object: not the background, ignored pixels or unnamed polygons."""
    return set(names) - {BACKGROUND, IGNORED, UNNAMED}


def is_trees(classes: Sequence[str]) -> bool:
    """Whether canopy is the only class, whatever the background is called."""
    return tuple(classes[1:]) == TREES[1:]


def parse_class_names(text: str | None) -> tuple[str, ...] | None:
    """The legend that a user gives as text, such as `soil,crop,weed`."""
    if not text:
        return None
    background, *others = (name.strip() for name in text.split(","))
    names = (background, *(name if name.isdecimal() else normalize_name(name) for name in others))
    are_distinct = len({normalize_name(name) for name in names}) == len(names)
    if not (are_distinct and all(names) and 2 <= len(names) <= MAX_CLASSES):
        raise InputError(
            t"{Mention('class_names')} is {text!r}; give different names, the background first: {','.join(WEEDS)}."
        )
    return names


def guess_class_names(names: Collection[str]) -> tuple[str, ...]:
    """A legend for labels that come with none. Numbers mean what they do in our class rasters."""
    names = drop_reserved(names)
    are_numbers = all(name.isdecimal() for name in names)
    highest = max(map(int, names), default=1) if are_numbers else len(names)
    if highest >= MAX_CLASSES:
        raise InputError(
            t"The labels' classes run to {highest}; number them from 0 to at most {MAX_CLASSES - 1}, "
            t"or choose the right field with {Mention('class_field')}."
        )
    if not are_numbers:
        background = SOIL if names.intersection(WEEDS) else BACKGROUND
        return background, *sorted(names)
    for known in (TREES, WEEDS):
        if highest == len(known) - 1:
            return known
    return BACKGROUND, *(str(number) for number in range(1, highest + 1))


def number_classes(classes: Sequence[str]) -> dict[str, int]:
    """The number of each normalized name that a legend accepts. Unnamed polygons are its last class."""
    numbers = {BACKGROUND: 0, IGNORED: UNLABELLED, UNNAMED: len(classes) - 1}
    numbers |= {str(number): number for number in range(len(classes))}
    numbers |= {normalize_name(name): number for number, name in enumerate(classes)}
    return numbers


def look_up_class(name: str, classes: Sequence[str], source: str | Mention) -> int:
    """The number of a normalized name. `source` is the file or the option that it came from."""
    numbers = number_classes(classes)
    if name not in numbers:
        raise InputError(
            t"{source} has the class {name!r}, which is none of {', '.join(classes)}; correct it, "
            t"or name the classes with {Mention('class_names')}."
        )
    return numbers[name]


def make_palette(classes: Sequence[str]) -> dict[int, tuple[int, ...]]:
    """Red, green and blue for each class number. Classes with no colour of their own get a fixed random one."""
    spare = np.random.default_rng(0).integers(40, 256, (len(classes), 3)).tolist()
    palette = {number: COLOURS.get(name, tuple(spare[number])) for number, name in enumerate(classes)}
    return palette | {0: BACKGROUND_COLOUR}


def pack_tags(classes: Sequence[str]) -> dict[str, str]:
    """A legend as a raster's metadata."""
    return {TAG: ",".join(classes)}


def unpack_tags(tags: Mapping[str, str]) -> tuple[str, ...]:
    """The legend in a raster's metadata. It is empty if there is none."""
    text = tags.get(TAG)
    return tuple(text.split(",")) if text else ()


def find_class_field(fields: pd.DataFrame, source: str, given: str | None = None) -> str | None:
    """The user's choice, a field with a usual name, or one whose values are class names."""
    by_lower_case = {name.lower(): name for name in fields}
    if given:
        if given.lower() not in by_lower_case:
            listed = ", ".join(by_lower_case) or "none"
            raise InputError(f"{source} has no field {given}; its fields are {listed}.")
        return by_lower_case[given.lower()]
    for usual in CLASS_FIELDS:
        if usual in by_lower_case:
            return by_lower_case[usual]
    for name, column in fields.items():
        is_text = column.dtype.kind == "O"
        if is_text and {CROP, WEED, CANOPY}.intersection(_normalize_column(column)):
            log.info("%s: classes are read from the field %s.", source, name)
            return name
    return None


def read_class_names(fields: pd.DataFrame, field: str, source: str) -> np.ndarray:
    """Each feature's normalized name. Where `vectorize` wrote both a number and a name, the name counts."""
    values = _normalize_column(fields[field])
    name_fields = [name for name in fields if name.lower() == "class_name"]
    if field.lower() != "class" or not name_fields:
        return values

    # After edits, a feature may have only one of the two. The features with both tell what each number means.
    features = list(zip(values, _normalize_column(fields[name_fields[0]]), strict=True))
    meanings = {(value, name) for value, name in features if value and name}
    name_of = dict(meanings)
    is_one_to_one = len(meanings) == len(name_of) == len(set(name_of.values()))
    if not is_one_to_one:
        raise InputError(f"The fields class and class_name of {source} disagree; correct them, or delete one.")
    return np.array([name or name_of.get(value, value) for value, name in features], object)


def _normalize_column(column: pd.Series) -> np.ndarray:
    texts = column.astype(str).fillna(UNNAMED)
    names = {text: normalize_name(text) for text in texts.unique()}
    return texts.map(names).to_numpy(object)
