import importlib
import pkgutil
import re
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from PyQt6.QtCore import QLockFile
from PyQt6.QtNetwork import QNetworkProxy
from PyQt6.QtTest import QTest

import agriseg
from agriseg import agriseg_qgis
from agriseg.agriseg_qgis import algorithms, styles
from agriseg.agriseg_qgis.engine import folders, python
from agriseg.agriseg_qgis.prompt import PROMPT
from agriseg.agriseg_qgis.provider import Provider

MODULES = [module.name for module in pkgutil.walk_packages(agriseg_qgis.__path__, "agriseg.agriseg_qgis.")]


@pytest.mark.parametrize("name", MODULES)
def test_a_module_imports_and_every_qt_name_in_it_exists(name):
    """PyQt6 has only fully scoped enums, so this also covers the lines that no other test reaches."""
    module = importlib.import_module(name)
    source = Path(module.__file__).read_text(encoding="utf-8")
    assert "PyQt5" not in source and "exec_(" not in source
    for first, rest in re.findall(r"\b(Q[A-Zt]\w*)((?:\.\w+)+)", source):
        found = getattr(module, first)
        for part in rest.split(".")[1:]:
            assert hasattr(found, part), f"{first}{rest}"
            found = getattr(found, part)


@pytest.mark.parametrize("kind", algorithms.ALGORITHMS)
def test_an_algorithm_has_its_icon_and_texts(kind):
    algorithm = kind()
    assert not algorithm.icon().pixmap(16).isNull()
    assert algorithm.displayName() == kind.title and "Example:" in algorithm.shortHelpString()


def test_the_prompt_shows_its_cause_and_opens_the_set_up(monkeypatch):
    opened, plugin = [], agriseg.classFactory(object())
    monkeypatch.setattr(sys.modules["processing"], "execAlgorithmDialog", lambda *given: opened.append(given))
    plugin.initGui()
    PROMPT.needed.emit("Needs <torch> for m²", "GPU")
    assert PROMPT.box.isVisible() and PROMPT.box.text() == "Needs &lt;torch&gt; for m²"
    PROMPT.box.defaultButton().click()
    QTest.qWait(50)
    plugin.unload()
    assert opened == [("agriseg:setup", {"GPU": True})] and PROMPT.box is None
    assert not PROMPT.receivers(PROMPT.needed)


def test_qgis_4_is_told_the_raster_formats():
    assert Provider().supportedOutputRasterLayerFormatAndExtensions() == [("GTiff", "tif"), ("GTiff", "tiff")]


def test_labels_get_their_colours(monkeypatch):
    monkeypatch.setattr(styles, "QgsTextFormat", text := MagicMock())
    styles._label_positions()
    assert text().setColor.call_args.args[0].name() == "#ffffff"


def test_the_proxy_and_the_users_folder_are_read(monkeypatch):
    monkeypatch.delenv("AGRISEG_HOME", raising=False)
    monkeypatch.setattr(python, "QgsNetworkAccessManager", manager := MagicMock())
    manager.instance().fallbackProxy.return_value = QNetworkProxy(
        QNetworkProxy.ProxyType.Socks5Proxy, "gate", 1080
    )
    assert python.proxies()["https_proxy"] == "socks5h://gate:1080"
    assert folders.home().is_absolute() and folders.home().name == "agriseg"


def test_a_second_set_up_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("AGRISEG_HOME", str(tmp_path))
    first = QLockFile(str(tmp_path / "setup.lock"))
    assert first.tryLock(0)
    with pytest.raises(agriseg.InputError, match="Another set-up"):
        algorithms.Setup().work({}, MagicMock(), MagicMock())
