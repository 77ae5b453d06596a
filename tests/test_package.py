import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import agriseg
from agriseg.cli.main import main
from agriseg.jobs import JOBS
from agriseg.options import flag, options

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_whole_engine_and_nothing_else(tmp_path):
    shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build", "demo", "*.egg-info"))
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-I", "-c", build], cwd=tmp_path / "source", check=True, capture_output=True)
    held = {name for name in zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist() if ".dist-info" not in name}
    patterns = (
        "*.py",
        "py.typed",
        "api/*.py",
        "cli/**/*.py",
        "jobs/*.py",
        "core/**/*.py",
        "training/**/*.py",
        "resources/labels/*",
        "resources/models/*",
        "resources/reports/*",
    )
    assert held == {f"agriseg/{path.relative_to(ROOT).as_posix()}" for p in patterns for path in ROOT.glob(p)}


def test_the_installed_package_maps_outside_the_checkout(tmp_path, raster, discs):
    """From a git address, which builds and installs a wheel; the libraries are this environment's."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    install = ["pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", *install, f"git+{ROOT.as_uri()}"], check=True)
    script = (
        "import agriseg as a; print(a.__file__, a.map_trees('mosaic.tif', 't.shp', model='trees-fast').output)"
    )
    raster(discs((100, 100), [(30, 30, 15)]))
    said = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env={**os.environ, "PYTHONPATH": "site"}, text=True
    )
    assert said.split() == [str(tmp_path / "site/agriseg/__init__.py"), str(tmp_path / "t.shp")]


def test_the_zip_meets_the_plugin_repositorys_rules(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/plugin_zip.py", tmp_path / "agriseg.zip"], check=True)
    archive, plugin = zipfile.ZipFile(tmp_path / "agriseg.zip"), tmp_path / "agriseg"
    archive.extractall(tmp_path)
    names = [Path(name) for name in archive.namelist()]
    assert (tmp_path / "agriseg.zip").stat().st_size <= 25_000_000 and {name.parts[0] for name in names} == {
        "agriseg"
    }
    assert all((plugin / name).is_file() for name in ("__init__.py", "metadata.txt", "LICENSE"))
    kinds = r"(\.(py|typed|txt|toml|md|jpg|png|svg|csv|onnx|html|qml|model3))?"
    assert all(re.fullmatch(kinds, name.suffix) for name in names)
    assert not any(part.startswith((".", "__pycache__")) for name in names for part in name.parts)

    metadata = configparser.ConfigParser()  # It refuses a bare %, as the repository does.
    metadata.read(plugin / "metadata.txt")
    general = dict(metadata["general"])
    required = "name description version qgisminimumversion author email about homepage tracker repository"
    assert all(general[key] for key in required.split()) and (plugin / general["icon"]).is_file()
    subprocess.run(
        [sys.executable, "-m", "bandit", "--quiet", "--severity-level", "medium", "-r", plugin], check=True
    )
    scan = [
        sys.executable,
        "-m",
        "detect_secrets",
        "scan",
        "--all-files",
        "--no-verify",
        "--exclude-files",
        "onnx$",
    ]
    assert json.loads(subprocess.check_output(scan, cwd=plugin))["results"] == {}


def test_the_pins_hold_every_library():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [
        *project["dependencies"],
        *(r for x in ("gpu", "train", "cluster") for r in project["optional-dependencies"][x]),
    ]
    pins = re.findall("^(.+?)==(\\S+)", (ROOT / "resources/pins.txt").read_text(), re.MULTILINE)
    for library in (Requirement(text) for text in wanted if not text.startswith("agriseg")):
        versions = [version for name, version in pins if name == library.name]
        assert versions and all(version in library.specifier for version in versions), library


def test_the_plugin_and_the_package_have_one_version():
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "metadata.txt")
    assert metadata["general"]["version"] == agriseg.__version__


def test_the_commands_in_the_manual_run(tmp_path, monkeypatch):
    """In the order that a reader meets them, on a demo that is smaller, to be quick."""
    monkeypatch.setattr("agriseg.training.synthetic.mosaics.SIZE", 400)
    monkeypatch.chdir(tmp_path)
    pages = [
        (ROOT / f"docs/{name}.md").read_text()
        for name in ("commands", "trees", "weeds", "inventory", "spraying", "troubleshooting")
    ]
    commands = [command for page in pages for command in re.findall("^agriseg (.+)", page, re.MULTILINE)]
    assert (
        len(commands) > 20 and [command for command in commands if main(shlex.split(command, comments=True))] == []
    )
    subprocess.run(
        [sys.executable, "-I", "-c", re.search("```python(.+?)```", pages[0], re.DOTALL)[1]], check=True
    )
    assert (tmp_path / "field.gpkg").exists()


def test_the_manuals_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            titles = re.findall("^#+ (.+)", target.read_text(), re.MULTILINE) if anchor else []
            assert target.exists() and (
                not anchor or anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
            ), (page, file, anchor)


def test_the_reference_names_every_option():
    reference = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("commands", "training", "assessing"))
    for job in JOBS:
        named = [flag(name) for name in options(job) if name not in (*job.positional, "output")]
        assert [option for option in named if option not in reference] == [], job.command
