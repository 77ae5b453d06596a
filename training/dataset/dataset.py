"""Everything that is settled before training starts: the card, the patches, and the weights of the classes."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.io import legend
from ...core.models.card import ANY_RESOLUTION, Card
from ...errors import InputError, Mention
from ..labels.vector import VectorLabels
from .design import ModelOptions, design_card
from .holdout import require_enough, split_patches
from .labelled_mosaic import LabelledMosaic
from .patch import Patch
from .reader import read_patches

log = logging.getLogger(__name__)
WEED_WEIGHTS = (0.4, 1.0, 1.4)  # For soil, crop and weed, from Xu et al. 2022.
# Other classes get their inverse frequency to this power, within about the same range as the paper's.
RARITY_POWER = 0.3
WEIGHT_RANGE = (0.4, 1.6)
MAX_GIVEN_WEIGHT = 1e6


@dataclass(frozen=True)
class Dataset:
    card: Card
    training: list[Patch]
    validation: list[Patch]
    labelled_classes: tuple[int, ...]  # Those that the labels tell apart; a base model supplies any others.
    class_weights: tuple[float, ...]

    def describe_area(self, patches: Sequence[Patch]) -> str:
        """How much of these patches is labelled, such as "1,250 m²"."""
        if self.card.resolution_cm == ANY_RESOLUTION:
            pixels = sum(np.count_nonzero(patch.labelled) for patch in patches)
            return f"{pixels:,} pixels"
        area_m2 = sum(np.count_nonzero(patch.labelled) * patch.pixel_area for patch in patches)
        decimals = 0 if area_m2 > 100 else 1
        return f"{area_m2:,.{decimals}f} m²"

    def fingerprint(self, *options: object) -> str:
        """A hash that is the same for the same imagery, labels and options, whatever their files are called."""
        digest = hashlib.sha256(repr((self.card, self.class_weights, options)).encode())
        for patch in self.training + self.validation:
            for values in (patch.image, patch.classes, patch.weights):
                digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()


def build_dataset(
    mosaics: Sequence[LabelledMosaic], options: ModelOptions, base: Card | None, seed: int
) -> Dataset:
    """Read, check and split the labels. `base` is the card of the model that training starts from."""
    names = {name for mosaic in mosaics for name in mosaic.labels.distinct_names}
    names -= {legend.BACKGROUND, legend.IGNORED}
    if base and base.classes == legend.TREES and len(names) == 1 and not options.class_names:
        mosaics = [_merge_species(mosaic) for mosaic in mosaics]
    card = design_card(mosaics, options, base)

    labelled_classes = tuple(range(len(card.classes)))
    if base and base.classes == card.classes and names == {legend.UNNAMED}:
        # Polygons with no class are the last class. So a corrected weed layer does not tell crop from soil.
        labelled_classes = labelled_classes[0], labelled_classes[-1]

    patches = read_patches(mosaics, card, seed)
    require_enough(patches, card.classes, labelled_classes)
    training, validation = split_patches(patches, len(card.classes))
    if options.class_weights:
        class_weights = _parse_class_weights(options.class_weights, card.classes)
    else:
        class_weights = _choose_class_weights(patches, card.classes)

    dataset = Dataset(card, training, validation, labelled_classes, class_weights)
    log.info(
        "Training %s on %s for %s, with %s to learn from and %s apart for validation.",
        card.architecture,
        ", ".join(card.channels),
        ", ".join(card.classes),
        dataset.describe_area(training),
        dataset.describe_area(validation),
    )
    return dataset


def _merge_species(mosaic: LabelledMosaic) -> LabelledMosaic:
    if isinstance(mosaic.labels, VectorLabels):
        return replace(mosaic, labels=mosaic.labels.merge_species())
    return mosaic


def _parse_class_weights(text: str, classes: Sequence[str]) -> tuple[float, ...]:
    try:
        weights = tuple(float(weight) for weight in text.split(","))
    except ValueError:
        weights = ()
    if len(weights) != len(classes) or not all(0 < weight < MAX_GIVEN_WEIGHT for weight in weights):
        raise InputError(t"{Mention('class_weights')} needs a positive number for each of {', '.join(classes)}.")
    return weights


def _choose_class_weights(patches: Sequence[Patch], classes: Sequence[str]) -> tuple[float, ...]:
    if classes == legend.WEEDS:
        return WEED_WEIGHTS
    counts = np.sum([patch.count_pixels(len(classes)) for patch in patches], axis=0) + 1
    rarity = counts.mean() / counts
    weights = np.clip(rarity**RARITY_POWER, *WEIGHT_RANGE)
    return tuple(weights.round(2).tolist())
