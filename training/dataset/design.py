"""The card of a new model: what the user chose, and otherwise what suits the labels and bands."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import shapely

from ...core.io import legend
from ...core.io.legend import UNLABELLED
from ...core.io.raster.radiometry import BANDS
from ...core.models.card import ANY_RESOLUTION, CORE, Card
from ...core.models.catalog import require_bands
from ...core.models.channels import INDICES, RGB
from ...core.trees.crown_size import LIMITS_CM, WELL_SEEN
from ...errors import InputError, Mention
from ...jobs import TrainJob
from ..labels.raster import PlacedRaster
from .sites import Site

TILE = 256
OBJECT_PIXELS = 40  # Larger objects are shrunk to this width, so that a tile holds several.
SAMPLED_SITES = 12


def design(job: TrainJob, sites: list[Site], sized: bool, base: Card | None) -> Card:
    bands = [band for band in BANDS if all(band in site.mosaic.bands for site in sites)]
    classes = _classes(job, sites, base)
    trees, tile = classes[1:] == ("canopy",), job.tile or (base.tile if base else TILE)
    if job.tile and job.tile % 32:
        raise InputError(t"{Mention('tile')} is {job.tile}; give a multiple of 32.")
    chosen = tuple(name.strip().lower() for name in job.channels.split(",")) if job.channels else None
    if chosen and not {*chosen} <= {*BANDS, *INDICES}:
        raise InputError(
            t"{Mention('channels')} is {job.channels!r}; choose from {', '.join([*BANDS, *INDICES])}."
        )
    if base and (job.architecture not in ("auto", base.architecture) or chosen not in (None, base.channels)):
        raise InputError(
            t"{base.name} is a {base.architecture} on {','.join(base.channels)}; "
            t"leave out {Mention('architecture')} and "
            t"{Mention('channels')}, or {Mention('base')}."
        )

    usual = "cbam-deeplabv3plus-lite" if trees else "pan-densenet121-fine"
    card = base or Card(
        "",
        "",
        usual if job.architecture == "auto" else job.architecture,
        chosen or _channels(bands, trees),
        classes,
        _resolution(sites, classes) if sized else ANY_RESOLUTION,
        TILE,
        overlap=32,
    )
    if card.architecture.startswith("dinov2") and (len(card.channels) != 3 or job.from_scratch):
        raise InputError(
            t"dinov2-small is pretrained on three channels; give three, and leave out {Mention('from_scratch')}."
        )
    card = card.using(bands)
    require_bands(replace(card, name=card.name or "to train"), bands)
    resolution = card.resolution_cm
    if base and base.crown_pixels:
        # As in mapping, crowns far from the size that the base knows call for another resolution.
        width = _narrowest(sites, classes) / sites[0].mosaic.grid.working(*resolution).pixel_cm / base.crown_pixels
        resolution = resolution if WELL_SEEN[0] <= width <= WELL_SEEN[1] else _resolution(sites, classes)
    return replace(
        card,
        name=Path(job.output).stem,
        classes=classes,
        extras=(CORE,) if trees else (),
        resolution_cm=(job.resolution, job.resolution) if job.resolution else resolution,
        optional=(),
        crown_pixels=0,
        tile=tile,
        overlap=card.overlap if tile == card.tile else max(16, tile // 128 * 16),
        scores={},
    )


def _classes(job: TrainJob, sites: list[Site], base: Card | None) -> tuple[str, ...]:
    values = set().union(*(site.labels.values for site in sites))
    if stated := legend.parse_class_names(job.class_names) or sites[0].labels.classes:
        return stated
    if base and values <= legend.number_classes(base.classes).keys():
        return base.classes
    # A weed map that was corrected by hand.
    if values == {legend.UNNAMED} and all(site.labels.of_weeds for site in sites):
        return "other", "weed"
    return legend.guess_class_names(values)


def _channels(bands: Sequence[str], trees: bool) -> tuple[str, ...]:
    if {"nir", "red"} <= {*bands} and not (trees and {*RGB} <= {*bands}):
        return "nir", "red", "ndvi"
    return RGB if {*RGB} <= {*bands} or not bands else tuple(bands)


def _resolution(sites: list[Site], classes: Sequence[str]) -> tuple[float, float]:
    """The imagery's own, unless even the smallest class's objects are very large in it."""
    own = float(np.median([site.mosaic.grid.pixel_cm for site in sites]))
    middle = float(np.clip(_narrowest(sites, classes) / OBJECT_PIXELS, own, max(own, LIMITS_CM[1])))
    return float(f"{middle * 0.9:.3g}"), float(f"{middle * 1.1:.3g}")


def _narrowest(sites: list[Site], classes: Sequence[str]) -> float:
    """The typical width in centimetres of the class with the smallest objects."""
    objects = np.concatenate(
        [_objects(site, classes) for site in sites[:: max(1, len(sites) // SAMPLED_SITES)]], axis=1
    )
    numbers = [number for number in np.unique(objects[0]) if 0 < number < UNLABELLED]
    return float(min((np.median(objects[1, objects[0] == number]) for number in numbers), default=0))


def _objects(site: Site, classes: Sequence[str]) -> np.ndarray:
    """The class, and the width in centimetres, of some labelled objects."""
    grid = site.mosaic.grid
    labels = site.labels.on(grid, classes)
    if not isinstance(labels, PlacedRaster):
        # By depth, not by area: a row of touching plants is as wide as one of them.
        depth = shapely.area(labels.shapes) / np.maximum(shapely.length(labels.shapes), 1e-9)
        return np.array([labels.numbers, 4 * depth * grid.pixel_cm]).reshape(2, -1)
    found = [np.zeros((2, 0))]
    for window in grid.under(labels.raster.grid).split(2048, 2048):
        pixels = labels.read(window)
        for number in range(1, len(classes)):
            outlines, _ = cv2.findContours(
                (pixels == number).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
            )
            widths = [4 * cv2.contourArea(line) / cv2.arcLength(line, True) for line in outlines if len(line) > 3]
            found.append(np.array([[number] * len(widths), widths]) * [[1], [grid.pixel_cm]])
        if sum(part.shape[1] for part in found) > 500:
            break
    return np.concatenate(found, axis=1)
