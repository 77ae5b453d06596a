"""Running another program, with no window and no shell."""

from __future__ import annotations

import queue
import subprocess  # nosec B404
import threading
from collections.abc import Callable
from typing import IO, cast

from qgis.core import QgsProcessingFeedback


def call(
    command: list[str],
    variables: dict[str, str],
    feedback: QgsProcessingFeedback,
    hear: Callable[[str], None],
    patience: float = 0,
) -> int:
    """`hear` gets each line of output. On a cancel the input closes, and `patience` seconds later it is killed."""
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    process = subprocess.Popen(  # nosec B603
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=variables,
        encoding="utf-8",
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )

    def read() -> None:
        for line in process.stdout or ():
            lines.put(line)
        lines.put("")

    with process, cast(IO[str], process.stdin) as leash:  # Closed first on any error, which stops the engine.
        threading.Thread(target=read, daemon=True).start()
        while True:
            if feedback.isCanceled():
                leash.close()
                try:
                    process.wait(patience)
                except subprocess.TimeoutExpired:
                    process.kill()
                    break
            try:
                line = lines.get(timeout=0.1)  # A cancel is noticed even while the program is silent.
            except queue.Empty:
                continue
            if not line:
                break
            hear(line.rstrip())
    return process.returncode
