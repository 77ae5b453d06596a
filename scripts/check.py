"""Run every check, after installing what they need: the libraries, torch and QGIS.

check.py [lint] [engine] [qgis] [qt6]   runs only the named parts
check.py windows                        sets up and tests the Windows engine under Wine, only on request
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import wine
from environments import ENVS, ROOT, base_python, call, conda, once, python

QGIS_TESTS, QT6_TESTS, WINDOWS_TESTS = "tests/agriseg_qgis", "tests/qt6", "tests/windows"
QGIS_VERSION = os.environ.get("AGRISEG_QGIS", "3.44")


def lint() -> None:
    tools = python("dev", "[dev]").parent
    call(tools / "ruff", "check", cwd=ROOT)
    call(tools / "ruff", "format", "--check", cwd=ROOT)
    with TemporaryDirectory() as folder:
        # These two take a package's name from its folder.
        (Path(folder) / "agriseg").symlink_to(ROOT)
        settings, cache = ROOT / "pyproject.toml", ROOT / ".mypy_cache"
        call(tools / "mypy", "--config-file", settings, "--cache-dir", cache, "-p", "agriseg", cwd=folder)
        call(tools / "lint-imports", "--no-cache", settings, cwd=folder)


def engine() -> None:
    others = (f"--ignore={folder}" for folder in (QGIS_TESTS, QT6_TESTS, WINDOWS_TESTS))
    call(
        python("dev", "[dev]"),
        "-I",
        "-m",
        "pytest",
        "-ra",
        "--numprocesses=2",
        "--dist=worksteal",
        *others,
        cwd=ROOT,
    )


def install_qgis() -> Path:
    prefix = ENVS / f"qgis-{QGIS_VERSION}"
    packages = f"qgis {QGIS_VERSION}.*", "python >=3.11,<3.13", "pytest", "pip"

    def install() -> None:
        conda("install", prefix, "here", *packages)
        conda("run", prefix, "python", "-m", "pip", "install", "--quiet", "pytest-qgis>=5.0.2")

    once(prefix, packages, install)
    return prefix


def qgis() -> None:
    """The plugin in a real QGIS, with an engine that has no torch, as a user's has not."""
    prefix = install_qgis()
    variables = {**os.environ, "AGRISEG_PYTHON": str(python("engine")), "QT_QPA_PLATFORM": "offscreen"}
    variables["PATH"] += os.pathsep + str(base_python().parent)  # So the set-up need not download a Python.
    variables["AGRISEG_TRAINING_PYTHON"] = str(python("dev", "[dev]"))
    conda("run", prefix, "pytest", "-ra", "--confcutdir", QGIS_TESTS, QGIS_TESTS, cwd=ROOT, env=variables)


def qt6() -> None:
    """The plugin on PyQt6. A machine with no desktop lacks libraries that Qt needs, and QGIS's folder has them."""
    variables = {**os.environ, "LD_LIBRARY_PATH": str(install_qgis() / "lib"), "QT_QPA_PLATFORM": "offscreen"}
    pytest = python("dev", "[dev]"), "-I", "-m", "pytest", "-ra"
    call(*pytest, "--confcutdir", QT6_TESTS, QT6_TESTS, cwd=ROOT, env=variables)


def windows() -> None:
    wine.run_tests(WINDOWS_TESTS)


def everything() -> None:
    """The engine's tests run beside the rest, on two processes, since many keep only one core busy."""
    python("dev", "[dev]")
    with TemporaryFile("w+") as log:
        rest = subprocess.Popen([sys.executable, __file__, "lint", "qgis", "qt6"], stdout=log, stderr=log)
        try:
            engine()
        finally:
            status = rest.wait()
            log.seek(0)
            print(log.read(), flush=True)
    if status:
        sys.exit(status)


if __name__ == "__main__":
    parts = {"lint": lint, "engine": engine, "qgis": qgis, "qt6": qt6, "windows": windows}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    os.environ["AGRISEG_HOME"] = str(ENVS / "home")  # Tests leave the user's own folder alone.
    os.environ["OMP_NUM_THREADS"] = "1"  # Tests run side by side, so torch's threads would only wait for a core.
    for name in sys.argv[1:]:
        parts[name]()
    if not sys.argv[1:]:
        everything()
    print("Passed:", ", ".join(sys.argv[1:] or ["lint", "engine", "qgis", "qt6"]))
