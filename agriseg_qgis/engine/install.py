"""Building the engine's environment with uv. The one in use is replaced only by one that passes the self-test."""

from __future__ import annotations

import json
import os
import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ...errors import InputError, Message, SetupError
from ...options import flag
from ..text import tr
from . import host
from .folders import STAMP, current_engine, discard_old_engines, home, next_engine, python_in, read_stamp
from .process import call
from .python import PINS, ROOT, environment, network_environment, pins_digest, proxies
from .run import run

UV = "uv==0.14.0"
DOWNLOAD_SHARE, DOWNLOADED_PCT = 0.12, 78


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
        build, engine = host.python_build(), current_engine()
        extras = self._extras(read_stamp(engine).get("extras", []))
        up_to_date = read_stamp(engine) == {"pins": pins_digest(), "extras": extras}
        if engine and up_to_date and self.passes(str(python_in(engine))):
            return str(python_in(engine))
        discard_old_engines()
        engine = next_engine()
        try:
            uv = [self._uv(), "--no-progress", "--directory", str(home())]
            if self.wheels:
                uv.append("--offline")
            self._make_environment(uv, engine, build)
            self._install_libraries(uv, engine, extras)
            working = self._test(str(python_in(engine)), extras)
            (engine / STAMP).write_text(json.dumps({"pins": pins_digest(), "extras": working}))
        finally:
            discard_old_engines()
        # After a failure the downloads stay, so that the next try goes on from them.
        shutil.rmtree(home() / "downloads", ignore_errors=True)
        return str(python_in(engine))

    def passes(self, python: str, device: str = "auto") -> bool:
        try:
            run(["diagnose", "--test", f"--device={device}"], self.feedback, python)
        except (InputError, OSError, QgsProcessingException) as error:
            if self.feedback.isCanceled():
                raise
            self.feedback.pushInfo(Message(error).spell(flag))
            return False
        return True

    def fetch_models(self, python: str) -> None:
        self._step(90, tr("Getting the default tree model."))
        try:
            run(["models", f"--fetch={self.wheels}"], self.feedback, python)
        except InputError as error:
            self.feedback.pushWarning(error.message.spell(flag))

    def _extras(self, installed: list[str]) -> list[str]:
        asked = {"train": self.training, "gpu": self.gpu, "cluster": self.cluster}
        extras = [name for name, ticked in asked.items() if ticked or name in installed]
        if "gpu" in extras and (obstacle := host.gpu_obstacle(self.feedback)):
            self.feedback.pushWarning(f"{obstacle} {tr('GPU support is left out, and the CPU is used.')}")
            extras.remove("gpu")
        return extras

    def _make_environment(self, uv: list[str], engine: Path, build: str) -> None:
        self._step(10, tr("Making a Python environment."))
        make = [*uv, "venv", "--no-project", str(engine)]
        if self.python and self._can_build_on(self.python):
            self._call([*make, "--python", self.python])
        elif sys.platform == "linux":
            self._call([*make, "--python", build])
        else:  # The first Python on the path is QGIS's own, which runs only with QGIS's variables.
            self._call([*make, "--python", build, "--managed-python"])

    def _can_build_on(self, python: str) -> bool:
        lines: list[str] = []
        call([python, "--version"], environment(), self.feedback, lines.append)
        if any(line.startswith(f"Python {host.PYTHON}.") for line in lines):
            return True
        self.feedback.pushWarning(tr("{} is not Python {}, so another is taken.").format(python, host.PYTHON))
        return False

    def _install_libraries(self, uv: list[str], engine: Path, extras: list[str]) -> None:
        self._step(20, tr("Installing the libraries. This is the long step."))
        shutil.copy(PINS, home())  # uv would split the path of the pins at its spaces.
        install = [*uv, "pip", "install", "--python", str(python_in(engine)), "--only-binary=:all:"]
        install += [*self._source(), "-r", str(ROOT / "pyproject.toml"), "-c", PINS.name]
        install += [f"--extra={extra}" for extra in extras]
        # Macs have only one build of torch.
        if {"train", "gpu"} & {*extras} and host.gpu_device() == "cuda" and not self.wheels:
            backend = host.TORCH_CUDA if "gpu" in extras else "cpu"
            if self._call([*install, f"--torch-backend={backend}"], must=False):
                return
            self.feedback.pushWarning(
                tr("Torch's own downloads cannot be reached, so its general build is taken.")
            )
        self._call(install)

    def _test(self, python: str, extras: list[str]) -> list[str]:
        """The extras that work. Torch's general build for Windows, for one, has no CUDA."""
        self._step(80, tr("Testing the engine."))
        try:
            run(["diagnose", "--test", "--device=cpu"], self.feedback, python)
        except SetupError as error:  # Its usual remedy, another set-up, would end in the same way.
            text = tr("The new engine does not start, perhaps because a virus scanner blocks it. {}")
            raise InputError(text.format(error)) from error
        if "gpu" in extras and not self.passes(python, host.gpu_device()):
            self.feedback.pushWarning(tr("The GPU failed the self-test, so the CPU is used."))
            return [extra for extra in extras if extra != "gpu"]
        return extras

    def _uv(self) -> str:
        self._step(2, tr("Getting the installer, uv."))
        tools = home() / UV.replace("==", "-")
        places = os.pathsep.join([str(tools / "bin"), str(tools / "Scripts")])
        if not shutil.which("uv", path=places):
            pip = [_qgis_python(), "-m", "pip", "install", "--upgrade", "--only-binary=:all:", *self._source()]
            self._call([*pip, "--target", str(tools), UV], must=False, variables=network_environment())
        if found := shutil.which("uv", path=places) or shutil.which("uv"):
            return found
        if proxies().get("https_proxy", "").startswith("socks") and not find_spec("socks"):
            raise InputError(tr("Cannot get uv, since QGIS's pip cannot use a SOCKS proxy; install uv yourself."))
        raise InputError(
            tr("Cannot get uv. Check the connection and QGIS's proxy settings, or install pip or uv.")
        )

    def _source(self) -> list[str]:
        return ["--no-index", "--find-links", Path(self.wheels).absolute().as_uri()] if self.wheels else []

    def _call(self, command: list[str], must: bool = True, variables: dict[str, str] | None = None) -> bool:
        own = {"UV_CACHE_DIR": str(home() / "downloads"), "UV_PYTHON_INSTALL_DIR": str(home() / "python")}
        # A company's proxy is trusted by the system's certificates, not by uv's own.
        variables = variables or {**environment(), **own, "UV_SYSTEM_CERTS": "1", "UV_HTTP_TIMEOUT": "300"}
        status = call(command, variables, self.feedback, self._hear)
        if self.feedback.isCanceled():
            raise QgsProcessingException(tr("Cancelled."))
        if status and must:
            raise InputError(
                tr("The set-up failed; the log above says why. Check the connection and the disk's room.")
            )
        return not status

    def _hear(self, line: str) -> None:
        self.feedback.pushConsoleInfo(line)
        if line.lstrip().startswith("Downloaded"):
            # The number of downloads is not known, so each takes the bar a part of the way that is left.
            done = self.feedback.progress()
            self.feedback.setProgress(done + DOWNLOAD_SHARE * (DOWNLOADED_PCT - done))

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
