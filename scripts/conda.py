"""Programs from conda-forge, with no conda client.

conda.py install PREFIX PLATFORM PACKAGE...   PLATFORM is "here", or one such as win-64
conda.py run PREFIX COMMAND...
"""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import rattler
from rattler.shell import ActivationVariables, Shell, activate


async def install(prefix: Path, platform: str, *packages: str) -> None:
    if platform == "here":
        target, system = rattler.Subdir.current(), rattler.VirtualPackage.detect()
    else:
        target = rattler.Subdir(platform)
        name = rattler.PackageName(f"__{platform.partition('-')[0]}")
        system = [rattler.GenericVirtualPackage(name, rattler.Version("10"), rattler.BuildString("0"))]
    records = await rattler.solve(["conda-forge"], packages, platforms=[target, "noarch"], virtual_packages=system)
    await rattler.install(records, prefix, platform=target, show_progress=False)


def run(prefix: Path, *command: str) -> int:
    # QGIS finds its own parts through the variables that conda's activation scripts set.
    script = activate(prefix, ActivationVariables(None, os.environ["PATH"].split(os.pathsep)), Shell.bash).script
    return subprocess.call(["bash", "-c", f'{{\n{script}\n}} >/dev/null\nexec "$@"', "bash", *command])


if __name__ == "__main__":
    action, folder, *rest = sys.argv[1:]
    if action == "run":
        sys.exit(run(Path(folder), *rest))
    asyncio.run(install(Path(folder), *rest))
    os._exit(0)  # rattler's threads now and then abort an interpreter that is shutting down.
