"""Pin the latest libraries for the plugin's set-up, in resources/pins.txt, and check that they have wheels."""

import os
import subprocess

from environments import PINS, ROOT, VERSION, tool

WITH_TORCH = ("nvidia-", "cuda-", "triton")  # Each build of torch names its own.
OLDEST_MACOS = "14.0"
MAC = "aarch64-apple-darwin"
PLATFORMS = ("x86_64-pc-windows-msvc", "x86_64-manylinux_2_28", "aarch64-manylinux_2_35", MAC)


def resolve(*options: str) -> list[str]:
    command = [tool("uv"), "pip", "compile", "pyproject.toml", "--extra=train", "--extra=cluster", *options]
    command += [f"--python-version={VERSION}", "--only-binary=:all:", "--no-header", "--no-annotate"]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS, "UV_SYSTEM_CERTS": "1"}
    return subprocess.check_output(command, cwd=ROOT, env=variables, text=True).splitlines()


def pins() -> list[str]:
    """One version of each library. Where that has no wheel for the oldest macOS, Macs may take an earlier one."""
    on_macs = dict(pin.split("==") for pin in resolve(f"--python-platform={MAC}"))
    lines = []
    for pin in resolve("--universal"):
        name, version = pin.split()[0].split("==")
        if on_macs.get(name, version) != version:
            lines.append(f"{name}=={version} ; sys_platform != 'darwin'")
            lines.append(f"{name}>={on_macs[name]},<={version} ; sys_platform == 'darwin'")
        elif not name.startswith(WITH_TORCH):
            lines.append(pin)
    return lines


if __name__ == "__main__":
    (ROOT / PINS).write_text("\n".join(pins()) + "\n")
    for platform in PLATFORMS:
        count = len(resolve(f"--python-platform={platform}", f"--constraints={PINS}"))
        print(f"{platform}: {count} wheels")
