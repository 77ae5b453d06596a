import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from qgis.core import QgsProcessingException

from agriseg import InputError
from agriseg.agriseg_qgis.engine import folders, install, python

LAUNCH = Path(__file__).parents[2] / "cli/launch.py"
FAST = "--model", "trees-fast"
ENLARGE = """
import sys, numpy, rasterio
with rasterio.open(sys.argv[1]) as small:
    pixels, profile = numpy.tile(small.read(), (1, 10, 3)), small.profile
profile.update(height=pixels.shape[1], width=pixels.shape[2], tiled=True, blockxsize=256, blockysize=256)
with rasterio.open(sys.argv[2], "w", **profile) as large:
    large.write(pixels)
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@contextmanager
def held(path):
    """Open in another process, as a layer is in QGIS. Windows then refuses to move or delete it."""
    script = "import sys; file = open(sys.argv[1], 'rb'); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as holder:
        holder.stdout.readline()
        yield


def start(engine, *words, **settings):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([engine, "-E", LAUNCH, *words], env=python.environment(), **pipes, **settings)


@pytest.fixture(scope="module")
def large(engine, flight):
    command = [engine, "-I", "-c", ENLARGE, flight / "orchard.tif", flight / "large.tif"]
    subprocess.run(command, env=python.environment(), check=True)
    return flight / "large.tif"


def test_the_engine_brings_its_own_cpp_runtime(engine):
    script = """
