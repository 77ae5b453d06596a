"""Running a job through each interface, and timing it. For Linux.

QGIS is timed if `qgis_process` is on the PATH with the plugin enabled. AGRISEG_PYTHON names the engine's Python.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from agriseg.jobs import JOBS
from agriseg.options import flag

ENGINE = os.environ.get("AGRISEG_PYTHON", sys.executable)
# A child's peak memory starts from its parent's, so a small process stands between.
WATCH = """
import os, subprocess, sys, time
start = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)
sys.exit(bool(status))
"""


def interfaces(job: str, values: dict[str, object], output: Path) -> Iterator[tuple[str, list[str]]]:
    """Each writes a file of its own beside `output`."""
    first, second, third = (output.with_stem(f"{output.stem}-{number}") for number in range(3))
    positional = next(kind.positional for kind in JOBS if kind.command == job)
    words = (str(value) if name in positional else f"{flag(name)}={value}" for name, value in values.items())
    yield "command", [ENGINE, "-I", "-m", "agriseg", job, *words, f"--output={first}"]
    if mapping := job in ("trees", "weeds"):
        options = {name: str(value) for name, value in values.items() if name != "input"}
        call = f"import sys, agriseg; agriseg.map_{job}(*sys.argv[1:], **{options})"
        yield "Python", [ENGINE, "-I", "-c", call, str(values["input"]), str(second)]
    if shutil.which("qgis_process"):
        parameters = (f"{name.upper()}={value}" for name, value in values.items())
        yield (
            "QGIS",
            ["qgis_process", "run", f"agriseg:{'map' * mapping}{job}", "--", *parameters, f"OUTPUT={third}"],
        )


def measured(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak memory of the largest process in GB."""
    seconds, memory = subprocess.check_output([sys.executable, "-I", "-c", WATCH, *command]).split()
    return float(seconds), float(memory)
