"""The environments that the demo and the checks run in, made on first use under .envs/.

The scripts run on any Python from 3.14 on. The engine gets the one that `.python-version` names.
"""

import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

if sys.version_info < (3, 14):
    sys.exit("AgriSeg needs Python 3.14 or later.")

ROOT = Path(__file__).resolve().parents[1]
ENVS = Path(os.environ.get("AGRISEG_ENVS", ROOT / ".envs")).absolute()
PINS = Path("resources/pins.txt")  # Relative, since uv would split a path at its spaces.
VERSION = (ROOT / ".python-version").read_text().strip()
TOOLS = ("uv==0.14.0", "py-rattler==0.30.2")


def call(*command: object, **settings: Any) -> None:
    """Run a command, and stop if it fails."""
    words = [str(word) for word in command]
    print("+", *words, flush=True)
    if status := subprocess.call(words, **settings):
        sys.exit(f"Failed with status {status}: {' '.join(words)}")


def once(folder: Path, recipe: object, make: Callable[[], None]) -> None:
    """Call `make`, unless it has already finished for this recipe in this folder."""
    stamp, digest = folder / "made-from", hashlib.sha256(repr((recipe, ROOT)).encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        make()
        stamp.write_text(digest)


def program(environment: Path, name: str) -> Path:
    return environment / (f"Scripts/{name}.exe" if os.name == "nt" else f"bin/{name}")


def tool(name: str) -> Path:
    """A program of the small environment that makes the others."""
    folder = ENVS / "tools"

    def make() -> None:
        call(sys.executable, "-m", "venv", "--clear", folder)
        call(program(folder, "python"), "-m", "pip", "install", "--quiet", *TOOLS)

    once(folder, TOOLS, make)
    return program(folder, name)


def conda(*words: object, **settings: Any) -> None:
    call(tool("python"), "-I", ROOT / "scripts" / "conda.py", *words, **settings)


def conda_python(prefix: Path, platform: str, version: str) -> None:
    usual_build = f"python_abi * *_cp{version.replace('.', '')}"  # Not the free-threaded one.
    conda("install", prefix, platform, f"python {version}.*", usual_build)


def base_python() -> Path:
    """The Python that `.python-version` names: this machine's if it has one, and otherwise conda-forge's."""
    search = [str(tool("uv")), "python", "find", "--system", "--no-project", VERSION]
    if found := subprocess.run(search, capture_output=True, encoding="utf-8").stdout.strip():
        return Path(found)
    prefix = ENVS / "python"
    once(prefix, VERSION, lambda: conda_python(prefix, "here", VERSION))
    return prefix / ("python.exe" if os.name == "nt" else "bin/python")


def python(name: str, extras: str = "") -> Path:
    """The interpreter of a virtual environment that has this checkout installed, with the pinned libraries."""
    interpreter = program(ENVS / name, "python")

    def make() -> None:
        uv = tool("uv"), "--quiet", "--system-certs", "--directory", ROOT
        call(*uv, "venv", "--clear", "--seed", "--no-project", "--python", base_python(), ENVS / name)
        call(*uv, "pip", "install", "--python", interpreter, "--constraints", PINS, "--editable", f".{extras}")

    recipe = VERSION, (ROOT / "pyproject.toml").read_bytes(), (ROOT / PINS).read_bytes()
    once(ENVS / name, recipe, make)
    return interpreter
