import dataclasses
import json
import os
import subprocess
import sys
import zlib

import numpy as np
import onnx
import pytest
import torch

from agriseg import InputError
from agriseg.core.models import catalog
from agriseg.core.models.card import FORMAT, Card
from agriseg.core.models.channels import index
from agriseg.core.models.runtimes import runtime
from agriseg.core.models.runtimes.on_torch import TorchRuntime, gpus, rebuilt
from agriseg.core.models.writer import write_model
from agriseg.training.synthetic.field import BANDS, field
from agriseg.training.synthetic.orchard import orchard


def tiles(card):
    if "canopy" in card.classes:
        return np.moveaxis(orchard(2_000_000, card.tile).image, 2, 0)[None] / np.float32(255)
    bands = dict(zip(BANDS, np.moveaxis(field(2_000_000, card.tile).image, 2, 0), strict=True))
    return card.inputs(bands, np.ones((card.tile, card.tile), bool), 1)[None]


@pytest.mark.parametrize("device", ["torch-cpu", *gpus()])
@pytest.mark.parametrize("name", catalog.BUNDLED)
def test_one_file_gives_the_same_classes_in_both_runtimes(name, device):
    model = catalog.load(name)
    first, second = (runtime.start(model, where, 1)(tiles(model.card)) for where in ("cpu", device))
    first, second = (scores[:, : len(model.card.classes)].argmax(1) for scores in (first, second))
    assert len(np.unique(first)) > 1
    assert (first == second).mean() > 0.995


def test_a_written_model_keeps_its_weights_and_card_and_no_paths(tmp_path):
    bundled = catalog.load("trees-fast")
    network, card = (
        rebuilt(bundled.card, bundled.weights()),
        dataclasses.replace(bundled.card, name="mine", tile=128),
    )
    write_model(network, card, tmp_path / "mine.onnx")
    model = catalog.load(tmp_path / "mine.onnx")
    assert model.card == card and b".py" + b'", line' not in model.graph
    torch.testing.assert_close(rebuilt(card, model.weights()).state_dict(), network.state_dict())


def test_the_bundled_models_leave_room_in_the_plugin_zip():
    # The repository takes 25 MB in all.
    assert sum(len(zlib.compress(path.read_bytes(), 1)) for path in catalog.FOLDER.iterdir()) < 17_000_000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": FORMAT + 1}, "newer AgriSeg"),
        ({"tile": 7}, "tile"),
        ({"channels": ["thermal"]}, "channels"),
        ({"resolution_cm": "fine"}, "Cannot use"),
        ({"surprise": 1}, "malformed"),
        ({"tile": 128}, "does not match"),
    ],
)
def test_a_bad_card_gets_a_message(green_model, tmp_path, change, cause):
    model = onnx.load(green_model)
    model.metadata_props[0].value = json.dumps(json.loads(model.metadata_props[0].value) | change)
    onnx.save(model, tmp_path / "bad.onnx")
    with pytest.raises(InputError, match=cause):
        runtime.start(catalog.load(tmp_path / "bad.onnx"), "cpu", 1)


@pytest.mark.skipif("cuda" in gpus(), reason="this machine has CUDA")
def test_a_missing_gpu_gets_a_message():
    with pytest.raises(InputError, match="no cuda device"):
        runtime.start(catalog.load("trees-fast"), "cuda", 1)


def test_ndvi_is_bounded_and_free_of_scale():
    bands = {"nir": np.float32([3e-5, 0, 0.4]), "red": np.float32([1e-5, 0, -0.01])}
    assert index("ndvi", bands) == pytest.approx([0.5, 0, 1])


def test_threads_that_start_together_do_not_deadlock(green_model):
    script = """
import sys, threading, numpy
from agriseg.core.model import catalog, runtime
run, together = runtime.start(catalog.load(sys.argv[1]), "cpu", 8), threading.Barrier(8)
tiles = numpy.zeros((1, 3, 64, 64), "float32")
for _ in range(8):
    threading.Thread(target=lambda: (together.wait(), print(run(tiles).ndim, end=""))).start()
"""
    for _ in range(3):
        assert subprocess.check_output([sys.executable, "-I", "-c", script, green_model], timeout=30) == b"4" * 8


