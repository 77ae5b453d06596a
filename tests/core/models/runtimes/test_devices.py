"""Processors and GPUs that this machine does not have."""

import platform
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import openvino
import pytest
import torch

from agriseg.core.models import catalog
from agriseg.core.models.runtimes import on_openvino, on_torch, runtime
from agriseg.core.models.runtimes.precision import ISA_LIMITS, Precision, choose_precision


@pytest.mark.parametrize(
    ("machine", "listed", "native", "chosen"),
    [
        ("AMD64", "BF16 FP32 INT8", "bf16", Precision("bf16", int8=True)),
        ("AMD64", "BF16 FP32 INT8", "f32", Precision("f32", int8=True)),  # A laptop that only simulates bf16.
        ("arm64", "FP32 FP16 INT8", "f16", Precision("f16")),
        ("aarch64", "FP32 INT8", "f32", Precision("f32")),
    ],
)
def test_only_arithmetic_that_the_processor_really_has_is_used(monkeypatch, machine, listed, native, chosen):
    for name in ISA_LIMITS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    properties = {
        "OPTIMIZATION_CAPABILITIES": listed.split(),
        "INFERENCE_PRECISION_HINT": getattr(openvino.Type, native),
    }
    assert choose_precision(SimpleNamespace(get_property=lambda _, name: properties[name]), True) == chosen


@pytest.mark.parametrize(("overflows", "kept"), [(False, "f16"), (True, "f32")])
def test_float16_is_kept_only_if_it_agrees_with_float32(toy_model, monkeypatch, overflows, kept):
    sound = catalog.load(toy_model(("red",), ("background", "canopy"), [[0], [5]]))
    broken = catalog.load(toy_model(("red",), ("background", "canopy"), [[0], [-5]]))
    compile = on_openvino.OpenVinoRuntime._compile

    def simulate(self, precision, *variant):
        self.model = broken if overflows and precision.floats == "f16" else sound
        return compile(self, Precision("f32"), *variant)

    monkeypatch.setattr(on_openvino, "choose_precision", lambda core, has_ranges: Precision("f16"))
    monkeypatch.setattr(on_openvino.OpenVinoRuntime, "_compile", simulate)
    running = on_openvino.OpenVinoRuntime(sound, 1)
    assert str(running.precision) == kept and running(np.ones((1, 1, 64, 64), "f4"))[0, 1].min() > 0.99


def test_a_gpu_that_torch_has_no_kernels_for_is_not_used(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    assert on_torch.choose_torch_device("auto") == "cpu"


def test_an_engine_without_gpu_support_maps_on_the_cpu_of_a_mac(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    monkeypatch.setattr(on_torch, "find_gpus", lambda: ["mps"])
    monkeypatch.delenv(runtime.NO_GPU, raising=False)
    model = catalog.load("trees-fast")
    assert runtime._choose_device(model) == "mps"
    monkeypatch.setenv(runtime.NO_GPU, "1")
    assert runtime._choose_device(model) == "cpu"


def test_only_one_thread_ever_touches_a_device(monkeypatch):
    """MPS crashes otherwise."""
    model = catalog.load("trees-fast")
    running = on_torch.TorchRuntime(model.card, model.weights(), "cpu")
    threads = set()

    def slow_network(batch):
        time.sleep(0.01)
        return batch

    def note_thread(method):
        def noted(*arguments, **keywords):
            threads.add(threading.get_ident())
            return method(*arguments, **keywords)

        return noted

    running.network = slow_network
    for name in ("to", "cpu"):
        monkeypatch.setattr(torch.Tensor, name, note_thread(getattr(torch.Tensor, name)))
    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(running, np.ones((8, 1, 3, 4, 4), "f4")))) == 8
    assert len(threads) == 1
