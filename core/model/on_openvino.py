"""Running a model on the CPU, without torch."""

import threading

import numpy as np
import openvino

from .deepness import ForeignCard
from .file import Model


class OpenVinoRuntime:
    """Each calling thread gets a core of its own, which beats sharing all cores on one tile."""

    def __init__(self, model: Model, workers: int) -> None:
        core, card = openvino.Core(), model.card
        graph = core.read_model(model.graph)
        shapes = [port.partial_shape for port in (*graph.inputs, *graph.outputs)]
        stated = [openvino.PartialShape([1, n, card.tile, card.tile]) for n in (len(card.channels), card.outputs)]
        if isinstance(card, ForeignCard):
            graph = card.adapted(graph)
        elif shapes != stated:
            raise ValueError("its network does not match its card")
        settings = {"NUM_STREAMS": workers, "INFERENCE_NUM_THREADS": workers, "ENABLE_CPU_PINNING": False}
        self.compiled = core.compile_model(graph, "CPU", settings)
        self.thread = threading.local()
        # OpenVINO's bindings deadlock if two threads make the process's first call at once.
        self(np.zeros(graph.input().shape, np.float32))

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        if not hasattr(self.thread, "request"):
            self.thread.request = self.compiled.create_infer_request()
        return np.concatenate([self.thread.request.infer(tile[None], share_inputs=True)[0] for tile in tiles])
