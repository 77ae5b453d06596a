"""QGIS from conda-forge, with no conda client.

conda_qgis.py PREFIX              installs it: 3.44, or the version in AGRISEG_QGIS
conda_qgis.py PREFIX COMMAND...   runs a command in it
"""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import rattler
from rattler.shell import ActivationVariables, Shell, activate

PACKAGES = [f"qgis {os.environ.get('AGRISEG_QGIS', '3.44')}.*", "python >=3.11,<3.13", "pytest", "pip"]


async def install(prefix: Path) -> None:
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


def run(prefix: Path, command: list[str]) -> int:
    # QGIS finds its own parts through the variables that conda's activation scripts set.
    script = activate(prefix, ActivationVariables(None, os.environ["PATH"].split(os.pathsep)), Shell.bash).script
    return subprocess.call(["bash", "-c", f'{{\n{script}\n}} >/dev/null\nexec "$@"', "bash", *command])


if __name__ == "__main__":
    if sys.argv[2:]:
        sys.exit(run(Path(sys.argv[1]), sys.argv[2:]))
    asyncio.run(install(Path(sys.argv[1])))
    os._exit(0)  # rattler's threads now and then abort an interpreter that is shutting down.
