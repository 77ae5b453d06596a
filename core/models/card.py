"""The model card: what a model file says about itself. Its fields are the keys of the JSON in that file."""

import json
from collections.abc import Collection
from dataclasses import asdict, astuple, dataclass, field, replace

import numpy as np

from ..io import limits
from ..io.raster.radiometry import BANDS
from .channels import DERIVED, MOCK_BLUE, RGB, Bands, stack_channels

FORMAT = 3  # The version of the card's JSON.
ANY_RESOLUTION = (0.001, 100_000.0)  # In cm, for a model that runs on a mosaic's own pixels.
CORE = "core"  # An extra map: 1 in the middle of each crown, falling to 0 at its outline.

# Pixels. Tiles and overlaps are multiples of this, since the step between tiles is also a GeoTIFF block size.
TILE_UNIT = 16
SMALLEST_TILE = 2 * TILE_UNIT
MOST_CLASSES = 254  # A class raster holds bytes, and 255 is NoData.
# Cards come from files that are not trusted, so their other values have bounds too.
MOST_CHANNELS = 15
MOST_EXTRAS = 15
RESOLUTION_LIMIT_CM = 1e6
NARROWEST_CROWN, WIDEST_CROWN = 8, 512  # Pixels.


@dataclass(frozen=True)
class Credit:
    """A data set or a set of weights that a model learned from."""

    name: str
    credit: str
    terms: str


@dataclass(frozen=True)
class Card:
    """A network maps the `channels` of a tile to a probability for each of its `classes`, then its `extras`."""

    name: str
    description: str
    architecture: str
    channels: tuple[str, ...]  # Bands, and what is derived from them, such as NDVI.
    classes: tuple[str, ...]
    resolution_cm: tuple[float, float]  # The finest and the coarsest pixel size that it runs at.
    tile: int  # Pixels a side.
    overlap: int  # Pixels that neighbouring tiles share.
    extras: tuple[str, ...] = ()  # Output maps that are not classes, such as CORE.
    optional: tuple[str, ...] = ()  # Bands that it can do without.
    crown_pixels: float = 0  # If set, a mosaic is rescaled until its crowns are about this wide.
    brightness: float = 0.4  # The bands are scaled, all by one factor, to this mean.
    calibrated: bool = False  # If set, the bands are instead brought into register, and calibrated on the soil.
    training_data: tuple[Credit, ...] = ()
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # By data set, then by measure.
    format: int = FORMAT

    def __post_init__(self) -> None:
        faults = _find_faults(self)
        if faults:
            raise ValueError(f"its card has a bad value for {', '.join(faults)}")

    @property
    def bands(self) -> tuple[str, ...]:
        """The bands that the channels are made of, each once."""
        needed = [band for channel in self.channels for band in DERIVED.get(channel, (channel,))]
        return tuple(dict.fromkeys(needed))

    @property
    def outputs(self) -> int:
        return len(self.classes) + len(self.extras)

    @property
    def margins(self) -> tuple[int, int]:
        """The pixels of context that the network needs before and after a tile."""
        return 0, 0

    def adapt_to_bands(self, bands: Collection[str]) -> Card:
        """The card as it runs on a mosaic with these bands: a stand-in replaces an optional blue that it lacks."""
        if "blue" in bands or "blue" not in self.optional:
            return self
        return replace(self, channels=tuple(MOCK_BLUE if name == "blue" else name for name in self.channels))

    def choose_gain(self, level: float, dtype: str) -> float:
        """The factor that brings the bands of a mosaic whose typical value is `level` to the card's brightness."""
        return self.brightness / level if level else 1.0

    def make_input(self, bands: Bands, valid: np.ndarray, gain: float) -> np.ndarray:
        """The network's input, (channels, rows, columns), from raw bands and a mask of (rows, columns)."""
        return stack_channels(self.channels, bands, valid, gain)

    def make_input_from_image(self, image: np.ndarray, valid: np.ndarray, gain: float = 1) -> np.ndarray:
        """The network's input from an image of (rows, columns, bands), in the order of `self.bands`."""
        planes = np.moveaxis(image, 2, 0)
        return self.make_input(dict(zip(self.bands, planes, strict=True)), valid, gain)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Card:
        """Raises ValueError, TypeError or KeyError if the text is no valid card."""
        values = json.loads(text)
        if values["format"] > FORMAT:
            raise ValueError(f"its format, version {values['format']}, needs a newer AgriSeg")
        values["format"] = FORMAT  # Earlier formats only lack fields that have defaults.
        values["training_data"] = [Credit(**source) for source in values["training_data"]]
        values |= {key: tuple(value) for key, value in values.items() if isinstance(value, list)}
        return cls(**values)


def _find_faults(card: Card) -> list[str]:
    """The names of the rules that a card breaks."""
    finest, coarsest = card.resolution_cm
    credit_texts = [text for source in card.training_data for text in astuple(source)]
    texts = (card.name, card.description, card.architecture, *card.classes, *card.extras, *credit_texts)
    lists = (card.channels, card.classes, card.extras, card.optional)
    rules = {
        "text": all(map(_is_plain_text, texts)),
        "lists": all(isinstance(names, tuple) for names in lists),
        "scores": all(
            (data_set + measure).isprintable() and isinstance(value, int | float)
            for data_set, scores in card.scores.items()
            for measure, value in scores.items()
        ),
        "extras": len(card.extras) <= MOST_EXTRAS,
        "channels": 0 < len(card.channels) <= MOST_CHANNELS and set(card.channels) <= {*BANDS, *DERIVED},
        "optional": set(card.optional) <= {"blue"},
        "crown_pixels": card.crown_pixels == 0 or _can_size_crowns(card),
        "classes": 2 <= len(card.classes) <= MOST_CLASSES,
        "resolution_cm": 0 < finest <= coarsest < RESOLUTION_LIMIT_CM,
        "tile": _is_whole_units(card.tile) and SMALLEST_TILE <= card.tile <= limits.TILE,
        "overlap": _is_whole_units(card.overlap) and TILE_UNIT <= card.overlap <= int(card.tile) // 2,
        "calibrated": card.calibrated is False or (card.calibrated is True and _can_find_soil(card)),
        "brightness": 0 < card.brightness <= 1,
    }
    return [name for name, holds in rules.items() if not holds]


def _is_plain_text(text: object) -> bool:
    """Control characters would reach a terminal as commands."""
    return isinstance(text, str) and text.replace("\n", "").isprintable()


def _is_whole_units(pixels: object) -> bool:
    return isinstance(pixels, int) and pixels % TILE_UNIT == 0


def _can_size_crowns(card: Card) -> bool:
    """The size of a mosaic's crowns is measured with the core map."""
    return NARROWEST_CROWN <= card.crown_pixels <= WIDEST_CROWN and card.extras == (CORE,)


def _can_find_soil(card: Card) -> bool:
    return not card.extras and (card.channels == RGB or "ndvi" in card.channels)
