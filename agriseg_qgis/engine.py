"""Running a job in the engine's own process: progress, messages, cancel and exit status."""

from __future__ import annotations

import json
import os
import queue
import shutil
import subprocess
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..errors import InputError
from ..jobs import Job
from ..options import flag, options

ROOT = Path(__file__).resolve().parents[1]
SETTING = "AGRISEG_PYTHON"
# With these, the engine would load QGIS's libraries and projection tables instead of its own.
QGIS_VARIABLES = ("PYTHON", "PROJ_", "GDAL_DATA", "GDAL_DRIVER_PATH", "LD_LIBRARY_PATH", "DYLD_")
CANCEL_SECONDS = 120  # Training first scores and saves its model.


def interpreter() -> str:
    """From the environment, the provider's setting, or else the one that scripts/demo.py makes."""
    made = ROOT / ".envs" / "engine" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    named = os.environ.get(SETTING) or ProcessingConfig.getSetting(SETTING) or str(made)
    if found := shutil.which(named):
        return found
    raise QgsProcessingException(
        f"AgriSeg's engine is not set up: there is no {named}. Run scripts/demo.py in {ROOT}, or name a Python "
        "that has AgriSeg's libraries under Settings > Options > Processing > Providers > AgriSeg."
    )


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(QGIS_VARIABLES)}


def arguments(job: Job) -> list[str]:
    """Values are joined to their flags, so that none can be taken for another option."""
    words = [job.command]
    for name, option in options(job).items():
        value = getattr(job, name)
        if name != "input" and value != option.default:
            words.append(flag(name) if option.kind == "flag" else f"{flag(name)}={value}")
    return [*words, "--", *map(str, job.input if isinstance(job.input, list) else filter(None, [job.input]))]


def run(job: Job, feedback: QgsProcessingFeedback) -> dict[str, Any]:
    """The engine's `totals` and `outputs`. Bad input raises InputError."""
    python, launcher = interpreter(), str(ROOT / "cli" / "launch.py")
    said: dict[str, Any] = {}
    stray: deque[str] = deque(maxlen=20)
    with (
        subprocess.Popen(
            [python, "-I", "-X", "utf8", launcher, "--json", "--attached", *arguments(job)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment(),
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as process,
        cast(IO[str], process.stdin),  # Closed first on any error, which stops the engine.
    ):
        for line in _lines(process, feedback):
            try:
                event = dict(json.loads(line))
            except (ValueError, TypeError):
                stray.append(line)
                continue
            said.update(event)
            if "progress" in event:
                feedback.setProgress(100 * event["progress"])
            elif "info" in event:
                feedback.pushInfo(event["info"])
            elif "warning" in event:
                feedback.pushWarning(event["warning"])

    if "totals" in said:
        return said
    if feedback.isCanceled():
        raise QgsProcessingException(said.get("error", "Cancelled."))
    if "error" in said:
        raise InputError(said["error"])
    raise QgsProcessingException(
        f"AgriSeg's engine stopped with status {process.returncode}. Check that {python} has AgriSeg's "
        f"libraries. It said:\n{''.join(stray)}"
    )


def _lines(process: subprocess.Popen[str], feedback: QgsProcessingFeedback) -> Iterator[str]:
    """The engine's output until it ends. A cancel is noticed even while the engine is silent."""
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def read() -> None:
        for line in process.stdout or ():
            lines.put(line)
        lines.put("")

    threading.Thread(target=read, daemon=True).start()
    while True:
        if feedback.isCanceled() and process.stdin:
            process.stdin.close()  # The engine then tidies up and exits.
            try:
                process.wait(CANCEL_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
        try:
            line = lines.get(timeout=0.1)
        except queue.Empty:
            continue
        if not line:
            return
        yield line
