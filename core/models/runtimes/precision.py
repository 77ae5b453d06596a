"""Choosing the arithmetic that is fastest on this processor."""

import os
import platform
from typing import NamedTuple

import openvino

FLOAT32 = "AGRISEG_FLOAT32"  # A variable that turns the faster arithmetic off.
HOLDS = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA")  # Variables that hold a processor to older instructions.


class Precision(NamedTuple):
    floats: str  # f32, bf16 or f16.
    int8: bool = False  # For convolutions, with `floats` between them.

    def __str__(self) -> str:
        return "int8" if self.int8 else self.floats


def choose_precision(core: openvino.Core, has_ranges: bool) -> Precision:
    """OpenVINO lists what it can simulate among a processor's capabilities, so those alone do not tell.

    Its default type for floats is one that the processor really has, and only x86 has its int8 kernels.
    """
    if os.environ.get(FLOAT32):
        return Precision("f32")
    native = core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    held = any(map(os.environ.get, HOLDS))  # OpenVINO would still choose bf16, and then fail.
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    int8 = has_ranges and x86 and "INT8" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return Precision("f32" if held else native, int8)
