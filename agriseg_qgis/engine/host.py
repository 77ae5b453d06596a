"""What this machine can run: a build of Python that the libraries have wheels for, and perhaps a GPU."""

from __future__ import annotations

import os
import platform

from qgis.core import QgsProcessingFeedback

from ...errors import InputError
from ..text import tr
from .process import call

PYTHON = "3.14"
OLDEST_WINDOWS = 10
OLDEST_DARWIN = 23  # The kernel of macOS 14. An Intel build of QGIS is not told the true version of macOS.
OLDEST_GLIBC = {"x86_64": (2, 28), "aarch64": (2, 35)}
# The pinned torch is built for CUDA 13, which has no kernels for GPUs before the GTX 16 and RTX 20 series.
TORCH_CUDA, OLDEST_CAPABILITY, OLDEST_DRIVER = "cu132", (7, 5), (580,)


def python_build() -> str:
    """uv's name for the engine's Python. A system that has no wheels is refused.

    QGIS's own build says little: the Intel one also runs, emulated, on ARM with Windows or macOS.
    """
    system, machine = platform.system(), platform.machine().lower()
    if system == "Windows":
        served = machine in ("amd64", "arm64") and _numbers(platform.version()) >= (OLDEST_WINDOWS,)
        build = "windows-x86_64"
    elif system == "Darwin":
        apple_silicon = "ARM64" in platform.version()
        served = apple_silicon and _numbers(platform.release()) >= (OLDEST_DARWIN,)
        build = "macos-aarch64"
    else:
        library, version = platform.libc_ver()
        served = library == "glibc" and machine in OLDEST_GLIBC and _numbers(version) >= OLDEST_GLIBC[machine]
        build = f"linux-{machine}"
    if not served:
        text = tr(
            "AgriSeg's libraries are not made for this system ({}), so nothing was downloaded. They need 64-bit "
            "Windows 10 or later; a Mac with Apple silicon and macOS 14 or later; or Linux with glibc 2.28 or "
            "later on x86-64, or 2.35 or later on ARM."
        )
        raise InputError(text.format(platform.platform()))
    return f"cpython-{PYTHON}-{build}"


def gpu_device() -> str:
    """The only kind of GPU that torch can use on this system."""
    return "mps" if platform.system() == "Darwin" else "cuda"


def gpu_obstacle(feedback: QgsProcessingFeedback) -> str | None:
    """Why torch could not use this machine's GPU, if that can be known without installing it."""
    if gpu_device() == "mps":
        return None
    lines: list[str] = []
    query = ["nvidia-smi", "--query-gpu=compute_cap,driver_version,name", "--format=csv,noheader"]
    try:
        call(query, dict(os.environ), feedback, lines.append)
    except OSError:
        return tr("This machine has no NVIDIA GPU, or no driver for it.")
    gpus = [line.split(", ", 2) for line in lines if line.count(", ") >= 2 and line[0].isdigit()]
    if not gpus:
        return tr("The NVIDIA driver reports no GPU; update it.")
    capability, driver, name = max(gpus, key=lambda gpu: _numbers(gpu[0]))
    if _numbers(capability) < OLDEST_CAPABILITY:
        return tr("The {} is too old for torch, which needs a GTX 16 or RTX 20 series GPU or later.").format(name)
    if _numbers(driver) < OLDEST_DRIVER:
        return tr("The NVIDIA driver is version {}; update it to {} or later.").format(driver, OLDEST_DRIVER[0])
    return None


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part.isdigit())
