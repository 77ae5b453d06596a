"""Pin the libraries that the plugin's set-up installs, for all systems, in resources/pins.txt. It needs uv."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WITH_TORCH = ("nvidia-", "cuda-", "triton")  # Each build of torch names its own.
# Later releases have no wheels for macOS 14, or none for Intel Macs.
OLDER_ON_MACS = """
opencv-python-headless<5.1; sys_platform == 'darwin'
opencv-python-headless>=5.1; sys_platform != 'darwin'
pyproj<3.8
rasterio<=1.4.3; sys_platform == 'darwin'
rasterio>1.4.3; sys_platform != 'darwin'
openvino<2026; sys_platform == 'darwin' and platform_machine == 'x86_64'
openvino>=2026; sys_platform != 'darwin' or platform_machine != 'x86_64'
"""

if __name__ == "__main__":
    options = "--universal --python-version=3.11 --extra=train --extra=cluster --no-header --no-annotate"
    command = ["uv", "pip", "compile", "pyproject.toml", "-", *options.split(), *sys.argv[1:]]
    pins = subprocess.check_output(command, input=OLDER_ON_MACS, cwd=ROOT, text=True).splitlines(keepends=True)
    (ROOT / "resources/pins.txt").write_text("".join(pin for pin in pins if not pin.startswith(WITH_TORCH)))
