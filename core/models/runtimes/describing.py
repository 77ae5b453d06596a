"""Running the describer on the CPU. It starts on first use, once in each process."""

import threading
from functools import cache

import numpy as np
import openvino

from .. import catalog
from ..describer import PATCH
from ..graph import read_graph
from .on_openvino import compile_model
from .precision import FLOAT32, choose_precision

_starting = threading.Lock()
_this_thread = threading.local()


def describe_patches(patches: np.ndarray, places: np.ndarray, threads: int) -> np.ndarray:
    """For each patch, the log odds of crop and then the traits. Up to `threads` may call this at once."""
    if not hasattr(_this_thread, "request"):
        with _starting:
            _this_thread.request = start_describer(threads).create_infer_request()
    return _this_thread.request.infer([patches, places])[0]


@cache
def start_describer(threads: int) -> openvino.CompiledModel:
    """Raises InputError if its encoder cannot be fetched."""
    core = openvino.Core()
    precision = choose_precision(core, has_ranges=False)
    if precision.floats == "f16":  # It may have too little range.
        precision = FLOAT32
    model = catalog.load_bundled(catalog.DESCRIBER)
    compiled = compile_model(core, model, lambda model, _: read_graph(model.graph), precision, threads)
    # OpenVINO's bindings deadlock if two threads make the process's first call at once.
    compiled([np.zeros((1, 3, PATCH, PATCH), np.float32), np.zeros(1, np.int64)])
    return compiled
