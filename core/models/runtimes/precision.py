"""Choosing the arithmetic that is fastest on this processor."""

import os
import platform
from typing import NamedTuple

import openvino

# Environment variables.
FORCE_FLOAT32 = "AGRISEG_FLOAT32"  # Turns the faster arithmetic off.
ISA_LIMITS = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA")  # These hold a processor to an older instruction set.


class Precision(NamedTuple):
    floats: str  # f32, bf16 or f16.
    int8: bool = False  # For convolutions, with `floats` between them.

    def __str__(self) -> str:
        return "int8" if self.int8 else self.floats


FLOAT32 = Precision("f32")


def choose_precision(core: openvino.Core, has_ranges: bool) -> Precision:
    """The fastest arithmetic for a model. Only one that has the ranges of its activations can run in int8.

    OpenVINO lists what it can simulate among a processor's capabilities, so those alone do not tell.
    Its default type for floats is one that the processor really has, and only x86 has its int8 kernels.
    """
    if os.environ.get(FORCE_FLOAT32):
        return FLOAT32
    floats = core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    if any(os.environ.get(name) for name in ISA_LIMITS):
        floats = "f32"  # OpenVINO would still choose bf16, and then fail.
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    int8 = has_ranges and is_x86 and "INT8" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return Precision(floats, int8)
