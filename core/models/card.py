"""What a model file says about itself."""

import json
from collections.abc import Collection
from dataclasses import asdict, astuple, dataclass, field, replace

import numpy as np

from ..io import limits
from ..io.raster.radiometry import BANDS
from .channels import DERIVED, MOCK_BLUE, Bands, network_input

FORMAT = 2
ANY_RESOLUTION = (0.001, 100_000.0)  # For a model that runs on a mosaic's own pixels.
CORE = "core"  # An extra map: 1 in the middle of each crown, falling to 0 at its outline.


@dataclass(frozen=True)
class Credit:
    """Something a model learned from."""

    name: str
    credit: str
    terms: str


@dataclass(frozen=True)
class Card:
    name: str
    description: str
    architecture: str
    channels: tuple[str, ...]
    classes: tuple[str, ...]
    resolution_cm: tuple[float, float]
    tile: int
    overlap: int
    extras: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()  # Bands that it can do without.
    crown_pixels: float = 0  # If set, a mosaic is rescaled until its crowns are about this wide.
    brightness: float = 0.4  # The bands are scaled, all by one factor, to this mean.
    training_data: tuple[Credit, ...] = ()
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    format: int = FORMAT

    def __post_init__(self) -> None:
        finest, coarsest = self.resolution_cm
        sources = [text for source in self.training_data for text in astuple(source)]
        texts = (self.name, self.description, self.architecture, *self.classes, *self.extras, *sources)
        rules = {
            # Control characters would reach a terminal as commands.
            "text": all(isinstance(text, str) and text.replace("\n", "").isprintable() for text in texts),
            "lists": all(isinstance(v, tuple) for v in (self.channels, self.classes, self.extras, self.optional)),
            "scores": all(
                (data + name).isprintable() and isinstance(value, int | float)
                for data, scores in self.scores.items()
                for name, value in scores.items()
            ),
            "extras": len(self.extras) < 16,
            "channels": 0 < len(self.channels) < 16 and set(self.channels) <= {*BANDS, *DERIVED},
            "optional": set(self.optional) <= {"blue"},
            "crown_pixels": self.crown_pixels == 0 or (8 <= self.crown_pixels <= 512 and self.extras == (CORE,)),
            "classes": 2 <= len(self.classes) < 255,
            "resolution_cm": 0 < finest <= coarsest < 1e6,
            # The step between tiles is also a GeoTIFF block size, hence multiples of 16.
            "tile": isinstance(self.tile, int) and self.tile in range(32, limits.TILE + 1, 16),
            "overlap": isinstance(self.overlap, int) and self.overlap in range(16, int(self.tile) // 2 + 1, 16),
            "brightness": 0 < self.brightness <= 1,
        }
        if broken := [name for name, holds in rules.items() if not holds]:
            raise ValueError(f"its card has a bad value for {', '.join(broken)}")

    @property
    def bands(self) -> tuple[str, ...]:
        """The bands that the channels are made of."""
        return tuple(dict.fromkeys(b for channel in self.channels for b in DERIVED.get(channel, (channel,))))

    @property
    def outputs(self) -> int:
        return len(self.classes) + len(self.extras)

    @property
    def margins(self) -> tuple[int, int]:
        """The context that the network needs before and after a tile."""
        return 0, 0

    def using(self, bands: Collection[str]) -> Card:
        """The card as it runs on a mosaic with these bands."""
        if "blue" in bands or "blue" not in self.optional:
            return self
        return replace(self, channels=tuple(MOCK_BLUE if name == "blue" else name for name in self.channels))

    def gain(self, level: float, dtype: str) -> float:
        """The factor for the bands of a mosaic with this typical value."""
        return self.brightness / level if level else 1.0

    def inputs(self, bands: Bands, valid: np.ndarray, gain: float) -> np.ndarray:
        return network_input(self.channels, bands, valid, gain)

    def inputs_of(self, image: np.ndarray, valid: np.ndarray, gain: float = 1) -> np.ndarray:
        """From an image that has `bands` last."""
        return self.inputs(dict(zip(self.bands, np.moveaxis(image, 2, 0), strict=True)), valid, gain)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Card:
        """Raises ValueError, TypeError or KeyError if the text is no valid card."""
        values = json.loads(text)
        if values["format"] > FORMAT:
            raise ValueError(f"its format, version {values['format']}, needs a newer AgriSeg")
        values["training_data"] = [Credit(**source) for source in values["training_data"]]
        values |= {key: tuple(value) for key, value in values.items() if isinstance(value, list)}
        return cls(**values | {"format": FORMAT})  # Format 1 only lacks two fields that have defaults.
