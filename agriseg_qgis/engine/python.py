"""Finding the engine's Python, and the variables that it runs with."""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
from pathlib import Path
from urllib.parse import quote, urlsplit

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtNetwork import QNetworkProxy

from ...errors import SetupError
from ..text import tr
from .folders import current_engine, home, python_in, read_stamp

ROOT = Path(__file__).resolve().parents[2]
PINS = ROOT / "resources" / "pins.txt"
SETTING = "AGRISEG_PYTHON"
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
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE")


def pins_digest() -> str:
    return hashlib.sha256(PINS.read_bytes()).hexdigest()[:12]


def interpreter() -> str:
    """The one that the user names, the one that the set-up made, or a checkout's own."""
    if named := os.environ.get(SETTING) or ProcessingConfig.getSetting(SETTING):
        if found := shutil.which(named):
            return found
        raise SetupError(tr("AgriSeg's engine is not set up: there is no {}.").format(named))
    engine = current_engine()
    if engine and read_stamp(engine).get("pins") != pins_digest():
        raise SetupError(tr("AgriSeg's engine is from another version of the plugin."))
    for folder in (engine, ROOT / ".envs" / "engine"):
        if folder and python_in(folder).exists():
            return str(python_in(folder))
    raise SetupError(tr("AgriSeg's engine is not set up yet."))


def environment(python: str = "") -> dict[str, str]:
    """For the engine and for uv. An engine that was set up without GPU support is told to map on the CPU."""
    own = {name: value for name, value in network_environment().items() if not name.startswith(QGIS_VARIABLES)}
    stamp = read_stamp(Path(python).parent.parent) if python else {}
    if stamp and "gpu" not in stamp.get("extras", []):
        own["AGRISEG_NO_GPU"] = "1"
    return {**own, "AGRISEG_HOME": str(home())}


def network_environment() -> dict[str, str]:
    """QGIS's variables with its proxy, and without the certificates that it comes with.

    Those would take the place of the system's, which hold the certificate of a company's proxy.
    """
    qgis = Path(os.environ.get("OSGEO4W_ROOT") or sys.prefix).resolve()
    own_folder = qgis != Path("/usr")  # A Linux distribution's QGIS has the system's certificates.
    bundled = [name for name in CERTIFICATES if name in os.environ and own_folder]
    bundled = [name for name in bundled if Path(os.environ[name]).resolve().is_relative_to(qgis)]
    return {**{name: value for name, value in os.environ.items() if name not in bundled}, **proxies()}


def proxies() -> dict[str, str]:
    """QGIS's proxy, as variables for pip, uv and the model's download. They find the system's themselves."""
    network = QgsNetworkAccessManager.instance()
    proxy, kinds = network.fallbackProxy(), QNetworkProxy.ProxyType
    if proxy.type() not in (kinds.HttpProxy, kinds.HttpCachingProxy, kinds.Socks5Proxy) or not proxy.hostName():
        return {}
    login = f"{quote(proxy.user(), safe='')}:{quote(proxy.password(), safe='')}@" if proxy.user() else ""
    scheme = "socks5h" if proxy.type() == kinds.Socks5Proxy else "http"  # As in QGIS, the proxy looks up names.
    address = f"{scheme}://{login}{proxy.hostName()}:{proxy.port()}"
    direct = ",".join(urlsplit(url).hostname or url for url in network.noProxyList() if url)
    found = {"http_proxy": address, "https_proxy": address, "no_proxy": direct}
    return {**found, **{name.upper(): value for name, value in found.items()}}
