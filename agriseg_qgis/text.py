"""What the user reads."""

from __future__ import annotations

import html
import inspect

from qgis.PyQt.QtCore import QCoreApplication


def tr(text: str) -> str:
    return QCoreApplication.translate("AgriSeg", text.encode())


def read_paragraphs(documented: object) -> list[str]:
    """Of a docstring, translated."""
    return [tr(" ".join(paragraph.split())) for paragraph in (inspect.getdoc(documented) or "").split("\n\n")]


def escape(text: str) -> str:
    return html.escape(text, quote=False)
