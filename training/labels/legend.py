"""From the values that people label with to class names and numbers."""

from collections.abc import Collection, Sequence

from ...errors import InputError

TREES, WEEDS = ("background", "canopy"), ("soil", "crop", "weed")
UNLABELLED = 255
UNNAMED = ""  # The value of polygons with no class field.
MAX_CLASSES = 64
SPELLINGS = {
    **dict.fromkeys(("0", "soil", "ground", "_background_"), "background"),
    **dict.fromkeys(("tree", "trees", "crown", "crowns"), "canopy"),
    **dict.fromkeys(("__ignore__", str(UNLABELLED)), "unlabelled"),
    "weeds": "weed",
    "crops": "crop",
}


def spelled(value: object) -> str:
    """One text for "Weed", "weeds " and "WEED", and one for 1 and 1.0."""
    text = " ".join(str(value).lower().split()).removesuffix(".0")
    return SPELLINGS.get(text, text)


def listed(text: str | None) -> tuple[str, ...] | None:
    """The classes that a user names."""
    if not text:
        return None
    first, *others = (name.strip() for name in text.split(","))
    names = (first, *(name if name.isdecimal() else spelled(name) for name in others))
    if len({*map(spelled, names)}) != len(names) or not all(names) or not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(f"--class-names is {text!r}; give different names, the background first: soil,crop,weed.")
    return names


def guessed(values: Collection[str]) -> tuple[str, ...]:
    """Class names for labels that come with none. Numbers mean what they do in our class rasters."""
    values = {*values} - {"background", "unlabelled", UNNAMED}
    numeric = all(value.isdecimal() for value in values)
    count = max(map(int, values), default=1) if numeric else len(values)
    if count >= MAX_CLASSES:
        raise InputError(
            f"The labels' classes run to {count}; number them from 0 to at most {MAX_CLASSES - 1}, "
            "or choose the right field with --class-field."
        )
    if numeric:
        return {1: TREES, 2: WEEDS}.get(count) or ("background", *map(str, range(1, count + 1)))
    return "soil" if values & {*WEEDS} else "background", *sorted(values)


def numbers(classes: Sequence[str]) -> dict[str, int]:
    """The class of each value that may be met. Unnamed polygons are the last class: canopy, or weed."""
    named = {str(n): n for n in range(len(classes))} | {spelled(name): n for n, name in enumerate(classes)}
    return {"background": 0, "unlabelled": UNLABELLED, UNNAMED: len(classes) - 1} | named


def number(value: str, classes: Sequence[str], path: str) -> int:
    if value not in numbers(classes):
        raise InputError(
            f"{path} has the class {value!r}, which is none of {', '.join(classes)}; correct it, "
            "or name the classes with --class-names."
        )
    return numbers(classes)[value]
