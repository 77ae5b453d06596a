"""The runtimes and precisions that this machine has, on the bundled models."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from agriseg import InputError
from agriseg.core.io.raster.calibration import calibrate_on_soil
from agriseg.core.models import catalog
from agriseg.core.models.runtimes import runtime
from agriseg.core.models.runtimes.on_torch import TorchRuntime, find_gpus
from agriseg.training.synthetic.field import BANDS, generate_field
from agriseg.training.synthetic.orchard import generate_orchard


def generate_tiles(card):
    """A batch of one tile, of an orchard or a field."""
    if "canopy" in card.classes:
        return np.moveaxis(generate_orchard(2_000_000, card.tile).image, 2, 0)[None] / np.float32(255)
    bands = dict(zip(BANDS, np.moveaxis(generate_field(2_000_000, card.tile).image, 2, 0), strict=True))
    if card.calibrated:
        pixels = np.stack([bands[role].ravel() for role in card.bands])
        bands = calibrate_on_soil([pixels], card.bands).apply(bands)
    return card.make_input(bands, np.ones((card.tile, card.tile), bool), 1)[None]


def to_classes(scores, card):
    return scores[:, : len(card.classes)].argmax(axis=1)


@pytest.mark.parametrize("device", ["torch-cpu", *find_gpus()])
@pytest.mark.parametrize("name", catalog.BUNDLED)
def test_one_file_gives_the_same_classes_in_both_runtimes(name, device):
    model = catalog.load(name)
    tiles = generate_tiles(model.card)
    first = to_classes(runtime.start(model, "cpu", 1)(tiles), model.card)
    second = to_classes(runtime.start(model, device, 1)(tiles), model.card)
    assert len(np.unique(first)) > 1
    assert (first == second).mean() > 0.995


@pytest.mark.skipif("cuda" in find_gpus(), reason="this machine has CUDA")
def test_a_missing_gpu_gets_a_message():
    with pytest.raises(InputError, match="no cuda device"):
        runtime.start(catalog.load("trees-fast"), "cuda", 1)


def test_threads_that_start_together_do_not_deadlock(green_model):
    script = """
import sys, threading, numpy
from agriseg.core.models import catalog
from agriseg.core.models.runtimes import runtime
run = runtime.start(catalog.load(sys.argv[1]), "cpu", 8)
together = threading.Barrier(8)
tiles = numpy.zeros((1, 3, 64, 64), "float32")
for _ in range(8):
    threading.Thread(target=lambda: (together.wait(), print(run(tiles).ndim, end=""))).start()
"""
    for _ in range(3):
        assert subprocess.check_output([sys.executable, "-I", "-c", script, green_model], timeout=30) == b"4" * 8


@pytest.mark.parametrize("name", ["trees-fast", "weeds-rgb"])
def test_half_precision_agrees_with_the_cpu(name):
    model = catalog.load(name)
    half = TorchRuntime(model.card, model.weights(), next(iter(find_gpus()), "cpu"), half=True)
    tiles = generate_tiles(model.card)
    first = runtime.start(model, "cpu", 1)(tiles)[:, :2].argmax(axis=1)
    second = half(tiles)[:, :2].argmax(axis=1)
    assert half.half and (first == second).mean() > 0.995


def test_the_batch_is_halved_when_memory_runs_out_and_an_overflow_ends_half_precision():
    model = catalog.load("trees-fast")
    running = TorchRuntime(model.card, model.weights(), "cpu", half=True)
    room = 3  # Tiles.
    sizes = []

    def cramped(batch):
        if len(batch) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        sizes.append(len(batch))
        return batch * (np.inf if torch.is_autocast_enabled("cpu") else 2)

    running.network = cramped
    batch = np.random.default_rng(0).random((11, 3, 4, 4), "f4")
    assert np.array_equal(running(batch), 2 * batch) and max(sizes) <= 3 and not running.half
    room = 0
    with pytest.raises(InputError, match="`device` cpu"):
        running(batch)


def test_a_compiled_model_is_kept_and_a_damaged_one_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("AGRISEG_HOME", str(tmp_path))
    model = catalog.load("trees-fast")
    expected = runtime.start(model, "cpu", 1)(generate_tiles(model.card))
    (kept,) = (tmp_path / "compiled").iterdir()
    for content in (kept.read_bytes(), kept.read_bytes()[:5000], b""):
        kept.write_bytes(content)
        assert np.array_equal(runtime.start(model, "cpu", 1)(generate_tiles(model.card)), expected)
        assert kept.stat().st_size > 10**6


@pytest.mark.parametrize("name", ["trees-fast", "weeds-rgb"])
def test_int8_agrees_with_float32_also_on_a_processor_with_only_avx2(name, tmp_path, monkeypatch):
    model = catalog.load(name)
    np.save(tmp_path / "tiles.npy", generate_tiles(model.card))
    script = """
import sys, numpy
from agriseg.core.models import catalog
from agriseg.core.models.runtimes import runtime
numpy.save("held.npy", runtime.start(catalog.load(sys.argv[1]), "cpu", 1)(numpy.load("tiles.npy")))
"""
    variables = {**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2", "AGRISEG_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-I", "-c", script, name], env=variables, cwd=tmp_path, check=True)
    found = [np.load(tmp_path / "held.npy"), runtime.start(model, "cpu", 1)(generate_tiles(model.card))]
    monkeypatch.setenv("AGRISEG_FLOAT32", "1")
    exact = to_classes(runtime.start(model, "cpu", 1)(generate_tiles(model.card)), model.card)
    assert model.ranges
    for scores in found:
        assert (to_classes(scores, model.card) == exact).mean() > 0.995
