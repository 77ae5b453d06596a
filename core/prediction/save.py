"""Sending stitched blocks to rasters: the user's, and the one that polygons are made from."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ..outputs.rasters import Write, raster_writer
from .plan import Plan
from .stitch import CERTAIN, NO_DATA, Block

CONFIDENCE = "confidence"
COLOURS = {"canopy": (40, 170, 70), "crop": (40, 170, 70), "weed": (230, 40, 120)}


def save(
    plan: Plan,
    blocks: Iterable[Block],
    classes: Path | None = None,
    probabilities: Path | None = None,
    scratch: Path | None = None,
) -> float:
    """Write the rasters that are named, and return the valid ground in the area of interest, in m².

    `scratch` holds the class, its probability and the card's extra maps, in bytes. Unlike the others
    it reaches beyond the area of interest.
    """
    card, count, mapped = plan.card, len(plan.card.classes), 0
    grid, side = plan.grid.cropped(plan.window), plan.tiling.step
    with ExitStack() as files:

        def writer(path: Path | None, *names: str, **details: Any) -> Write | None:
            return files.enter_context(raster_writer(path, grid, names, side, **details)) if path else None

        legend = {"CLASSES": ",".join(card.classes)}
        write_classes = writer(classes, "class", palette=_palette(card.classes), tags=legend)
        write_probabilities = writer(probabilities, *card.classes)
        write_scratch = writer(scratch, "class", CONFIDENCE, *card.extras, temporary=True)
        for block in blocks:
            at, found = block.window.relative(plan.window), block.classes(count)
            inside = block.valid & plan.area.mask(block.window)
            mapped += int(np.count_nonzero(inside))
            blank = ~inside * np.uint8(NO_DATA)
            if write_classes:
                write_classes(at, (found | blank)[None])
            if write_probabilities:
                write_probabilities(
                    at, (block.scores[:count] * np.float32(100 / CERTAIN) + 0.5).astype("u1") | blank
                )
            if write_scratch:
                maps = np.concatenate([block.scores[:count].max(0)[None], block.scores[count:]]) >> 8
                # Nothing is measured on the background, and zeros compress to nothing.
                write_scratch(
                    at, np.concatenate([found[None], maps.astype(np.uint8) * (block.valid & (found > 0))])
                )
    return mapped * grid.pixel_area


def _palette(classes: tuple[str, ...]) -> dict[int, tuple[int, ...]]:
    others = np.random.default_rng(0).integers(40, 256, (len(classes), 3)).tolist()
    return {n: COLOURS.get(name, tuple(others[n])) if n else (225, 215, 195) for n, name in enumerate(classes)}
