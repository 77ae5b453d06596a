"""The engines that the set-up has made, each in a folder of its own.

A new engine is built beside the one in use, and takes over when its stamp is written. Nothing is moved or
deleted before that, since Windows refuses both while another program, such as a virus scanner, has a file open.
"""

from __future__ import annotations

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import QStandardPaths

STAMP = "made-from.json"  # Written last, so a half-made engine has none.


def home() -> Path:
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("AGRISEG_HOME") or Path(data) / "agriseg")


def python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def read_stamp(folder: Path | None) -> dict[str, Any]:
    """What the set-up installed there: its `pins` and its `extras`. It is empty for any other folder."""
    try:
        return dict(json.loads((folder / STAMP).read_text())) if folder else {}
    except (OSError, ValueError):
        return {}


def current_engine() -> Path | None:
    finished = {number: folder for number, folder in _engines().items() if read_stamp(folder)}
    return finished[max(finished)] if finished else None


def next_engine() -> Path:
    """A folder that does not exist yet."""
    last = max(_engines(), default=0)
    return home() / (f"engine-{last + 1}" if last else "engine")


def discard_old_engines() -> None:
    """On Windows an engine that is running cannot be renamed, and so it stays whole until the next set-up."""
    for folder in set(_engines().values()) - {current_engine()}:
        with suppress(OSError):
            folder.rename(folder.with_name(f"discarded-{folder.name}"))
    for folder in home().glob("discarded-engine*"):
        shutil.rmtree(folder, ignore_errors=True)


def _engines() -> dict[int, Path]:
    """By number: `engine` is the first, `engine-2` the second."""
    names = (re.fullmatch(r"engine(?:-(\d+))?", folder.name) for folder in home().glob("engine*"))
    return {int(name[1] or 1): home() / name[0] for name in names if name}