def test_a_model_that_points_at_other_files_is_refused(green_model, tmp_path):
    onnx.save(onnx.load(green_model), tmp_path / "split.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(InputError, match="other files"):
        catalog.load(tmp_path / "split.onnx")


def test_a_card_of_format_1_still_opens():
    """Users keep model files, so this text must never be edited to suit the code."""
    card = Card.from_json(
        '{"name": "m", "description": "", "architecture": "cbam-deeplabv3plus-lite", "channels": ["red", "ndvi"],'
        '"classes": ["background", "canopy"], "resolution_cm": [10.0, 13.0], "tile": 320, "overlap": 48,'
        '"extras": ["core"], "brightness": 0.4, "training_data": [{"name": "a", "credit": "b", "terms": "c"}],'
        '"scores": {"olive": {"f1": 0.5}}, "format": 1}'
    )
    assert (card.bands, card.outputs, card.training_data[0].terms) == (("red", "nir"), 3, "c")


@pytest.mark.parametrize("name", ["trees-fast", "weeds-rgb"])
def test_half_precision_agrees_with_the_cpu(name):
    model = catalog.load(name)
    half = TorchRuntime(model.card, model.weights(), next(iter(gpus()), "cpu"), half=True)
    first, second = (run(tiles(model.card))[:, :2].argmax(1) for run in (runtime.start(model, "cpu", 1), half))
    assert half.half and (first == second).mean() > 0.995


def test_the_batch_is_halved_when_memory_runs_out_and_an_overflow_ends_half_precision():
    model, sizes = catalog.load("trees-fast"), []
    running = TorchRuntime(model.card, model.weights(), "cpu", half=True)

    def cramped(batch):
        if len(batch) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        sizes.append(len(batch))
        return batch * (np.inf if torch.is_autocast_enabled("cpu") else 2)

    running.network, room, batch = cramped, 3, np.random.default_rng(0).random((11, 3, 4, 4), "f4")
    assert np.array_equal(running(batch), 2 * batch) and max(sizes) <= 3 and not running.half
    room = 0
    with pytest.raises(InputError, match="`device` cpu"):
        running(batch)


def test_a_compiled_model_is_kept_and_a_damaged_one_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("AGRISEG_HOME", str(tmp_path))
    model = catalog.load("trees-fast")
    expected = runtime.start(model, "cpu", 1)(tiles(model.card))
    (kept,) = (tmp_path / "compiled").iterdir()
    for content in (kept.read_bytes(), kept.read_bytes()[:5000], b""):
        kept.write_bytes(content)
        assert np.array_equal(runtime.start(model, "cpu", 1)(tiles(model.card)), expected)
        assert kept.stat().st_size > 10**6


@pytest.mark.parametrize("name", ["trees-fast", "weeds-nir", "weeds-rgb"])
def test_int8_agrees_with_float32_also_on_a_processor_with_only_avx2(name, tmp_path, monkeypatch):
    model = catalog.load(name)
    np.save(tmp_path / "tiles.npy", tiles(model.card))
    script = """
import sys, numpy
from agriseg.core.model import catalog, runtime
numpy.save("held.npy", runtime.start(catalog.load(sys.argv[1]), "cpu", 1)(numpy.load("tiles.npy")))
"""
    variables = {**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2", "AGRISEG_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-I", "-c", script, name], env=variables, cwd=tmp_path, check=True)
    found = [np.load(tmp_path / "held.npy"), runtime.start(model, "cpu", 1)(tiles(model.card))]
    monkeypatch.setenv("AGRISEG_FLOAT32", "1")
    exact = runtime.start(model, "cpu", 1)(tiles(model.card))[:, : len(model.card.classes)].argmax(1)
    assert model.ranges and all((s[:, : len(model.card.classes)].argmax(1) == exact).mean() > 0.995 for s in found)
