"""These tests run the plugin on the real PyQt6, with a stand-in for QGIS 4: `scripts/check.py qt6`."""

import runpy
from pathlib import Path

import pytest
from PyQt6.QtWidgets import QApplication

runpy.run_path(str(Path(__file__).parents[1] / "qgis_stand_in.py"))["load_plugin"]("PyQt6")


@pytest.fixture(scope="session", autouse=True)
def application():
    return QApplication([])
