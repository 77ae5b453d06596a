import json
import signal
import subprocess
import sys
from dataclasses import replace

import geopandas
import numpy as np
import onnx
import pytest
import shapely

from agriseg import InputError, map_trees, train
from agriseg.cli.main import main
from agriseg.core.models import catalog
from agriseg.core.models.file import CARD_KEY
from agriseg.training import trainer

AGRISEG = [sys.executable, "-I", "-m", "agriseg", "--json"]


@pytest.fixture(scope="module")
def small_base(tmp_path_factory):
    """trees-fast with a card for small tiles, which train quickly.

    Its graph is not traced again, which would take long. So it cannot map, and nor can the models made from it.
    """
    base = catalog.load("trees-fast")
    model = onnx.load_model_from_string(base.graph)
    for value in (*model.graph.input, *model.graph.output):
        for side in value.type.tensor_type.shape.dim[2:]:
            side.dim_value = 96
    onnx.helper.set_model_props(model, {CARD_KEY: replace(base.card, tile=96, overlap=16).to_json()})
    path = tmp_path_factory.mktemp("base") / "small.onnx"
    onnx.save_model(model, path)
    return path


def have_same_weights(first, second):
    return all(map(np.array_equal, first.weights().values(), second.weights().values(), strict=True))


def test_a_new_network_learns_and_maps(grove, layer, tmp_path):
    mosaic, crowns = grove
    options = {"architecture": "improved-fcn8s-fine", "tile": 64, "steps": 90}
    done = train(mosaic, tmp_path / "mine.onnx", labels=layer(crowns), **options)
    assert done.miou > 0.85 and not list(tmp_path.glob("*.checkpoint"))

    card = catalog.load(done.output).card
    ((where, scores),) = card.scores.items()
    assert "kept apart" in where and scores["miou"] == done.miou
    assert [source.name for source in card.training_data] == ["mosaic.tif, area.gpkg"]
    assert str(tmp_path).encode() not in done.output.read_bytes()

    trees = map_trees(mosaic, tmp_path / "trees.gpkg", model=done.output)
    assert trees.count == 25 and trees.area_m2 == pytest.approx(shapely.area(crowns).sum(), rel=0.1)


def test_a_seed_gives_the_same_model_with_its_bases_credit_and_none_of_its_scores(
    grove, layer, small_base, tmp_path, monkeypatch
):
    mosaic, crowns = grove
    monkeypatch.setattr(trainer, "FINE_TUNING_RATE", 2e-3)  # So that a few steps beat the base.
    options = {"labels": layer(shapely.buffer(crowns, 0.6)), "base": small_base, "steps": 4, "batch": 2}

    def fine_tune(folder, seed):
        done = train(mosaic, tmp_path / folder / "m.onnx", seed=seed, **options)
        assert done.score >= done.base_score
        return catalog.load(done.output)

    first, again, other = fine_tune("a", seed=1), fine_tune("b", seed=1), fine_tune("c", seed=2)
    assert first.graph == again.graph
    assert not have_same_weights(first, other)
    base = catalog.load("trees-fast").card
    assert first.card.training_data[:-1] == base.training_data
    assert not first.card.scores.keys() & base.scores.keys()


def test_the_default_tree_model_adapts_its_head_alone(grove, layer, tmp_path):
    mosaic, crowns = grove
    done = train(mosaic, tmp_path / "m.onnx", labels=layer(shapely.buffer(crowns, 0.5)), base="trees", steps=6)
    assert done.score > done.base_score
    adapted, base = catalog.load(done.output).weights(), catalog.load("trees").weights()
    changed = {name.split(".")[1] for name in base if not np.array_equal(base[name], adapted[name])}
    assert changed == {"head"}


