"""Make the manual's screenshots in docs/images, from the demo's generated imagery in the real QGIS desktop.

It needs Linux with `xvfb-run`, and installs the engine and QGIS as the checks do.
"""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from check import install_qgis
from environments import ENVS, ROOT, call, python, tool

IMAGES = ROOT / "docs" / "images"
SCREEN = "-screen 0 1600x1000x24 -dpi 96"  # At any other resolution, Qt scales the windows.
# The plugins are on, the language is English, and the welcome page fetches no news.
SETTINGS = r"""[PythonPlugins]
agriseg=true
processing=true

[core]
httpsfeedqgisorg\disabled=true

[locale]
overrideFlag=true
userLocale=en_US
"""


def make_profile(folder: Path) -> None:
    """Fill a QGIS configuration folder, with this checkout as the plugin."""
    profile = folder / "profiles" / "default"
    (profile / "python" / "plugins").mkdir(parents=True)
    (profile / "python" / "plugins" / "agriseg").symlink_to(ROOT)
    (profile / "QGIS").mkdir()
    (profile / "QGIS" / "QGIS3.ini").write_text(SETTINGS)


def take_screenshots(qgis_prefix: Path, engine: Path) -> None:
    """QGIS saves into a temporary folder, so a run that fails leaves the manual's pictures as they were."""
    with TemporaryDirectory() as name:
        work = Path(name)
        make_profile(work / "qgis")
        variables = {
            "AGRISEG_HOME": str(ENVS / "home"),
            **os.environ,
            "AGRISEG_PYTHON": str(engine),
            "QGIS_CUSTOM_CONFIG_PATH": str(work / "qgis"),
            "QT_QPA_PLATFORM": "xcb",
        }
        on_screen = "xvfb-run", "--auto-servernum", f"--server-args={SCREEN}"
        in_environment = tool("python"), "-I", ROOT / "scripts" / "conda.py", "run", qgis_prefix
        qgis = "qgis", "--nologo", "--noversioncheck", "--code", ROOT / "scripts" / "screenshots_in_qgis.py"
        call(*on_screen, *in_environment, *qgis, cwd=work, env=variables)
        shutil.copytree(work / "images", IMAGES, dirs_exist_ok=True)
    print(f"Wrote {IMAGES}")


if __name__ == "__main__":
    if not shutil.which("xvfb-run"):
        sys.exit("The screenshots need Linux with xvfb-run; on Debian or Ubuntu, install the package xvfb.")
    take_screenshots(install_qgis(), python("engine"))
