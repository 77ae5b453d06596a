"""The bundled models, by name."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ...choices import BUNDLED as NAMES
from ...errors import InputError, Mention
from ...options import File
from .card import Card
from .encoders import DINOV2, complete
from .file import Model

FOLDER = Path(__file__).parents[2] / "resources" / "models"
BUNDLED = {name: FOLDER / f"{name}.onnx" for name in NAMES}
TREES_SHA256 = "3414e767de2177f8b964fd3344ca3480e6dbb3faa7b1031facb1d091bfb3ab9e"  # pragma: allowlist secret
FETCHED = {"trees": (DINOV2, TREES_SHA256)}  # These ship without their encoders. The checksum is of the whole.


def load(model: File, bands: Sequence[str] = ()) -> Model:
    """A bundled model by its name, or a model file. `bands` are the mosaic's, for a model that names none."""
    name = next(
        (name for name, path in BUNDLED.items() if str(model) == name or path.resolve() == Path(model).resolve()),
        None,
    )
    if name:
        return replace(
            complete(BUNDLED[name], *FETCHED[name]) if name in FETCHED else Model.read(BUNDLED[name]), name=name
        )
    if not Path(model).is_file():
        raise InputError(f"There is no model {model}; give a model file, or one of {', '.join(BUNDLED)}.")
    return Model.read(Path(model), bands)


def card_of(model: File) -> Card:
    """This fetches nothing."""
    return (Model.read(BUNDLED[str(model)]) if str(model) in BUNDLED else load(model)).card


def require_bands(card: Card, bands: Collection[str]) -> None:
    missing = [band for band in card.bands if band not in bands]
    if not missing:
        return
    cards = {name: card_of(name).using(bands) for name in BUNDLED}
    fitting = [
        name for name, other in cards.items() if other.classes == card.classes and {*other.bands} <= {*bands}
    ]
    remedy = t"use {Mention('model')} {fitting[0]}" if fitting else "give a model file made for these bands"
    raise InputError(
        t"The model {card.name} needs {' and '.join(missing)}, but the mosaic has only {', '.join(bands)}; "
        t"add the missing band's file, name the bands with {Mention('bands')}, or {remedy}."
    )


def class_number(card: Card, name: str) -> int:
    """A model of one class, such as "pear", is taken to map canopy."""
    if name == "canopy" and len(card.classes) == 2 and card.classes[1] not in ("crop", "weed"):
        return int(card.classes[0] != name)
    if name not in card.classes:
        raise InputError(
            f"The model {card.name} maps {', '.join(card.classes)}, not {name}; choose another, or use segment."
        )
    return card.classes.index(name)
