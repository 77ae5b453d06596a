"""Running a model on the CPU, without torch."""

import hashlib
import io
import os
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import openvino

from ... import __version__
from . import int8
from .deepness import ForeignCard
from .encoders import home
from .file import Model
from .graph import check_cost, read_graph

FLOAT32 = "AGRISEG_FLOAT32"  # A variable that turns the faster arithmetic off.


class OpenVinoRuntime:
    """Each calling thread gets a core of its own, which beats sharing all cores on one tile."""

    def __init__(self, model: Model, threads: int) -> None:
        core = openvino.Core()
        able = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        if held := os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA"):
            able = [
                *(name for name in able if name != "BF16"),
                held,
            ]  # OpenVINO would still claim it, and then fail.
        self.precision = "int8" if model.ranges and "INT8" in able else "bf16" if "BF16" in able else "f32"
        if os.environ.get(FLOAT32):
            self.precision = "f32"
        settings = {"NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        # In int8, this is for the steps between convolutions.
        hints = {
            **settings,
            "INFERENCE_PRECISION_HINT": "bf16" if "BF16" in able and self.precision != "f32" else "f32",
        }

        machine = openvino.__version__, core.get_property("CPU", "FULL_DEVICE_NAME"), able, threads
        key = hashlib.sha256(repr((__version__, model.digest, self.precision, machine)).encode()).hexdigest()
        kept = home() / "compiled" / f"{model.name}.{key[:16]}"
        try:
            self.compiled = core.import_model(io.BytesIO(kept.read_bytes()), "CPU", hints)
        except (OSError, RuntimeError):
            self.compiled = core.compile_model(self._graph(model), "CPU", hints)
            if model.name:
                with suppress(OSError):
                    _keep(kept, self.compiled)
        self.thread = threading.local()
        # OpenVINO's bindings deadlock if two threads make the process's first call at once.
        self(np.zeros(self.compiled.input().shape, np.float32))

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        if not hasattr(self.thread, "request"):
            self.thread.request = self.compiled.create_infer_request()
        scores = [self.thread.request.infer(tile[None], share_inputs=True)[0] for tile in tiles]
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def _graph(self, model: Model) -> openvino.Model:
        graph, card = read_graph(model.graph), model.card
        shapes = [port.partial_shape for port in (*graph.inputs, *graph.outputs)]
        stated = [openvino.PartialShape([1, n, card.tile, card.tile]) for n in (len(card.channels), card.outputs)]
        if isinstance(card, ForeignCard):
            return card.adapted(graph)
        if shapes != stated:
            raise ValueError("its network does not match its card")
        check_cost(graph)
        if self.precision == "int8":
            int8.quantize(graph, model.ranges)
        return graph


def _keep(path: Path, compiled: openvino.CompiledModel) -> None:
    """A bundled model is compiled once, and only its latest form is kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for old in path.parent.glob(f"{path.stem}.*"):
        old.unlink()
    unfinished = path.with_suffix(f".{os.getpid()}")
    unfinished.write_bytes(compiled.export_model().getvalue())
    unfinished.replace(path)