import ctypes, runpy, sys
runpy.run_path(sys.argv[1])
import openvino
name, kernel = ctypes.create_unicode_buffer(1024), ctypes.windll.kernel32
kernel.GetModuleHandleW.restype = ctypes.c_void_p
kernel.GetModuleFileNameW(ctypes.c_void_p(kernel.GetModuleHandleW("msvcp140.dll")), name, 1024)
print(name.value)
"""
    command = [engine, "-I", "-X", "utf8", "-c", script, LAUNCH.parents[1] / "core/__init__.py"]
    loaded = subprocess.check_output(command, env=python.environment(), encoding="utf-8")
    assert Path(loaded.strip()).is_relative_to(engine.parents[1])


def test_an_orchard_from_mosaic_to_report(agriseg, flight):
    trees = agriseg("trees", flight / "orchard.tif", "-o", flight / "árboles.shp")["totals"]
    measured = agriseg("measure", flight / "árboles.shp", flight / "orchard.tif", "-o", flight / "medidos.fgb")
    rows = agriseg("rows", flight / "medidos.fgb", "-o", flight / "filas.gpkg", "--missing", flight / "faltan.shp")
    summary = agriseg("summarize", flight / "filas.gpkg", "-o", flight / "résumé.csv")
    changes = agriseg("compare", flight / "filas.gpkg", flight / "trees.gpkg", "-o", flight / "cambios.geojson")
    counts = [said["totals"]["count"] for said in (measured, rows, summary)] + [changes["totals"]["kept"]]
    assert trees["count"] > 50 and counts == [trees["count"]] * 4 and rows["totals"]["rows"] > 3
    assert "filas" in (flight / "résumé.html").read_text(encoding="utf-8")
    assert not list(flight.glob(".agriseg*"))


def test_a_field_from_mosaic_to_terminal(agriseg, flight):
    weeds = agriseg("weeds", flight / "field.tif", "-o", flight / "malas.gpkg", "--classes", flight / "clases.tif")
    patches = agriseg("vectorize", flight / "clases.tif", "--values", 2, "-o", flight / "manchas.shp")
    field = "--field", flight / "boundary.gpkg"
    cover = agriseg("cover", flight / "manchas.shp", *field, "-o", flight / "cobertura.gpkg")
    areas = [said["totals"]["area_m2"] for said in (patches, cover)]
    assert areas == pytest.approx([weeds["totals"]["area_m2"]] * 2, rel=1e-3) and areas[0] > 0
    for terminal, file in (("isoxml", "TASKDATA.XML"), ("dji-agras", "*.tif"), ("john-deere", "*.shp")):
        output = "-o", flight / f"{terminal}.shp", "--terminal", terminal
        assert agriseg("spray", flight / "malas.gpkg", *field, "--rate", 200, *output)["totals"]["litres"] > 0
        assert len(list((flight / terminal).rglob(file))) == 1


def test_segment_assess_and_export(agriseg, flight):
    agriseg("segment", flight / "orchard.tif", *FAST, "-o", flight / "copas.tif")
    assert agriseg("assess", flight / "copas.tif", "--labels", flight / "trees.gpkg")["totals"]["miou"] > 0.7
    agriseg("export", "trees-fast", "-o", flight / "modèle.onnx")
    assert (flight / "modèle.onnx").stat().st_size > 1e6


@pytest.mark.skipif("AGRISEG_DATA" not in os.environ, reason="AGRISEG_DATA does not name the real imagery")
def test_a_real_orchard(agriseg, tmp_path):
    block = Path(os.environ["AGRISEG_DATA"]) / "citrus/block_05.tif"
    agriseg("trees", block, "-o", tmp_path / "trees.shp")
    assert (
        agriseg("assess", tmp_path / "trees.shp", "--labels", block.with_suffix(".boxes.gpkg"))["totals"]["f1"]
        > 0.85
    )


def test_a_cancel_keeps_the_old_output_and_the_next_run_resumes(agriseg, feedback, flight, large, tmp_path):
    agriseg("trees", flight / "orchard.tif", *FAST, "-o", tmp_path / "out.shp")
    whole = agriseg("trees", large, *FAST, "-o", tmp_path / "whole.gpkg")["totals"]
    before, words = contents(tmp_path), ("trees", large, *FAST, "-o", tmp_path / "out.shp", "--overwrite")
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        agriseg(*words, feedback=feedback(cancel_at=60))
    assert contents(tmp_path) == before
    assert agriseg(*words, feedback=(second := feedback()))["totals"] == pytest.approx(whole)
    assert any("earlier run" in line for line in second.log) and not list(tmp_path.glob(".agriseg*"))


def test_a_killed_run_resumes(agriseg, engine, feedback, large, tmp_path):
    words = "trees", large, *FAST, "-o", tmp_path / "out.gpkg"
    with start(engine, "--json", *words) as run:
        next(line for line in run.stdout if b'"progress": 0.5' in line or b'"progress": 0.6' in line)
        run.kill()
    assert not (tmp_path / "out.gpkg").exists()
    agriseg(*words, feedback=(second := feedback()))
    assert any("earlier run" in line for line in second.log)


@pytest.mark.parametrize("name", ["out.dbf", "out.shp", "classes.tif"])
def test_an_output_that_is_open_elsewhere_is_refused_before_the_work(agriseg, feedback, flight, tmp_path, name):
    words = "trees", flight / "orchard.tif", *FAST, "-o", tmp_path / "out.shp", "--overwrite"
    words += "--classes", tmp_path / "classes.tif"
    first, before = agriseg(*words)["totals"], contents(tmp_path)
    with held(tmp_path / name), pytest.raises(InputError, match=f"{name}.* another program"):
        agriseg(*words, "--min-area", 9, feedback=(told := feedback()))
    assert contents(tmp_path) == before and told.percent == 0
    assert agriseg(*words, "--min-area", 9)["totals"]["count"] < first["count"]


def test_a_geopackage_that_is_open_elsewhere_gets_its_new_layer(agriseg, flight, tmp_path):
    words = "trees", flight / "orchard.tif", *FAST, "-o", tmp_path / "farm.gpkg", "--overwrite"
    first = agriseg(*words)["totals"]["count"]
    with closing(sqlite3.connect(tmp_path / "farm.gpkg")) as in_qgis:
        assert in_qgis.execute("SELECT count(*) FROM farm").fetchall() == [(first,)]
        second = agriseg(*words, "--min-area", 9)["totals"]["count"]
        assert in_qgis.execute("SELECT count(*) FROM farm").fetchall() == [(second,)] != [(first,)]


def test_text_survives_a_pipe_and_a_closed_pipe_loses_no_result(engine, flight, tmp_path):
    words = "trees", flight / "orchard.tif", *FAST, "-o", tmp_path / "果园.gpkg", "--overwrite"
    said, _ = start(engine, *words).communicate()
    assert "m²" in said.decode() and "果园.gpkg" in said.decode()
    for form in ([], ["--json"]):
        with start(engine, *form, *words) as run:
            run.stdout.close()
            assert b"Error" not in run.stderr.read()
        assert run.returncode == 0


def test_an_engine_that_is_in_use_is_replaced_and_cleared_away_later(agriseg, engine, set_up, monkeypatch):
    """Last, since it replaces the engine."""
    for module in (install, python):
        monkeypatch.setattr(module, "pins_digest", lambda: "newer")
    old = engine.parents[1]
    with held(old / "pyvenv.cfg"):
        new = set_up()
    assert python.interpreter() == str(new) != str(engine)
    assert new.parents[1].name in agriseg("diagnose")["info"]
    folders.discard_old_engines()
    assert [folder.name for folder in folders.home().glob("*engine*")] == [new.parents[1].name]
    shutil.rmtree(folders.home(), ignore_errors=True)
