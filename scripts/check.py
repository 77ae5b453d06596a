"""Run every check, after installing what they need: the libraries, torch and QGIS.

check.py [lint] [engine] [qgis]   runs only the named parts
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from environments import ENVS, ROOT, call, once, python

QGIS_TESTS = "tests/agriseg_qgis"


def lint() -> None:
    tools = python("dev", "[dev]").parent
    call(tools / "ruff", "check", cwd=ROOT)
    call(tools / "ruff", "format", "--check", cwd=ROOT)
    with TemporaryDirectory() as folder:
        # These two take a package's name from its folder.
        (Path(folder) / "agriseg").symlink_to(ROOT)
        settings, cache = ROOT / "pyproject.toml", ROOT / ".mypy_cache"
        call(tools / "mypy", "--config-file", settings, "--cache-dir", cache, "-p", "agriseg", cwd=folder)
        call(tools / "lint-imports", "--config", settings, "--no-cache", cwd=folder)


def engine() -> None:
    call(python("dev", "[dev]"), "-I", "-m", "pytest", "-ra", "--ignore", QGIS_TESTS, cwd=ROOT)


def qgis() -> None:
    """The plugin in a real QGIS, with an engine that has no torch, as a user's has not."""
    prefix, script = ENVS / f"qgis{os.environ.get('AGRISEG_QGIS', '')}", ROOT / "scripts" / "conda_qgis.py"
    conda = python("dev", "[dev]"), script, prefix

    def install() -> None:
        call(*conda)
        call(*conda, "python", "-m", "pip", "install", "--quiet", "pytest-qgis>=5")

    once(prefix, script.read_bytes(), install)
    variables = {**os.environ, "AGRISEG_PYTHON": str(python("engine")), "QT_QPA_PLATFORM": "offscreen"}
    variables["AGRISEG_TRAINING_PYTHON"] = str(python("dev", "[dev]"))
    call(*conda, "pytest", "-ra", "--confcutdir", QGIS_TESTS, QGIS_TESTS, cwd=ROOT, env=variables)


def everything() -> None:
    """The engine's tests run beside the rest, since many of both keep only one core busy."""
    python("dev", "[dev]")
    with TemporaryFile("w+") as log:
        rest = subprocess.Popen([sys.executable, __file__, "lint", "qgis"], stdout=log, stderr=log)
        try:
            engine()
        finally:
            status = rest.wait()
            log.seek(0)
            print(log.read(), flush=True)
    if status:
        sys.exit(status)


if __name__ == "__main__":
    parts = {"lint": lint, "engine": engine, "qgis": qgis}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    os.environ["AGRISEG_HOME"] = str(ENVS / "home")  # Tests leave the user's own folder alone.
    os.environ["OMP_WAIT_POLICY"] = "passive"  # Torch's idle threads would hold up the other tests.
    for name in sys.argv[1:]:
        parts[name]()
    if not sys.argv[1:]:
        everything()
    print("Passed:", ", ".join(sys.argv[1:] or parts))
