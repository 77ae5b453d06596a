"""Cards for segmentation models that were made for the Deepness plugin, and so have no card of ours.

Such a card is put together from the shapes of the network and from whatever Deepness metadata the file holds.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import Mention, Message
from .card import ANY_RESOLUTION, SMALLEST_TILE, TILE_UNIT, Card
from .channels import RGB, Bands
from .graph import fix_input_shape, read_graph

DEFAULT_SIZE = 512  # Pixels a side, for a network that takes any size.
DEFAULT_OVERLAP_PERCENT = 15
BANDS_KEY = "bands"  # Our own addition: the roles of the input's channels.
KEYS = (
    "model_type",
    "class_names",
    "resolution",
    "tile_size",
    "tiles_size",
    "tiles_overlap",
    "standardization_mean",
    "standardization_std",
    "seg_thresh",
    BANDS_KEY,
)


@dataclass(frozen=True)
class DeepnessCard(Card):
    """The input is value / 255, standardized. The output may cover only the centre of the input."""

    size: int = DEFAULT_SIZE  # Pixels a side, of the input. The tile is the part of it that is predicted.
    inset: int = 0  # Pixels from the edge of the input to that of the output.
    mean: tuple[float, ...] = (0,)  # For each channel.
    std: tuple[float, ...] = (1,)
    threshold: float | None = None  # Outputs below it are class 0.

    def __post_init__(self) -> None:
        super().__post_init__()
        if not np.isfinite([self.mean, self.std]).all() or 0 in self.std:
            raise ValueError("its standardization has a bad value")

    @property
    def margins(self) -> tuple[int, int]:
        return self.inset, self.size - self.inset - self.tile

    def choose_gain(self, level: float, dtype: str) -> float:
        """Deepness divides by 255. A model for ordinary pictures needs deeper mosaics scaled like one instead."""
        if self.channels == RGB and dtype != "uint8":
            return super().choose_gain(level, dtype)
        return 1 / 255

    def make_input(self, bands: Bands, valid: np.ndarray, gain: float) -> np.ndarray:
        planes = [
            (bands[name] * valid * gain - mean) / std
            for name, mean, std in zip(self.channels, self.mean, self.std, strict=True)
        ]
        return np.stack(planes, dtype=np.float32)


def infer_card(name: str, file: bytes, metadata: Mapping[str, str], bands: Sequence[str]) -> DeepnessCard:
    """The card of a Deepness model. `bands` are the mosaic's, for a model that names none."""
    settings = _parse_settings(metadata)
    if settings.get("model_type", "Segmentor") != "Segmentor":
        raise ValueError(f"it is a {settings['model_type']}, and only a Segmentor gives classes")

    graph = read_graph(file)
    stated_size = int(settings.get("tile_size") or settings.get("tiles_size") or DEFAULT_SIZE)
    _, channel_count, size, _ = fix_input_shape(graph, stated_size)
    map_count, output_size = _parse_output_shape(list(graph.output(0).shape), size)
    tile = output_size // TILE_UNIT * TILE_UNIT
    resolution = float(settings.get("resolution", 0))

    def per_channel(key: str, default: float) -> tuple[float, ...]:
        return tuple(np.resize(np.float32(settings.get(key, default)), channel_count))

    return DeepnessCard(
        name=name,
        description="A segmentation model in the style of Deepness.",
        architecture="foreign",
        overlap=_round_overlap(tile, float(settings.get("tiles_overlap", DEFAULT_OVERLAP_PERCENT))),
        channels=_name_channels(channel_count, settings.get(BANDS_KEY), bands),
        classes=_name_classes(map_count, settings.get("class_names", {})),
        resolution_cm=(resolution, resolution) if resolution else ANY_RESOLUTION,
        tile=tile,
        size=size,
        inset=(size - output_size) // 2,
        mean=per_channel("standardization_mean", 0),
        std=per_channel("standardization_std", 1),
        threshold=float(settings["seg_thresh"]) if "seg_thresh" in settings else None,
    )


def _parse_settings(metadata: Mapping[str, str]) -> dict[str, Any]:
    """Deepness stores each value as JSON. A null counts as no value."""
    parsed = {key: json.loads(metadata[key]) for key in KEYS if key in metadata}
    return {key: value for key, value in parsed.items() if value is not None}


def _parse_output_shape(shape: list[int], input_size: int) -> tuple[int, int]:
    """The number of maps and their side, from (1, maps, rows, columns) or from (1, rows, columns)."""
    is_square_map = len(shape) in (3, 4) and shape[-1] == shape[-2]
    if not is_square_map or not SMALLEST_TILE <= shape[-1] <= input_size:
        raise ValueError(f"its output, {shape}, is not a map of its input")
    map_count = shape[1] if len(shape) == 4 else 1
    return map_count, shape[-1]


def _round_overlap(tile: int, percent: float) -> int:
    """The nearest overlap, in pixels, that a card allows: whole units, from one up to half of the tile."""
    units = round(tile * percent / (100 * TILE_UNIT))
    most_units = tile // 2 // TILE_UNIT
    return max(1, min(units, most_units)) * TILE_UNIT


def _name_channels(count: int, stated: Sequence[str] | None, bands: Sequence[str]) -> tuple[str, ...]:
    """Colours go by their roles, and any other set in the order of the file, as Deepness feeds them."""
    if stated:
        return tuple(stated)
    has_colours = set(RGB) <= set(bands)
    if count == len(RGB) and (has_colours or len(bands) != count):
        return RGB
    if count != len(bands):
        raise ValueError(
            Message(t"it takes {count} bands in file order, not {len(bands)}; pick them with {Mention('bands')}")
        )
    return tuple(bands)


def _name_classes(map_count: int, stated: Any) -> tuple[str, ...]:
    """`stated` has names by class number, or is a list of those for each output. Other classes get numbers."""
    if isinstance(stated, list):
        stated = stated[0]
    by_number = stated or {}
    if map_count == 1:  # The map is of the last class, and all else is background.
        foreground = str(by_number[max(by_number)]) if by_number else "1"
        return "background", foreground
    return tuple(str(by_number.get(str(number), number)) for number in range(map_count))
