"""The environments that the demo and the checks run in, made on first use under .envs/."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
ENVS = Path(os.environ.get("AGRISEG_ENVS", ROOT / ".envs"))


def call(*command: object, **settings: Any) -> None:
    """Run a command, and stop if it fails."""
    words = [str(word) for word in command]
    print("+", *words, flush=True)
    if status := subprocess.call(words, **settings):
        sys.exit(f"Failed with status {status}: {' '.join(words)}")


def once(folder: Path, recipe: bytes, make: Callable[[], None]) -> None:
    """Call `make`, unless it has already finished for this recipe in this folder."""
    stamp, digest = folder / "made-from", hashlib.sha256(recipe + bytes(ROOT)).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        make()
        stamp.write_text(digest)


def python(name: str, extras: str = "") -> Path:
    """The interpreter of a virtual environment that has this checkout installed."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("AgriSeg needs Python 3.11 or later.")
    interpreter = ENVS / name / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    def make() -> None:
        call(sys.executable, "-m", "venv", ENVS / name)
        call(interpreter, "-m", "pip", "install", "--quiet", "--editable", f".{extras}", cwd=ROOT)

    once(ENVS / name, (ROOT / "pyproject.toml").read_bytes(), make)
    return interpreter
