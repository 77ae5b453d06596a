"""Windows programs under Wine, on Debian or Ubuntu, in a state that is as near to a bare Windows as it can be."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from environments import ENVS, ROOT, VERSION, call, conda_python, once, tool

FOLDER = ENVS / "windows"
WINE, LINKER = Path("/usr/lib/wine/wine64"), "x86_64-w64-mingw32-ld"
PACKAGES = ("wine", "wine64", "binutils-mingw-w64-x86-64")
QGIS_PYTHON = "3.12"  # That of QGIS for Windows.
VARIABLES = {
    "WINEPREFIX": str(FOLDER / "prefix"),
    "WINEDEBUG": "-all",
    "LC_ALL": "C.UTF-8",
    "HF_HUB_ETAG_TIMEOUT": "60",  # A Linux host may set a longer one than Windows' sockets take.
    "HF_HUB_DISABLE_SYMLINKS": "1",  # Wine 8 reports a symbolic link as made, and makes none.
    # Wine's store of certificates refuses any whose revocation it cannot look up.
    "SSL_CERT_FILE": r"Z:\etc\ssl\certs\ca-certificates.crt",
    # numpy needs Microsoft's C library. Wine's own C++ library would hide that a bare Windows has none.
    "WINEDLLOVERRIDES": "mscoree=;mshtml=;ucrtbase=n,b;msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait=n",
}
# uv takes its random numbers from a library that Wine 8 lacks. An older function does the same.
RANDOM_LIBRARY = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"


def run_tests(folder: str) -> None:
    """Run pytest in a Python like QGIS's. The tests set up the engine themselves, as the plugin does."""
    _install_wine()
    once(FOLDER, Path(__file__).read_bytes(), _make_windows)
    base = {"AGRISEG_BASE_PYTHON": _windows_path(FOLDER / "base/python.exe")}
    if data := os.environ.get("AGRISEG_DATA"):
        base["AGRISEG_DATA"] = _windows_path(Path(data))
    pytest = "-I", "-X", "utf8", "-m", "pytest", "-ra", "-p", "no:cacheprovider", "--confcutdir", folder, folder
    # Python under Wine cannot use a terminal or a file that Linux opened, but it can use pipes.
    with subprocess.Popen(
        [WINE, FOLDER / "qgis/python.exe", *pytest],
        cwd=ROOT,
        env=os.environ | VARIABLES | base,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as tests:
        assert tests.stdout
        for line in tests.stdout:
            print(line.decode(errors="replace").rstrip(), flush=True)
    if tests.returncode:
        sys.exit("The tests failed under Wine.")


def _install_wine() -> None:
    if not (WINE.exists() and shutil.which(LINKER)):
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        call(*apt, "update", "-qq")
        call(*apt, "install", "-qq", "--no-install-recommends", *PACKAGES)


def _make_windows() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    call(WINE, "winecfg", "-v", "win10", env=os.environ | VARIABLES)
    library = FOLDER / "prefix/drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():
        (FOLDER / "random.def").write_text(RANDOM_LIBRARY)
        call(LINKER, "--shared", "--entry", "0", "-o", library, FOLDER / "random.def")

    for name, version in (("qgis", QGIS_PYTHON), ("base", VERSION)):
        conda_python(FOLDER / name, "win-64", version)
        (FOLDER / name / "DLLs/_wmi.pyd").unlink()  # It calls a function that Wine 8 lacks.
    for file in (FOLDER / "base").rglob("msvcp140*.dll"):
        file.unlink()  # The Python that uv downloads has none either.
    target = "--python-platform=windows", f"--python-version={QGIS_PYTHON}", "--python", tool("python")
    site = FOLDER / "qgis/Lib/site-packages"
    call(tool("uv"), "--quiet", "--system-certs", "pip", "install", *target, "--target", site, "pip", "pytest")


def _windows_path(path: Path) -> str:
    return f"Z:{path.absolute()}".replace("/", "\\")
