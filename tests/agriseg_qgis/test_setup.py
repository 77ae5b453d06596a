"""From the zip to a map, in a fresh profile; and the ways to the set-up."""

import json
import os
import socket
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pytest
from qgis.core import (
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsSettings,
    QgsVectorLayer,
)
from qgis.PyQt.QtTest import QTest

ROOT = Path(__file__).parents[2]


def run(name, feedback=None, **parameters):
    import processing

    return processing.run(f"agriseg:{name}", parameters, feedback=feedback)


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """No engine anywhere."""
    from agriseg.agriseg_qgis.engine import python

    monkeypatch.delenv("AGRISEG_PYTHON")
    monkeypatch.setenv("AGRISEG_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(python, "ROOT", tmp_path)
    return tmp_path / "home"


def test_install_the_zip_set_up_repair_and_map(demo, expected, tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/plugin_zip.py", tmp_path / "agriseg.zip"], check=True)
    profile, home = tmp_path / "José Ruiz/qgis", tmp_path / "José Ruiz/agriseg"
    zipfile.ZipFile(tmp_path / "agriseg.zip").extractall(profile / "profiles/default/python/plugins")
    variables = {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(profile), "AGRISEG_HOME": str(home)}
    del variables["AGRISEG_PYTHON"]

    def qgis(*words):
        done = subprocess.run(["qgis_process", *words], env=variables, capture_output=True, text=True, timeout=600)
        return done.returncode, done.stdout + done.stderr

    mapping = "run", "agriseg:maptrees", "--", f"INPUT={demo / 'orchard.tif'}", f"OUTPUT={tmp_path / 'trees.shp'}"
    assert qgis("plugins", "enable", "agriseg")[0] == 0
    assert "agriseg:setup" in qgis(*mapping)[1]
    (home / "engine/bin").mkdir(parents=True)  # As a killed set-up leaves it.
    status, said = qgis("run", "agriseg:setup")
    assert status == 0 and "The self-test passed" in said and "torch not installed" in said, said
    assert qgis(*mapping)[0] == 0
    assert QgsVectorLayer(str(tmp_path / "trees.shp")).featureCount() == pytest.approx(expected["trees"], abs=1)
    assert sum(512 * file.lstat().st_blocks for file in (home / "engine").rglob("*")) < 1.1e9
    assert str(home / "models") in qgis("run", "agriseg:diagnostics")[1]

    stamp = home / "engine/made-from.json"
    stamp.write_text(json.dumps({**json.loads(stamp.read_text()), "pins": "older"}))
    assert "another version" in qgis(*mapping)[1]


def test_an_algorithm_before_the_set_up_offers_it_in_one_click(demo, bare):
    from agriseg.agriseg_qgis.prompt import PROMPT

    PROMPT.needed.connect(PROMPT.offer)
    try:
        with pytest.raises(QgsProcessingException, match="not set up"):
            run("maptrees", INPUT=str(demo / "orchard.tif"), OUTPUT="TEMPORARY_OUTPUT")
    finally:
        PROMPT.needed.disconnect()
    opened = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("processing.execAlgorithmDialog", lambda *given: opened.append(given))
        PROMPT.box.defaultButton().click()
        QTest.qWait(50)
    assert opened == [("agriseg:setup", {})]
    assert "not set up" in run("diagnostics")["TEXT"]


def test_training_without_torch_asks_for_its_option(demo):
    from agriseg.agriseg_qgis.prompt import PROMPT

    asked, files = [], {"INPUT": str(demo / "orchard.tif"), "LABELS": str(demo / "trees.gpkg")}
    PROMPT.needed.connect(lambda _, option: asked.append(option))
    with pytest.raises(QgsProcessingException, match="needs torch"):
        run("train", **files, OUTPUT="TEMPORARY_OUTPUT")
    PROMPT.needed.disconnect()
    assert asked == ["TRAINING"]


def test_a_ready_python_is_tested_and_used(demo, expected, request, tmp_path):
    from processing.core.ProcessingConfig import ProcessingConfig

    ready = os.environ["AGRISEG_PYTHON"]
    home, feedback = request.getfixturevalue("bare"), QgsProcessingFeedback()
    try:
        assert run("setup", feedback, PYTHON=ready, WHEELS=str(tmp_path))["ENGINE"] == ready
        assert "use --model trees-fast" in feedback.textLog() and not (home / "engine").exists()
        assert run("mapweeds", INPUT=str(demo / "field.tif"), OUTPUT="memory:")["COUNT"] == expected["weeds"]
    finally:
        ProcessingConfig.setSettingValue("AGRISEG_PYTHON", "")


def test_the_set_up_goes_through_qgis_proxy_and_can_be_cancelled(bare):
    feedback, heard, settings = QgsProcessingFeedback(), [], QgsSettings()
    with socket.create_server(("127.0.0.1", 0)) as proxy:

        def listen():
            with proxy.accept()[0] as caller:
                heard.append(caller.recv(4096))
                feedback.cancel()

        threading.Thread(target=listen, daemon=True).start()
        given = {"Enabled": True, "Type": "HttpProxy", "Host": "127.0.0.1", "Port": proxy.getsockname()[1]}
        for key, value in {**given, "User": "ana", "Password": "p@ss"}.items():
            settings.setValue(f"proxy/proxy{key}", value)
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
        try:
            with pytest.raises(QgsProcessingException, match="Cancelled"):
                run("setup", feedback)
            text = run("diagnostics")["TEXT"]
        finally:
            settings.remove("proxy")
            QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    assert (
        heard[0].startswith(b"CONNECT")
        and "Proxy: 127.0.0.1" in text
        and "p%40ss" not in text + feedback.textLog()
    )
    assert not list(bare.glob("engine*"))
