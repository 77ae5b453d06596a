"""Finding the engine's Python, and the variables that it runs with."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtCore import QStandardPaths
from qgis.PyQt.QtNetwork import QNetworkProxy

from ...errors import SetupError
from ..text import tr

ROOT = Path(__file__).resolve().parents[2]
PINS = ROOT / "resources" / "pins.txt"
SETTING = "AGRISEG_PYTHON"
STAMP = "made-from.json"  # Written last, so a half-made environment has none.
# With these, the engine would load QGIS's libraries and projection tables instead of its own.
QGIS_VARIABLES = (
    "PYTHON",
    "PROJ_",
    "GDAL_DATA",
    "GDAL_DRIVER_PATH",
    "LD_LIBRARY_PATH",
    "DYLD_",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
)


def home() -> Path:
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("AGRISEG_HOME") or Path(data) / "agriseg")


def python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def pins_digest() -> str:
    return hashlib.sha256(PINS.read_bytes()).hexdigest()[:12]


def stamp() -> dict[str, Any]:
    """What the set-up installed."""
    try:
        return dict(json.loads((home() / "engine" / STAMP).read_text()))
    except (OSError, ValueError):
        return {}


def interpreter() -> str:
    """The one that the user names, the one that the set-up made, or a checkout's own."""
    if named := os.environ.get(SETTING) or ProcessingConfig.getSetting(SETTING):
        if found := shutil.which(named):
            return found
        raise SetupError(tr("AgriSeg's engine is not set up: there is no {}.").format(named))
    if stamp() and stamp().get("pins") != pins_digest():
        raise SetupError(tr("AgriSeg's engine is from another version of the plugin."))
    for folder in [home() / "engine"] * bool(stamp()) + [ROOT / ".envs" / "engine"]:
        if python_in(folder).exists():
            return str(python_in(folder))
    raise SetupError(tr("AgriSeg's engine is not set up yet."))


def environment() -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if not name.startswith(QGIS_VARIABLES)}
    return {**own, **proxies(), "AGRISEG_HOME": str(home())}


def proxies() -> dict[str, str]:
    """QGIS's proxy, as variables for pip, uv and the model's download. They find the system's themselves."""
    network = QgsNetworkAccessManager.instance()
    proxy, kinds = network.fallbackProxy(), QNetworkProxy.ProxyType
    if proxy.type() not in (kinds.HttpProxy, kinds.HttpCachingProxy, kinds.Socks5Proxy) or not proxy.hostName():
        return {}
    login = f"{quote(proxy.user(), safe='')}:{quote(proxy.password(), safe='')}@" if proxy.user() else ""
    address = (
        f"{'socks5' if proxy.type() == kinds.Socks5Proxy else 'http'}://{login}{proxy.hostName()}:{proxy.port()}"
    )
    direct = ",".join(urlsplit(url).hostname or url for url in network.noProxyList() if url)
    found = {"http_proxy": address, "https_proxy": address, "no_proxy": direct}
    return {**found, **{name.upper(): value for name, value in found.items()}}
