"""Building the engine's environment with uv. The one in use is replaced only by one that passes the self-test."""

from __future__ import annotations

import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ...errors import InputError
from ..text import tr
from .process import call
from .python import PINS, ROOT, STAMP, environment, home, pins_digest, proxies, python_in, stamp
from .run import run

UV = "uv==0.14.0"
PYTHONS = ">=3.11,<3.14"


@dataclass(frozen=True)
class Installation:
    feedback: QgsProcessingFeedback
    training: bool = False
    gpu: bool = False
    cluster: bool = False
    wheels: str = ""  # A folder, instead of the network.
    python: str = ""  # To build on.

    def run(self) -> str:
        """The engine's Python. What an earlier set-up added stays."""
        folder, new, had = home() / "engine", home() / "engine-new", stamp().get("extras", [])
        asked = {"train": self.training, "gpu": self.gpu, "cluster": self.cluster}
        wanted = {"pins": pins_digest(), "extras": [name for name, on in asked.items() if on or name in had]}
        if stamp() == wanted and self.passes(str(python_in(folder))):
            return str(python_in(folder))
        try:
            self._build(new, list(wanted["extras"]))
            self._step(80, tr("Testing the engine."))
            run(["diagnose", "--test"], self.feedback, str(python_in(new)))
            (folder / STAMP).unlink(missing_ok=True)
            if folder.exists():
                shutil.rmtree(folder)
            new.rename(folder)
            (folder / STAMP).write_text(json.dumps(wanted))
        finally:
            shutil.rmtree(new, ignore_errors=True)
        # After a failure the downloads stay, so that the next try goes on from them.
        shutil.rmtree(home() / "downloads", ignore_errors=True)
        return str(python_in(folder))

    def passes(self, python: str) -> bool:
        try:
            run(["diagnose", "--test"], self.feedback, python)
        except (InputError, OSError, QgsProcessingException) as error:
            if self.feedback.isCanceled():
                raise
            self.feedback.pushInfo(str(error))
            return False
        return True

    def fetch_models(self, python: str) -> None:
        self._step(90, tr("Getting the default tree model."))
        try:
            run(["models", f"--fetch={self.wheels}"], self.feedback, python)
        except InputError as error:
            self.feedback.pushWarning(str(error))

    def _build(self, folder: Path, extras: list[str]) -> None:
        self._step(2, tr("Getting the installer, uv."))
        uv = [self._uv(), "--no-progress", "--directory", str(home()), *["--offline"] * bool(self.wheels)]
        self._step(10, tr("Making a Python environment."))
        # Elsewhere, the first Python on the path is QGIS's own, which runs only with QGIS's variables.
        managed = ["--managed-python"] * (sys.platform != "linux" and not self.python)
        shutil.rmtree(folder, ignore_errors=True)
        self._call(
            [
                *uv,
                "venv",
                "--no-project",
                "--relocatable",
                *managed,
                "--python",
                self.python or PYTHONS,
                str(folder),
            ]
        )

        self._step(20, tr("Installing the libraries. This is the long step."))
        install = [
            *uv,
            "pip",
            "install",
            "--python",
            str(python_in(folder)),
            "--only-binary=:all:",
            *self._source(),
        ]
        # uv would split the path of the pins at its spaces.
        shutil.copy(PINS, home())
        install += ["-r", str(ROOT / "pyproject.toml"), "-c", PINS.name]
        install += [f"--extra={extra}" for extra in extras]
        if {"train", "gpu"} & {*extras} and not self.wheels:
            # auto reads the GPU's driver, and takes the build of torch that fits it.
            if self._call([*install, f"--torch-backend={'auto' if 'gpu' in extras else 'cpu'}"], must=False):
                return
            self.feedback.pushWarning(
                tr("Torch's own downloads cannot be reached, so its general build is taken.")
            )
        self._call(install)

    def _uv(self) -> str:
        tools = home() / UV.replace("==", "-")
        places = os.pathsep.join([str(tools / "bin"), str(tools / "Scripts")])
        if not shutil.which("uv", path=places):
            pip = [_qgis_python(), "-m", "pip", "install", "--upgrade", "--only-binary=:all:", *self._source()]
            self._call([*pip, "--target", str(tools), UV], must=False, variables={**os.environ, **proxies()})
        if found := shutil.which("uv", path=places) or shutil.which("uv"):
            return found
        raise InputError(
            tr("Cannot get uv. Check the connection and QGIS's proxy settings, or install pip or uv.")
        )

    def _source(self) -> list[str]:
        return ["--no-index", "--find-links", Path(self.wheels).absolute().as_uri()] if self.wheels else []

    def _call(self, command: list[str], must: bool = True, variables: dict[str, str] | None = None) -> bool:
        own = {"UV_CACHE_DIR": str(home() / "downloads"), "UV_PYTHON_INSTALL_DIR": str(home() / "python")}
        # A company's proxy is trusted by the system's certificates, not by uv's own.
        variables = variables or {**environment(), **own, "UV_SYSTEM_CERTS": "1", "UV_HTTP_TIMEOUT": "300"}
        status = call(command, variables, self.feedback, self._heard)
        if self.feedback.isCanceled():
            raise QgsProcessingException(tr("Cancelled."))
        if status and must:
            raise InputError(
                tr("The set-up failed; the log above says why. Check the connection and the disk's room.")
            )
        return not status

    def _heard(self, line: str) -> None:
        self.feedback.pushConsoleInfo(line)
        if line.lstrip().startswith("Downloaded"):
            self.feedback.setProgress(self.feedback.progress() + 0.12 * (78 - self.feedback.progress()))

    def _step(self, percent: int, text: str) -> None:
        self.feedback.setProgress(percent)
        self.feedback.setProgressText(text)


def _qgis_python() -> str:
    """`sys.executable` may be QGIS itself."""
    folders = (
        Path(sys.exec_prefix),
        Path(sys.exec_prefix) / "bin",
        Path(sys.executable).parent,
        Path(sys.executable).parent / "bin",
    )
    path = os.pathsep.join(map(str, folders))
    return shutil.which("python3", path=path) or shutil.which("python", path=path) or "python3"
