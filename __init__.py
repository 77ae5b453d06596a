"""AgriSeg: tree crowns and weed maps from drone orthomosaics.

QGIS imports this file too, so it loads nothing until it is asked to.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .core.trees import map_trees
    from .core.weeds import map_weeds

__version__ = "0.1.0"
__all__ = ["InputError", "map_trees", "map_weeds"]


def __getattr__(name: str) -> Any:
    if name in ("map_trees", "map_weeds"):
        return getattr(import_module(f".core.{name.removeprefix('map_')}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def classFactory(iface: object) -> object:  # noqa: N802
    """The entry point of the QGIS plugin."""
    from .agriseg_qgis.plugin import Plugin

    return Plugin(iface)
