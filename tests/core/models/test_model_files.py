"""Model files and their cards."""

import dataclasses
import json
import zlib

import numpy as np
import onnx
import pytest
import torch

from agriseg import InputError
from agriseg.core.models import catalog
from agriseg.core.models.card import FORMAT, Card
from agriseg.core.models.channels import compute_index
from agriseg.core.models.runtimes import runtime
from agriseg.core.models.runtimes.on_torch import load_network
from agriseg.core.models.writer import write_model


def test_a_written_model_keeps_its_weights_and_card_and_no_paths(tmp_path):
    bundled = catalog.load("trees-fast")
    network = load_network(bundled.card, bundled.weights())
    card = dataclasses.replace(bundled.card, name="mine", tile=128)
    write_model(network, card, tmp_path / "mine.onnx")
    model = catalog.load(tmp_path / "mine.onnx")
    assert model.card == card and b".py" + b'", line' not in model.graph
    torch.testing.assert_close(load_network(card, model.weights()).state_dict(), network.state_dict())


def test_the_bundled_models_leave_room_in_the_plugin_zip():
    # The repository takes 25 MB in all.
    assert sum(len(zlib.compress(path.read_bytes(), 1)) for path in catalog.FOLDER.iterdir()) < 17_000_000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": FORMAT + 1}, "newer AgriSeg"),
        ({"calibrated": 1}, "calibrated"),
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


def test_ndvi_is_bounded_and_free_of_scale():
    bands = {"nir": np.float32([3e-5, 0, 0.4]), "red": np.float32([1e-5, 0, -0.01])}
    assert compute_index("ndvi", bands) == pytest.approx([0.5, 0, 1])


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


def test_a_card_of_format_2_still_opens():
    """Users keep model files, so this text must never be edited to suit the code."""
    card = Card.from_json(
        '{"name": "m", "description": "", "architecture": "pan-densenet121-fine",'
        '"channels": ["nir", "red", "ndvi"], "extras": [],'
        '"classes": ["soil", "crop", "weed"], "resolution_cm": [0.4, 1.0], "tile": 256, "overlap": 16,'
        '"optional": [], "crown_pixels": 0, "brightness": 0.4, "training_data": [], "scores": {}, "format": 2}'
    )
    assert (card.bands, card.calibrated) == (("nir", "red"), False)
