"""These tests run on Windows, or under Wine with `scripts/check.py windows`, in a Python like QGIS's.

They drive the engine through the plugin's own code, with a stand-in for QGIS. AGRISEG_BASE_PYTHON names a
Python to build the engine on; without it, uv downloads one.
"""

import os
import runpy
from pathlib import Path

import pytest

runpy.run_path(str(Path(__file__).parents[1] / "qgis_stand_in.py"))["load_plugin"]()


class Feedback:
    """It cancels once this percentage is done."""

    def __init__(self, cancel_at=101):
        self.cancel_at, self.percent, self.log = cancel_at, 0, []
        self.pushInfo = self.pushWarning = self.pushConsoleInfo = self.setProgressText = self.say

    def say(self, text):
        print(text)
        self.log.append(text)

    def setProgress(self, percent):
        self.percent = percent

    def progress(self):
        return self.percent

    def isCanceled(self):
        return self.percent >= self.cancel_at


@pytest.fixture(scope="session")
def feedback():
    return Feedback


@pytest.fixture(scope="session")
def set_up(tmp_path_factory):
    """Runs the set-up for a user whose name has a space and accents, with the variables that OSGeo4W sets."""
    from agriseg.agriseg_qgis.engine.install import Installation

    qgis = tmp_path_factory.mktemp("OSGeo4W")
    (qgis / "certs").mkdir()
    (qgis / "curl-ca-bundle.crt").touch()
    os.environ["OSGEO4W_ROOT"], os.environ["SSL_CERT_DIR"] = str(qgis), str(qgis / "certs")
    os.environ["CURL_CA_BUNDLE"] = os.environ["REQUESTS_CA_BUNDLE"] = str(qgis / "curl-ca-bundle.crt")
    os.environ.setdefault("SSL_CERT_FILE", os.environ["CURL_CA_BUNDLE"])
    os.environ["PROJ_DATA"] = os.environ["GDAL_DATA"] = str(qgis)
    os.environ["AGRISEG_HOME"] = str(tmp_path_factory.mktemp("José Muñoz"))

    def run(**options):
        installation = Installation(Feedback(), python=os.environ.get("AGRISEG_BASE_PYTHON", ""), **options)
        python = installation.run()
        installation.fetch_models(python)
        return Path(python)

    return run


@pytest.fixture(scope="session")
def engine(set_up):
    return set_up()


@pytest.fixture(scope="session")
def agriseg(engine):
    """Runs a command as an algorithm does, and gives what the engine said."""
    from agriseg.agriseg_qgis.engine.run import run

    return lambda *words, feedback=None: run(list(map(str, words)), feedback or Feedback())


@pytest.fixture(scope="session")
def flight(agriseg, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights") / "Côte d'Or [1] 果园"
    agriseg("demo", folder)
    return folder
