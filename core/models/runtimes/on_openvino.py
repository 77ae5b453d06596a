"""Running a model on the CPU, without torch."""

import hashlib
import io
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import openvino

from .... import __version__
from ..card import Card
from ..deepness import DeepnessCard
from ..encoders import home
from ..file import Model
from ..graph import check_cost, read_graph
from . import int8
from .deepness_output import add_probabilities
from .precision import FLOAT32, ISA_LIMITS, Precision, choose_precision

HALF_TOLERANCE = 0.01  # The mean difference in probability that float16 may make.
TEST_SQUARE = 16  # Pixels a side, of the coloured squares that float16 is tried on.


class OpenVinoRuntime:
    """Each calling thread gets a core of its own, which beats sharing all cores on one tile."""

    def __init__(self, model: Model, threads: int) -> None:
        self.core = openvino.Core()
        self.model = model
        self.threads = threads
        self.precision = choose_precision(self.core, has_ranges=bool(model.ranges))
        self.compiled = self._compile(self.precision)
        if self.precision.floats == "f16":  # Unlike bfloat16, it has too little range for some networks.
            exact = self._compile(FLOAT32, "-exact")
            if not _scores_agree(self.compiled, exact):
                self.precision = FLOAT32
                self.compiled = exact
        self.per_thread = threading.local()
        # OpenVINO's bindings deadlock if two threads make the process's first call at once.
        self(np.zeros(self.compiled.input().shape, np.float32))

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        if not hasattr(self.per_thread, "request"):
            self.per_thread.request = self.compiled.create_infer_request()
        scores = [self.per_thread.request.infer(tile[None], share_inputs=True)[0] for tile in tiles]
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def _compile(self, precision: Precision, variant: str = "") -> openvino.CompiledModel:
        return compile_model(self.core, self.model, _prepare_graph, precision, self.threads, variant)


def compile_model(
    core: openvino.Core,
    model: Model,
    prepare: Callable[[Model, Precision], openvino.Model],
    precision: Precision,
    threads: int,
    variant: str = "",
) -> openvino.CompiledModel:
    """A bundled model is compiled once, and cached. A `variant` gets a place of its own in the cache."""
    settings = {
        "NUM_STREAMS": threads,
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": precision.floats,
        "ENABLE_CPU_PINNING": False,
        "ENABLE_HYPER_THREADING": True,  # Otherwise half of a laptop's threads would wait for a stream.
        "SCHEDULING_CORE_TYPE": "ANY_CORE",
    }
    cached = home() / "compiled" / f"{model.name}{variant}.{_make_cache_key(core, model, precision, settings)}"
    with suppress(OSError, RuntimeError):  # It is missing, or damaged.
        return core.import_model(io.BytesIO(cached.read_bytes()), "CPU", settings)
    compiled = core.compile_model(prepare(model, precision), "CPU", settings)
    if model.name:
        with suppress(OSError):
            _write_cache(cached, compiled)
    return compiled


def _make_cache_key(
    core: openvino.Core, model: Model, precision: Precision, settings: Mapping[str, object]
) -> str:
    """A hash of everything that the compiled model depends on."""
    processor = core.get_property("CPU", "FULL_DEVICE_NAME")
    isa_limits = [os.environ.get(name) for name in ISA_LIMITS]
    machine = (openvino.__version__, processor, *isa_limits)
    description = repr((__version__, model.digest, precision, settings, machine))
    return hashlib.sha256(description.encode()).hexdigest()[:16]


def _prepare_graph(model: Model, precision: Precision) -> openvino.Model:
    """The model's graph, checked and ready to compile."""
    graph = read_graph(model.graph)
    if isinstance(model.card, DeepnessCard):
        return add_probabilities(graph, model.card)
    _check_shapes(graph, model.card)
    check_cost(graph)
    if precision.int8:
        int8.quantize(graph, model.ranges)
    return graph


def _check_shapes(graph: openvino.Model, card: Card) -> None:
    input_shape = openvino.PartialShape([1, len(card.channels), card.tile, card.tile])
    output_shape = openvino.PartialShape([1, card.outputs, card.tile, card.tile])
    found = [port.partial_shape for port in (*graph.inputs, *graph.outputs)]
    if found != [input_shape, output_shape]:
        raise ValueError("its network does not match its card")


def _scores_agree(first: openvino.CompiledModel, second: openvino.CompiledModel) -> bool:
    """Whether two forms of a network give the same scores for a tile of coloured squares."""
    _, channels, rows, columns = first.input().shape
    shape_in_squares = (1, channels, rows // TEST_SQUARE + 1, columns // TEST_SQUARE + 1)
    colours = np.random.default_rng(0).random(shape_in_squares, np.float32)
    squares = colours.repeat(TEST_SQUARE, axis=2).repeat(TEST_SQUARE, axis=3)
    tile = np.ascontiguousarray(squares[..., :rows, :columns])
    difference = np.abs(first(tile)[0] - second(tile)[0])
    return bool(difference.mean() < HALF_TOLERANCE)


def _write_cache(path: Path, compiled: openvino.CompiledModel) -> None:
    """Only a model's latest form is kept. Other processes never see half of the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for outdated in path.parent.glob(f"{path.stem}.*"):
        outdated.unlink()
    unfinished = path.with_suffix(f".{os.getpid()}")
    unfinished.write_bytes(compiled.export_model().getvalue())
    unfinished.replace(path)
