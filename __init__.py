"""AgriSeg: tree crowns and weed maps from drone orthomosaics.

QGIS imports this file too, so it loads nothing until it is asked to.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .api import (
        assess,
        compare,
        cover,
        export,
        map_trees,
        map_weeds,
        measure,
        rows,
        segment,
        spray,
        summarize,
        train,
        vectorize,
    )

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "assess",
    "compare",
    "cover",
    "export",
    "map_trees",
    "map_weeds",
    "measure",
    "rows",
    "segment",
    "spray",
    "summarize",
    "train",
    "vectorize",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(".api", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]


def classFactory(iface: object) -> object:  # noqa: N802
    """The entry point of the QGIS plugin."""
    from .agriseg_qgis.plugin import Plugin

    return Plugin(iface)
