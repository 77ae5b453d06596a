import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import shapely

from agriseg import InputError, map_trees
from agriseg.core.models import catalog
from agriseg.jobs import TrainJob
from agriseg.training import train, trainer

AGRISEG = [sys.executable, "-I", "-m", "agriseg", "--json"]


def test_a_new_network_learns_and_maps(grove, layer, tmp_path):
    options = {"architecture": "improved-fcn8s-fine", "tile": 64, "steps": 90}
    done = train.run(TrainJob(grove[0], tmp_path / "mine.onnx", labels=layer(grove[1]), **options))
    assert done.totals["miou"] > 0.85 and not list(tmp_path.glob("*.checkpoint"))
    card = catalog.load(done.output).card
    ((where, scores),) = card.scores.items()
    assert "kept apart" in where and scores["miou"] == done.totals["miou"]
    assert [source.name for source in card.training_data] == ["mosaic.tif, area.gpkg"]
    assert str(tmp_path).encode() not in done.output.read_bytes()
    trees = map_trees(grove[0], tmp_path / "trees.gpkg", model=done.output)
    assert trees.count == 25 and trees.area_m2 == pytest.approx(shapely.area(grove[1]).sum(), rel=0.1)


def test_a_seed_gives_the_same_model_with_its_bases_credit_and_none_of_its_scores(grove, layer, tmp_path):
    labels = layer(shapely.buffer(grove[1], 0.6))

    def adapted(folder, seed):
        job = TrainJob(
            grove[0], tmp_path / folder / "m.onnx", labels=labels, base="trees-fast", steps=12, batch=2, seed=seed
        )
        done = train.run(job)
        assert done.totals["score"] >= done.totals["base_score"]
        return catalog.load(done.output)

    first, again, other, base = adapted("a", 1), adapted("b", 1), adapted("c", 2), catalog.load("trees-fast").card
    assert first.graph == again.graph
    assert not all(map(np.array_equal, first.weights().values(), other.weights().values(), strict=True))
    assert (
        first.card.training_data[:-1] == base.training_data and not first.card.scores.keys() & base.scores.keys()
    )


def test_the_default_tree_model_adapts_its_head_alone(grove, layer, tmp_path):
    labels = layer(shapely.buffer(grove[1], 0.5))
    done = train.run(TrainJob(grove[0], tmp_path / "m.onnx", labels=labels, base="trees", steps=24))
    assert done.totals["score"] > done.totals["base_score"]
    adapted, base = catalog.load(done.output).weights(), catalog.load("trees").weights()
    changed = {name.split(".")[1] for name in base if not np.array_equal(base[name], adapted[name])}
    assert changed == {"head"}


def test_a_model_that_is_worse_than_its_base_is_not_returned(grove, layer, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "ADAPTING_RATE", 50)
    done = train.run(
        TrainJob(grove[0], tmp_path / "m.onnx", labels=layer(grove[1]), base="trees-fast", steps=3, batch=2)
    )
    assert done.totals["score"] == done.totals["base_score"]
    adapted, base = catalog.load(done.output).weights(), catalog.load("trees-fast").weights()
    assert all(np.allclose(adapted[name], base[name], atol=1e-6) for name in base)


def test_cancelling_keeps_the_best_model_and_the_same_command_goes_on(grove, layer, tmp_path):
    output = tmp_path / "m.onnx"
    words = ["train", grove[0], "--labels", layer(grove[1]), "--base", "trees-fast", "--batch", "2", "-o", output]
    with subprocess.Popen([*AGRISEG, *words, "--steps", "12"], stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "validation score" in line and "loss" in line)
        process.send_signal(signal.SIGINT)
        assert "best model so far" in process.stdout.read() and process.wait(60) == 130
    assert "cancelled" in catalog.load(output).card.description

    with pytest.raises(InputError, match="other labels"):
        train.run(
            TrainJob(grove[0], output, labels=layer(grove[1][:20], "other.gpkg"), base="trees-fast", steps=1)
        )
    said = subprocess.check_output([*AGRISEG, *words, "--steps", "12"], text=True)
    assert "Going on from step" in said and json.loads(said.splitlines()[-1])["totals"]["steps"] == 12
    assert "cancelled" not in catalog.load(output).card.description
    assert sorted(path.name for path in tmp_path.glob("m.*")) == ["m.onnx"]


def test_with_no_connection_the_message_names_the_ways_on(grove, layer, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    words = ["train", grove[0], "--labels", layer(grove[1]), "-o", tmp_path / "m.onnx"]
    done = subprocess.run([*AGRISEG, *words], capture_output=True, text=True)
    assert done.returncode == 2 and "--from-scratch" in done.stdout and not list(tmp_path.glob("m.*"))
