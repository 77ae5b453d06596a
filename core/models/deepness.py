"""Segmentation models that were made for the Deepness plugin, and so have no card of ours."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import openvino
import openvino.opset13 as ops

from ...errors import Mention, Message
from .card import ANY_RESOLUTION, Card
from .channels import RGB, Bands
from .graph import check_cost, read_graph

USUAL_SIZE = 512  # For a network that takes any.
BANDS_KEY = "bands"  # Our own addition: the roles of the input's channels.
KEYS = (
    *("model_type", "class_names", "resolution", "tile_size", "tiles_size", "tiles_overlap"),
    *("standardization_mean", "standardization_std", "seg_thresh", BANDS_KEY),
)


@dataclass(frozen=True)
class ForeignCard(Card):
    size: int = USUAL_SIZE  # Of the input. The tile is the part of it that is predicted.
    inset: int = 0
    mean: tuple[float, ...] = (0,)
    spread: tuple[float, ...] = (1,)
    threshold: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (np.isfinite([self.mean, self.spread]).all() and all(self.spread)):
            raise ValueError("its standardization has a bad value")

    @classmethod
    def of(cls, name: str, file: bytes, metadata: Mapping[str, str], bands: Sequence[str]) -> ForeignCard:
        said = {key: value for key in KEYS if key in metadata and (value := json.loads(metadata[key])) is not None}
        if said.get("model_type", "Segmentor") != "Segmentor":
            raise ValueError(f"it is a {said['model_type']}, and only a Segmentor gives classes")
        graph = read_graph(file)
        _, inputs, size, _ = _fix_shape(graph, int(said.get("tile_size") or said.get("tiles_size") or USUAL_SIZE))
        shape = list(graph.output(0).shape)
        if len(shape) not in (3, 4) or shape[-1] != shape[-2] or not 32 <= shape[-1] <= size:
            raise ValueError(f"its output, {shape}, is not a map of its input")
        _, *maps, height, _ = shape
        tile, resolution = height // 16 * 16, float(said.get("resolution", 0))
        overlap = round(tile * float(said.get("tiles_overlap", 15)) / 1600) * 16
        return cls(
            name,
            "A segmentation model in the style of Deepness.",
            "foreign",
            _channels(inputs, said.get(BANDS_KEY), bands),
            _classes(maps[0] if maps else 1, said.get("class_names", {})),
            (resolution, resolution) if resolution else ANY_RESOLUTION,
            tile,
            overlap=max(16, min(overlap, tile // 32 * 16)),
            size=size,
            inset=(size - height) // 2,
            mean=tuple(np.resize(np.float32(said.get("standardization_mean", 0)), inputs)),
            spread=tuple(np.resize(np.float32(said.get("standardization_std", 1)), inputs)),
            threshold=float(said["seg_thresh"]) if "seg_thresh" in said else None,
        )

    @property
    def margins(self) -> tuple[int, int]:
        return self.inset, self.size - self.inset - self.tile

    def gain(self, level: float, dtype: str) -> float:
        """A model for ordinary pictures needs deeper mosaics scaled like one."""
        return super().gain(level, dtype) if self.channels == RGB and dtype != "uint8" else 1 / 255

    def inputs(self, bands: Bands, valid: np.ndarray, gain: float) -> np.ndarray:
        parts = zip(self.channels, self.mean, self.spread, strict=True)
        return np.stack([(bands[name] * valid * gain - mean) / spread for name, mean, spread in parts], dtype="f4")

    def adapted(self, graph: openvino.Model) -> openvino.Model:
        """The graph with its first output as a tile's class probabilities."""
        shape = _fix_shape(graph, self.size)
        raw = graph.get_results()[0].input_value(0)
        side = graph.output(0).shape[-1]
        scores = ops.reshape(ops.convert(raw, "f32"), [1, -1, side, side], False)
        scores = ops.slice(scores, [0, 0], [self.tile] * 2, [1, 1], [2, 3])
        # Nothing in the file says whether it gives logits or probabilities.
        probe = np.random.default_rng(0).random(shape, np.float32)
        sample = openvino.Core().compile_model(graph, "CPU")(probe)[0]
        logits, single = sample.min() < 0 or sample.max() > 1.01, scores.shape[1] == 1
        least = self.threshold or (-np.inf if not single else 0.5 if self.threshold is None else 0)
        threshold, one, tiny = (ops.constant(np.float32(value)) for value in (least, 1, 1e-6))
        if single:
            # Even odds fall on the threshold.
            if logits:
                found = ops.sigmoid(scores - threshold)
            else:
                found = ops.clamp(scores, 0, 1)
                odds = found * (one - threshold)
                found = odds / (odds + (one - found) * threshold + tiny)
            scores = ops.concat([one - found, found], 1)
        else:
            unsure = ops.less(ops.reduce_max(scores, [1], True), threshold)
            scores = ops.softmax(scores, 1) if logits else ops.relu(scores) + tiny
            background = np.eye(len(self.classes), 1, dtype=np.float32)[..., None]
            scores = ops.select(unsure, background, scores / ops.reduce_sum(scores, [1], True))
        return openvino.Model([ops.result(scores)], graph.get_parameters())


def _fix_shape(graph: openvino.Model, size: int) -> list[int]:
    """One tile at a time, of `size` unless the network has its own."""
    free = [None if side.is_dynamic else side.get_length() for side in graph.inputs[0].partial_shape]
    if len(graph.inputs) != 1 or len(free) != 4 or free[2] != free[3]:
        raise ValueError("it does not take one square picture, channels first")
    shape = [own or usual for own, usual in zip([1, *free[1:]], (1, 3, size, size), strict=True)]
    graph.reshape(shape)
    check_cost(graph)
    return shape


def _channels(count: int, named: Sequence[str] | None, bands: Sequence[str]) -> tuple[str, ...]:
    """Colours by their roles; any other set in the order of the file, as Deepness feeds them."""
    if named:
        return tuple(named)
    if count == len(RGB) and ({*RGB} <= {*bands} or len(bands) != count):
        return RGB
    if count != len(bands):
        raise ValueError(
            Message(t"it takes {count} bands in file order, not {len(bands)}; pick them with {Mention('bands')}")
        )
    return tuple(bands)


def _classes(maps: int, names: Any) -> tuple[str, ...]:
    by_number = (names[0] if isinstance(names, list) else names) or {}
    if maps == 1:
        return "background", str(by_number[max(by_number)]) if by_number else "1"
    return tuple(str(by_number.get(str(number), number)) for number in range(maps))
