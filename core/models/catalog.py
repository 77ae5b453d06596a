"""The bundled models, by name, and whether a model suits a job."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ...choices import BUNDLED as NAMES
from ...errors import InputError, Mention
from ...options import File
from ..io.legend import CANOPY, CROP, WEED
from .card import Card
from .encoders import DINOV2, complete_model
from .file import Model

FOLDER = Path(__file__).parents[2] / "resources" / "models"
DESCRIBER = "describer"  # It maps nothing by itself, so it is not among the models that a user can choose.
FILES = {name: FOLDER / f"{name}.onnx" for name in (*NAMES, DESCRIBER)}
BUNDLED = {name: FILES[name] for name in NAMES}
TREES_SHA256 = "3414e767de2177f8b964fd3344ca3480e6dbb3faa7b1031facb1d091bfb3ab9e"  # pragma: allowlist secret
DESCRIBER_SHA256 = "adcccccfefbe10b13e34ff083b34d552d0432280344f8be7b62e5f70709a512a"  # pragma: allowlist secret
# The models that ship without their encoder. Each has that encoder, and the checksum of the completed file.
FETCHED = {"trees": (DINOV2, TREES_SHA256), DESCRIBER: (DINOV2, DESCRIBER_SHA256)}


def load(model: File, bands: Sequence[str] = ()) -> Model:
    """A bundled model by its name, or a model file. `bands` are the mosaic's, for a model that names none."""
    for name, path in BUNDLED.items():
        if str(model) == name or Path(model).resolve() == path.resolve():
            return load_bundled(name)
    if not Path(model).is_file():
        raise InputError(f"There is no model {model}; give a model file, or one of {', '.join(BUNDLED)}.")
    return Model.read(Path(model), bands)


def load_bundled(name: str) -> Model:
    if name in FETCHED:
        encoder, sha256 = FETCHED[name]
        model = complete_model(FILES[name], encoder, sha256)
    else:
        model = Model.read(FILES[name])
    return replace(model, name=name)


def read_card(model: File) -> Card:
    """The card alone. For a bundled model's name, this does not fetch the encoder."""
    if str(model) in FILES:
        return Model.read(FILES[str(model)]).card
    return load(model).card


def require_bands(card: Card, bands: Collection[str]) -> None:
    """Refuse a mosaic that lacks a band of the model's, and name a bundled model that would do instead."""
    missing = [band for band in card.bands if band not in bands]
    if not missing:
        return
    substitute = _find_substitute(card, bands)
    remedy = t"use {Mention('model')} {substitute}" if substitute else "give a model file made for these bands"
    raise InputError(
        t"The model {card.name} needs {' and '.join(missing)}, but the mosaic has only {', '.join(bands)}; "
        t"add the missing band's file, name the bands with {Mention('bands')}, or {remedy}."
    )


def _find_substitute(card: Card, bands: Collection[str]) -> str | None:
    """The first bundled model that maps the same classes from these bands."""
    for name in BUNDLED:
        other = read_card(name).adapt_to_bands(bands)
        if other.classes == card.classes and set(other.bands) <= set(bands):
            return name
    return None


def class_number(card: Card, name: str) -> int:
    """A class's place in the model's output. A model of one class, such as "pear", is taken to map canopy."""
    has_one_class = len(card.classes) == 2  # The other is the background.
    if name == CANOPY and has_one_class and card.classes[1] not in (CROP, WEED):
        return 0 if card.classes[0] == CANOPY else 1
    if name not in card.classes:
        raise InputError(
            f"The model {card.name} maps {', '.join(card.classes)}, not {name}; choose another, or use segment."
        )
    return card.classes.index(name)
