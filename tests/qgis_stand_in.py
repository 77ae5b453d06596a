"""A stand-in for QGIS, where there is none to be had: for Qt 6, and for Windows.

Any name can be imported from it, subclassed and called. Qt's modules are the real ones if a binding is named.
"""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock

QT_MODULES = ("QtCore", "QtGui", "QtNetwork", "QtWidgets")


class Anything(type):
    def __getattr__(cls, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return MagicMock(name=f"{cls.__name__}.{name}")


class Module(ModuleType):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        members = {"__init__": lambda *_, **__: None, "__getattr__": lambda *_: MagicMock()}
        setattr(self, name, type(name, (Exception,), {}) if "Exception" in name else Anything(name, (), members))
        return getattr(self, name)


def load_plugin(binding=None):
    """Make the checkout importable as `agriseg`, as QGIS does with a plugin's folder."""
    for name in ("osgeo", "qgis", "qgis.core", "qgis.PyQt", "processing", "processing.core.ProcessingConfig"):
        sys.modules[name] = Module(name)
    for name in QT_MODULES:
        sys.modules[f"qgis.PyQt.{name}"] = (
            importlib.import_module(f"{binding}.{name}") if binding else Module(name)
        )
    sys.modules["processing.core.ProcessingConfig"].ProcessingConfig.getSetting = lambda _: ""
    if not binding:
        sys.modules["qgis.PyQt.QtCore"].QCoreApplication.translate = lambda _, text: text.decode()
    spec = importlib.util.spec_from_file_location("agriseg", Path(__file__).parents[1] / "__init__.py")
    sys.modules["agriseg"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["agriseg"])