def test_a_model_that_is_worse_than_its_base_is_not_returned(grove, layer, tmp_path, monkeypatch):
    mosaic, crowns = grove
    monkeypatch.setattr(trainer, "FINE_TUNING_RATE", 50)
    done = train(mosaic, tmp_path / "m.onnx", labels=layer(crowns), base="trees-fast", steps=3, batch=2)
    assert done.score == done.base_score
    adapted, base = catalog.load(done.output).weights(), catalog.load("trees-fast").weights()
    assert all(np.allclose(adapted[name], base[name], atol=1e-6) for name in base)


def test_cancelling_keeps_the_best_model_and_the_same_command_resumes(grove, layer, small_base, tmp_path, capfd):
    mosaic, crowns = grove
    output = tmp_path / "m.onnx"
    options = [
        f"--labels={layer(crowns)}",
        f"--base={small_base}",
        "--batch=2",
        "--steps=12",
        f"--output={output}",
    ]
    words = ["train", str(mosaic), *options]
    with subprocess.Popen([*AGRISEG, *words], stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "validation score" in line and "loss" in line)
        process.send_signal(signal.SIGINT)
        assert "best model so far" in process.stdout.read() and process.wait(60) == 130
    assert "cancelled" in catalog.load(output).card.description

    with pytest.raises(InputError, match="other labels"):
        train(mosaic, output, labels=layer(crowns[:20], "other.gpkg"), base=small_base, steps=1)
    assert main(["--json", *words]) == 0
    said = capfd.readouterr().out
    assert "Resuming from step" in said and json.loads(said.splitlines()[-1])["totals"]["steps"] == 12
    assert "cancelled" not in catalog.load(output).card.description
    assert sorted(path.name for path in tmp_path.glob("m.*")) == ["m.onnx"]


def test_an_interrupted_call_resumes_with_the_same_geodataframes(grove, rectangle, small_base, tmp_path, caplog):
    mosaic, crowns = grove
    output = tmp_path / "m.onnx"
    labels = geopandas.GeoDataFrame(geometry=crowns, crs="EPSG:32632")
    area = geopandas.GeoDataFrame(geometry=[rectangle(0, 0, 32, 25.6)], crs="EPSG:32632")
    options = {"area": area, "base": small_base, "steps": 4, "batch": 2}

    def interrupt(done):
        if done > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="best model so far"):
        train(mosaic, output, labels=labels, progress=interrupt, **options)
    with pytest.raises(InputError, match=r"other labels or options; .*`overwrite`"):
        train(mosaic, output, labels=labels[1:], **options)
    with caplog.at_level("INFO", "agriseg"):
        done = train(mosaic, output, labels=labels.copy(), **options)
    assert "Resuming from step 2." in caplog.messages and done.steps == 4
    card = catalog.load(output).card
    assert card.training_data[-1].name == "mosaic.tif, the GeoDataFrame `labels`"
    assert "of the GeoDataFrame `labels`" in card.description and "cancelled" not in card.description


def test_messages_name_a_geodataframe_by_its_argument(grove, rectangle, tmp_path):
    mosaic, crowns = grove
    labels = geopandas.GeoDataFrame(geometry=crowns[:5], crs="EPSG:32632")
    east = geopandas.GeoDataFrame(geometry=[rectangle(20, 0, 32, 32)], crs="EPSG:32632")
    cases = [
        (mosaic, {"labels": labels[:0]}, "^the GeoDataFrame `labels` holds no labels"),
        (mosaic, {"labels": labels, "area": east}, "`labels` lie outside the area in the GeoDataFrame `area`"),
        ((), {"labels": labels}, "the mosaic that the GeoDataFrame `labels` was drawn on"),
    ]
    for given, options, cause in cases:
        with pytest.raises(InputError, match=cause):
            train(given, tmp_path / "m.onnx", **options)


def test_with_no_connection_the_message_names_the_ways_on(grove, layer, tmp_path, monkeypatch):
    mosaic, crowns = grove
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    words = ["train", mosaic, "--labels", layer(crowns), "-o", tmp_path / "m.onnx"]
    done = subprocess.run([*AGRISEG, *words], capture_output=True, text=True)
    assert done.returncode == 2 and "--from-scratch" in done.stdout and not list(tmp_path.glob("m.*"))
