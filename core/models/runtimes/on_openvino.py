"""Running a model on the CPU, without torch."""

import hashlib
import io
import os
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import openvino

from .... import __version__
from ..deepness import ForeignCard
from ..encoders import home
from ..file import Model
from ..graph import check_cost, read_graph
from . import int8
from .precision import HOLDS, Precision, choose_precision

HALF_TOLERANCE = 0.01  # The mean difference in probability that float16 may make.


class OpenVinoRuntime:
    """Each calling thread gets a core of its own, which beats sharing all cores on one tile."""

    def __init__(self, model: Model, threads: int) -> None:
        self.core, self.model, self.threads = openvino.Core(), model, threads
        self.precision = choose_precision(self.core, bool(model.ranges))
        self.compiled = self._compile(self.precision)
        if self.precision.floats == "f16":  # Unlike bfloat16, it has too little range for some networks.
            exact = self._compile(Precision("f32"), "-exact")
            if not _agree(self.compiled, exact):
                self.precision, self.compiled = Precision("f32"), exact
        self.thread = threading.local()
        # OpenVINO's bindings deadlock if two threads make the process's first call at once.
        self(np.zeros(self.compiled.input().shape, np.float32))

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        if not hasattr(self.thread, "request"):
            self.thread.request = self.compiled.create_infer_request()
        scores = [self.thread.request.infer(tile[None], share_inputs=True)[0] for tile in tiles]
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def _compile(self, precision: Precision, ending: str = "") -> openvino.CompiledModel:
        core, model = self.core, self.model
        settings = {
            "NUM_STREAMS": self.threads,
            "INFERENCE_NUM_THREADS": self.threads,
            "INFERENCE_PRECISION_HINT": precision.floats,
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,  # Otherwise half of a laptop's threads would wait for a stream.
            "SCHEDULING_CORE_TYPE": "ANY_CORE",
        }
        machine = openvino.__version__, core.get_property("CPU", "FULL_DEVICE_NAME"), *map(os.environ.get, HOLDS)
        key = hashlib.sha256(repr((__version__, model.digest, precision, settings, machine)).encode()).hexdigest()
        kept = home() / "compiled" / f"{model.name}{ending}.{key[:16]}"
        with suppress(OSError, RuntimeError):
            return core.import_model(io.BytesIO(kept.read_bytes()), "CPU", settings)
        compiled = core.compile_model(self._graph(precision), "CPU", settings)
        if model.name:
            with suppress(OSError):
                _keep(kept, compiled)
        return compiled

    def _graph(self, precision: Precision) -> openvino.Model:
        graph, card = read_graph(self.model.graph), self.model.card
        shapes = [port.partial_shape for port in (*graph.inputs, *graph.outputs)]
        stated = [openvino.PartialShape([1, n, card.tile, card.tile]) for n in (len(card.channels), card.outputs)]
        if isinstance(card, ForeignCard):
            return card.adapted(graph)
        if shapes != stated:
            raise ValueError("its network does not match its card")
        check_cost(graph)
        if precision.int8:
            int8.quantize(graph, self.model.ranges)
        return graph


def _agree(first: openvino.CompiledModel, second: openvino.CompiledModel) -> bool:
    """Whether two forms of a network give the same scores for a tile of coloured squares."""
    _, channels, rows, columns = first.input().shape
    squares = np.random.default_rng(0).random((1, channels, rows // 16 + 1, columns // 16 + 1), np.float32)
    tile = np.ascontiguousarray(squares.repeat(16, 2).repeat(16, 3)[..., :rows, :columns])
    return bool(np.abs(first(tile)[0] - second(tile)[0]).mean() < HALF_TOLERANCE)


def _keep(path: Path, compiled: openvino.CompiledModel) -> None:
    """A bundled model is compiled once, and only its latest form is kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for old in path.parent.glob(f"{path.stem}.*"):
        old.unlink()
    unfinished = path.with_suffix(f".{os.getpid()}")
    unfinished.write_bytes(compiled.export_model().getvalue())
    unfinished.replace(path)
