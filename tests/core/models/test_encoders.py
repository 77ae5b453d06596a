import os
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

from agriseg.core.models import catalog
from agriseg.core.models.encoders import DINOV2, WEIGHTS_FILE


@pytest.fixture
def offline(tmp_path):
    """Runs the command with no network, no torch and nothing fetched yet."""
    variables = {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "AGRISEG_HOME": str(tmp_path / "home"),
    }
    script = "import sys; sys.modules['torch'] = None; from agriseg.cli.main import main; sys.exit(main())"
    return lambda *words: subprocess.run(
        [sys.executable, "-I", "-c", script, *words], env=os.environ | variables, capture_output=True, text=True
    )


def test_offline_the_message_names_the_bundled_model_and_a_folder_serves(offline, raster, tmp_path):
    mapping = "trees", raster(np.full((3, 40, 40), 90, np.uint8)), "-o", tmp_path / "trees.gpkg"
    refused = offline(*mapping)
    assert refused.returncode == 2 and "trees-fast" in refused.stderr and refused.stderr.count("\n") == 1
    assert "fetched on first use" in offline("models").stdout

    (tmp_path / WEIGHTS_FILE).write_bytes(b"other weights")
    assert "is not the file" in offline("models", "--fetch", tmp_path).stderr
    assert not list(tmp_path.glob("home/**/*.onnx"))

    downloaded = huggingface_hub.hf_hub_download(DINOV2.repository, WEIGHTS_FILE, revision=DINOV2.revision)
    folder = Path(downloaded).parent
    assert offline("models", "--fetch", folder).returncode == 0
    assert offline(*mapping).returncode == 0
    (whole,) = tmp_path.glob("home/models/trees-*")
    assert catalog.load(whole).graph == catalog.load("trees").graph


def cut_short(file):
    return file[:-5000]


def zero_a_megabyte(file):
    return file[:10_000_000] + bytes(1_000_000) + file[11_000_000:]


@pytest.mark.parametrize("damage", [cut_short, zero_a_megabyte])
def test_a_damaged_stored_model_is_made_again(tmp_path, monkeypatch, damage):
    whole = catalog.load("trees")
    assert whole.digest == catalog.FETCHED["trees"][1]
    monkeypatch.setenv("AGRISEG_HOME", str(tmp_path))
    (tmp_path / "models").mkdir()
    stored = tmp_path / "models" / whole.path.name
    stored.write_bytes(damage(whole.graph))
    assert catalog.load("trees").digest == whole.digest and stored.read_bytes() == whole.graph
