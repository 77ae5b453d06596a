"""The card of a new model: what the user chose, and otherwise what suits the labels and the bands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.io import legend
from ...core.io.raster.radiometry import BANDS
from ...core.models.card import ANY_RESOLUTION, CORE, Card
from ...core.models.catalog import require_bands
from ...core.models.channels import INDICES, RGB
from ...core.trees.crown_size import PIXEL_LIMITS_CM, WELL_SEEN_WIDTHS
from ...errors import InputError, Mention
from .labelled_mosaic import LabelledMosaic
from .object_size import measure_narrowest_cm

TREE_ARCHITECTURE = "cbam-deeplabv3plus-lite"
OTHER_ARCHITECTURE = "pan-densenet121-fine"
NIR_CHANNELS = ("nir", "red", "ndvi")
TILE, OVERLAP = 256, 32  # In pixels.
TILE_MULTIPLE = 32  # The encoders halve a tile up to five times.
OVERLAP_MULTIPLE = 16  # As a card requires.
OBJECT_PIXELS = 40  # Larger objects are shrunk to this width, so that a tile holds several.
RESOLUTION_RANGE = (0.9, 1.1)  # The pixel sizes that the model takes as they are, as shares of the chosen one.


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What the user chose. Whatever is None is taken from the base model, or else chosen to suit the data."""

    name: str
    architecture: str | None
    class_names: str | None  # These three are lists with commas.
    class_weights: str | None
    channels: str | None
    tile: int | None
    resolution_cm: float | None
    from_scratch: bool


def design_card(mosaics: Sequence[LabelledMosaic], options: ModelOptions, base: Card | None) -> Card:
    """The card before training. Its description, sources and scores are filled in afterwards."""
    bands = [band for band in BANDS if all(band in mosaic.imagery.bands for mosaic in mosaics)]
    classes = _choose_classes(mosaics, options.class_names, base)
    if options.tile and options.tile % TILE_MULTIPLE:
        raise InputError(t"{Mention('tile')} is {options.tile}; give a multiple of {TILE_MULTIPLE}.")
    channels = _parse_channels(options.channels)

    if base:
        _require_same_network(base, options.architecture, channels)
        card = base
    else:
        card = _draft_card(mosaics, bands, classes, options.architecture, channels)
    if card.architecture.startswith("dinov2") and (len(card.channels) != 3 or options.from_scratch):
        raise InputError(
            t"dinov2-small is pretrained on three channels; give three, and leave out {Mention('from_scratch')}."
        )
    card = card.adapt_to_bands(bands)
    require_bands(replace(card, name=card.name or "to train"), bands)

    resolution = _adjust_resolution(mosaics, classes, base) if base else card.resolution_cm
    if options.resolution_cm:
        resolution = options.resolution_cm, options.resolution_cm
    tile = options.tile or card.tile
    return replace(
        card,
        name=options.name,
        classes=classes,
        extras=(CORE,) if legend.is_trees(classes) else (),
        calibrated=card.calibrated and classes == card.classes,
        resolution_cm=resolution,
        optional=(),
        crown_pixels=0,
        tile=tile,
        overlap=card.overlap if tile == card.tile else _scale_overlap(tile),
        scores={},
    )


def _choose_classes(
    mosaics: Sequence[LabelledMosaic], class_names: str | None, base: Card | None
) -> tuple[str, ...]:
    stated = legend.parse_class_names(class_names) or mosaics[0].labels.stated_classes
    if stated:
        return stated
    names = {name for mosaic in mosaics for name in mosaic.labels.distinct_names}
    if base and names <= legend.number_classes(base.classes).keys():
        return base.classes
    is_corrected_weed_map = names == {legend.UNNAMED} and all(mosaic.labels.is_weed_map for mosaic in mosaics)
    if is_corrected_weed_map:
        return legend.OTHER, legend.WEED
    return legend.guess_class_names(names)


def _parse_channels(text: str | None) -> tuple[str, ...] | None:
    if not text:
        return None
    channels = tuple(name.strip().lower() for name in text.split(","))
    known = [*BANDS, *INDICES]
    if not set(channels).issubset(known):
        raise InputError(t"{Mention('channels')} is {text!r}; choose from {', '.join(known)}.")
    return channels


def _require_same_network(base: Card, architecture: str | None, channels: tuple[str, ...] | None) -> None:
    if architecture not in (None, base.architecture) or channels not in (None, base.channels):
        raise InputError(
            t"{base.name} is a {base.architecture} on {','.join(base.channels)}; "
            t"leave out {Mention('architecture')} and {Mention('channels')}, or {Mention('base')}."
        )


def _draft_card(
    mosaics: Sequence[LabelledMosaic],
    bands: Sequence[str],
    classes: tuple[str, ...],
    architecture: str | None,
    channels: tuple[str, ...] | None,
) -> Card:
    """What stands in for a base model's card where there is none."""
    for_trees = legend.is_trees(classes)
    return Card(
        name="",
        description="",
        architecture=architecture or (TREE_ARCHITECTURE if for_trees else OTHER_ARCHITECTURE),
        channels=channels or _choose_channels(bands, for_trees),
        classes=classes,
        resolution_cm=_choose_resolution(mosaics, classes) if mosaics[0].has_scale else ANY_RESOLUTION,
        tile=TILE,
        overlap=OVERLAP,
    )


def _choose_channels(bands: Sequence[str], for_trees: bool) -> tuple[str, ...]:
    """Trees prefer colour, and other classes near infrared."""
    has_rgb = set(RGB).issubset(bands)
    has_ndvi = set(INDICES["ndvi"]).issubset(bands)
    if has_ndvi and not (for_trees and has_rgb):
        return NIR_CHANNELS
    return RGB if has_rgb or not bands else tuple(bands)


def _choose_resolution(mosaics: Sequence[LabelledMosaic], classes: Sequence[str]) -> tuple[float, float]:
    """A range in centimetres around the imagery's own, unless even the smallest class's objects are very large."""
    own = float(np.median([mosaic.imagery.grid.pixel_cm for mosaic in mosaics]))
    wanted = measure_narrowest_cm(mosaics, classes) / OBJECT_PIXELS
    chosen = float(np.clip(wanted, own, max(own, PIXEL_LIMITS_CM[1])))
    finest, coarsest = (float(f"{chosen * share:.3g}") for share in RESOLUTION_RANGE)
    return finest, coarsest


def _adjust_resolution(
    mosaics: Sequence[LabelledMosaic], classes: Sequence[str], base: Card
) -> tuple[float, float]:
    """The base model's resolution. As in mapping, crowns far from the size that it knows call for another."""
    if not base.crown_pixels:
        return base.resolution_cm
    width_cm = measure_narrowest_cm(mosaics, classes)
    pixel_cm = mosaics[0].imagery.grid.fit_resolution(*base.resolution_cm).pixel_cm
    relative_width = width_cm / pixel_cm / base.crown_pixels
    if WELL_SEEN_WIDTHS[0] <= relative_width <= WELL_SEEN_WIDTHS[1]:
        return base.resolution_cm
    return _choose_resolution(mosaics, classes)


def _scale_overlap(tile: int) -> int:
    """The same share of a tile as by default, rounded down to what a card allows."""
    multiples = tile * OVERLAP // TILE // OVERLAP_MULTIPLE
    return max(1, multiples) * OVERLAP_MULTIPLE
