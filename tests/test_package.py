import configparser
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import agriseg
from agriseg.cli.main import main

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_whole_engine_and_nothing_else(tmp_path):
    shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build", "demo", "*.egg-info"))
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-I", "-c", build], cwd=tmp_path / "source", check=True, capture_output=True)
    held = {name for name in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist() if ".dist-info" not in name}
    patterns = (
        "*.py",
        "cli/**/*.py",
        "jobs/*.py",
        "core/**/*.py",
        "training/**/*.py",
        "resources/labels/*",
        "resources/models/*",
        "resources/reports/*",
    )
    assert held == {f"agriseg/{path.relative_to(ROOT).as_posix()}" for p in patterns for path in ROOT.glob(p)}


def test_the_plugin_and_the_package_have_one_version():
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "metadata.txt")
    assert metadata["general"]["version"] == agriseg.__version__


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    page = (ROOT / "docs/commands.md").read_text()
    monkeypatch.chdir(tmp_path)
    commands = re.findall("^agriseg (.+)", page, re.MULTILINE)
    assert [main(command.split()) for command in commands] == [0] * 9
    subprocess.run([sys.executable, "-I", "-c", re.search("```python(.+?)```", page, re.DOTALL)[1]], check=True)
    assert (tmp_path / "field.gpkg").exists()
