"""From the values that people label with to class names and numbers, alike for every job."""

import logging
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from ...errors import InputError, Mention

log = logging.getLogger(__name__)
CLASS_FIELDS = ("class", "class_name", "classname", "class_id", "label", "category")
TREES, WEEDS = ("background", "canopy"), ("soil", "crop", "weed")
UNLABELLED = 255
UNNAMED = ""  # The value of polygons with no class field.
MAX_CLASSES = 64
SPELLINGS = {
    **dict.fromkeys(("0", "soil", "ground", "_background_"), "background"),
    **dict.fromkeys(("tree", "trees", "crown", "crowns"), "canopy"),
    **dict.fromkeys(("__ignore__", str(UNLABELLED)), "unlabelled"),
    **dict.fromkeys(("", "none", "nan"), UNNAMED),
    "weeds": "weed",
    "crops": "crop",
}


def normalize_name(value: object) -> str:
    """One text for "Weed", "weeds " and "WEED", and one for 1 and 1.0."""
    text = " ".join(str(value).lower().split()).removesuffix(".0")
    return SPELLINGS.get(text, text)


def parse_class_names(text: str | None) -> tuple[str, ...] | None:
    """The classes that a user names."""
    if not text:
        return None
    first, *others = (name.strip() for name in text.split(","))
    names = (first, *(name if name.isdecimal() else normalize_name(name) for name in others))
    if len({*map(normalize_name, names)}) != len(names) or not all(names) or not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(
            t"{Mention('class_names')} is {text!r}; give different names, the background first: soil,crop,weed."
        )
    return names


def guess_class_names(values: Collection[str]) -> tuple[str, ...]:
    """Class names for labels that come with none. Numbers mean what they do in our class rasters."""
    values = {*values} - {"background", "unlabelled", UNNAMED}
    numeric = all(value.isdecimal() for value in values)
    count = max(map(int, values), default=1) if numeric else len(values)
    if count >= MAX_CLASSES:
        raise InputError(
            t"The labels' classes run to {count}; number them from 0 to at most {MAX_CLASSES - 1}, "
            t"or choose the right field with {Mention('class_field')}."
        )
    if numeric:
        return {1: TREES, 2: WEEDS}.get(count) or ("background", *map(str, range(1, count + 1)))
    return "soil" if values & {*WEEDS} else "background", *sorted(values)


def number_classes(classes: Sequence[str]) -> dict[str, int]:
    """The class of each value that may be met. Unnamed polygons are the last class: canopy, or weed."""
    named = {str(n): n for n in range(len(classes))} | {normalize_name(name): n for n, name in enumerate(classes)}
    return {"background": 0, "unlabelled": UNLABELLED, UNNAMED: len(classes) - 1} | named


def look_up_class(value: str, classes: Sequence[str], path: str | Mention) -> int:
    if value not in number_classes(classes):
        raise InputError(
            t"{path} has the class {value!r}, which is none of {', '.join(classes)}; correct it, "
            t"or name the classes with {Mention('class_names')}."
        )
    return number_classes(classes)[value]


def find_class_field(fields: pd.DataFrame, path: str, given: str | None = None) -> str | None:
    """The user's choice, a field with a usual name, or one whose values are class names."""
    lowered = {name.lower(): name for name in fields}
    if given and given.lower() not in lowered:
        raise InputError(f"{path} has no field {given}; its fields are {', '.join(lowered) or 'none'}.")
    if named := [name for name in ([given.lower()] if given else CLASS_FIELDS) if name in lowered]:
        return lowered[named[0]]
    for name, values in fields.items():
        if values.dtype.kind == "O" and {*_normalize_names(values)} & {"crop", "weed", "canopy"}:
            log.info("%s: classes are read from the field %s.", path, name)
            return name
    return None


def read_class_names(fields: pd.DataFrame, field: str, path: str) -> np.ndarray:
    """Each feature's class. Where `vectorize` wrote both a number and a name, the name counts."""
    values = _normalize_names(fields[field])
    named = next((_normalize_names(fields[name]) for name in fields if name.lower() == "class_name"), None)
    if field.lower() != "class" or named is None:
        return values
    pairs = {(value, name) for value, name in zip(values, named, strict=True) if value and name}
    names = dict(pairs)
    if not len(pairs) == len(names) == len({*names.values()}):
        raise InputError(f"The fields class and class_name of {path} disagree; correct them, or delete one.")
    return np.array([name or names.get(value, value) for value, name in zip(values, named, strict=True)], object)


def _normalize_names(column: pd.Series) -> np.ndarray:
    texts = column.astype(str).fillna(UNNAMED)
    spellings = {text: normalize_name(text) for text in texts.unique()}
    return texts.map(spellings).to_numpy(object)
