"""Saying when a weed map cannot be trusted, from sums over all its cells."""

import logging
from dataclasses import astuple, dataclass

from ...errors import Mention, Message

log = logging.getLogger(__name__)

LEAST_PLANT_COVER = 1e-4  # Of the ground. With less, there is nothing to judge.
LEAST_CROP_SHARE = 0.05  # Of the plants.
LEAST_SHARE_IN_ROWS = 0.15
# Imagery is strange if plants hide most of the soil, or if the network can hardly tell its plants from the soil.
MOST_PLANT_COVER = 0.55
MOST_VAGUENESS = 2.0


@dataclass(frozen=True)
class Findings:
    """Areas in pixels."""

    ground: float = 0
    plants: float = 0
    crop: float = 0
    among_rows: float = 0  # Plants on ground where rows were found.
    vague: float = 0  # Pixels that are about as likely to be plant as soil.

    def __add__(self, other: Findings) -> Findings:
        return Findings(*(own + more for own, more in zip(astuple(self), astuple(other), strict=True)))


def warn_of_doubts(found: Findings, expects_crop: bool, expects_rows: bool) -> None:
    if not found.ground:
        return
    is_vague = found.vague > MOST_VAGUENESS * max(found.plants, LEAST_PLANT_COVER * found.ground)
    if is_vague or found.plants > MOST_PLANT_COVER * found.ground:
        log.warning(
            Message(
                t"This imagery is unlike the fields that the model knows, so do not trust the map. "
                t"Check that it shows plants on open soil, and check {Mention('bands')}."
            )
        )
    if not expects_crop:
        return
    if found.crop <= max(LEAST_CROP_SHARE * found.plants, LEAST_PLANT_COVER * found.ground):
        log.warning(
            Message(
                t"Hardly any crop was seen, so the crop may have been mapped as weed, or not at all. "
                t"Compare the map with the image. If there is no crop, use {Mention('fallow')}."
            )
        )
    elif expects_rows and found.among_rows < LEAST_SHARE_IN_ROWS * found.plants:
        log.warning(
            Message(
                t"No crop rows were found, so crop and weed are less certain. Compare the map with the image. "
                t"If the crop is not sown in rows, use {Mention('no_rows')}."
            )
        )
