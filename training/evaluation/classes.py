"""One legend for a map and its labels, each of which may name its classes in its own way or not at all."""

import logging
from pathlib import Path

from ...core.io import legend
from ...errors import InputError, Mention, Message
from ..labels import Labels
from ..labels.vector import VectorLabels

log = logging.getLogger(__name__)


def choose_classes(mapped: Labels, labelled: Labels, class_names: str | None, only: str | None) -> tuple[str, ...]:
    """The legend that the user or one of the files states, or else one that holds the names on both sides."""
    stated = legend.parse_class_names(class_names) or mapped.stated_classes or labelled.stated_classes
    if stated:
        return stated
    names = mapped.distinct_names | labelled.distinct_names
    if mapped.is_weed_map:
        names.add(legend.WEED)
    if only:
        names.add(legend.normalize_name(only))

    words = {name for name in legend.drop_reserved(names) if not name.isdecimal()}
    if words and names <= legend.number_classes(legend.WEEDS).keys():
        return legend.WEEDS
    # Where one side has words and the other numbers, the words make the legend and the numbers point into it.
    return legend.guess_class_names(words or names)


def choose_single_class(
    mapped: Labels, labelled: Labels, classes: tuple[str, ...], only: str | None
) -> int | None:
    """The number of the class to score against all the rest, or None if all classes are scored.

    Polygons with no class field can be only one class: the one in their file's name, or else the last.
    """
    if only:
        number = legend.look_up_class(legend.normalize_name(only), classes, Mention("only"))
        if number == legend.UNLABELLED:
            raise InputError(t"{Mention('only')} is {only!r}; give one of {', '.join(classes[1:])}.")
        return number or None  # The background against the rest is no class of its own.
    classless = [side for side in (mapped, labelled) if _is_classless(side)]
    if len(classes) == 2 or not classless:
        return None

    file_names = " ".join(Path(side.source).stem.lower() for side in classless)
    named = [number for number in range(1, len(classes)) if classes[number] in file_names]
    number = named[0] if len(named) == 1 else len(classes) - 1
    log.info(
        Message(
            t"{classless[0].source} has no classes, so it is scored as {classes[number]}; "
            t"{Mention('only')} names another."
        )
    )
    return number


def _is_classless(side: Labels) -> bool:
    """An empty layer counts too, but a raster that is all no data does not."""
    if not side.distinct_names:
        return isinstance(side, VectorLabels)
    return side.distinct_names <= {legend.BACKGROUND, legend.UNNAMED}
