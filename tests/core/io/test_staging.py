"""An output is replaced only by a complete new one."""

import itertools
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from unittest import mock

import pyogrio
import pytest
import rasterio.shutil
import shapely

from agriseg import InputError, map_trees
from agriseg.core.io import commit
from agriseg.core.io.inputs import InputFiles
from agriseg.core.io.staging import stage_outputs
from agriseg.core.io.vector.reader import read_layer


@pytest.fixture
def run(raster, discs, green_model):
    mosaic = raster(discs((100, 100), [(30, 30, 15), (70, 70, 18)]))
    return lambda output, **options: map_trees(mosaic, output, model=green_model, **options)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_an_existing_output_needs_overwrite(run, tmp_path):
    (tmp_path / "out.gpkg").write_text("notes")
    with pytest.raises(InputError, match="`overwrite`"):
        run(tmp_path / "out.gpkg")
    assert (tmp_path / "out.gpkg").read_text() == "notes"
    assert run(tmp_path / "out.gpkg", overwrite=True).count == 2


@pytest.mark.parametrize("name", ["out.gpkg", "out.shp"])
@pytest.mark.parametrize("when", [0, 0.99])
def test_a_cancelled_run_changes_nothing(run, tmp_path, name, when):
    def cancel(done):
        if done > when:
            raise KeyboardInterrupt

    run(tmp_path / name, classes=tmp_path / "classes.tif")
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / name, classes=tmp_path / "classes.tif", min_area=9, overwrite=True, progress=cancel)
    assert contents(tmp_path) == before


def test_an_input_is_never_an_output(run, layer, tmp_path):
    area = layer([shapely.box(500_000, 4_499_990, 500_010, 4_500_000)])
    before = contents(tmp_path)
    for output, options in ((tmp_path / "o.gpkg", {"classes": tmp_path / "mosaic.tif"}), (area, {"area": area})):
        with pytest.raises(InputError, match="already an input"):
            run(output, overwrite=True, **options)
    assert contents(tmp_path) == before


def test_a_geopackage_keeps_its_other_layers_and_edits_made_during_the_run(run, tmp_path):
    path = tmp_path / "farm.gpkg"
    run(path)
    pyogrio.write_dataframe(pyogrio.read_dataframe(path), path, layer="last year")
    with closing(sqlite3.connect(path)) as in_qgis:
        in_qgis.execute("PRAGMA journal_mode=WAL")
        edit = "CREATE TABLE IF NOT EXISTS notes (note TEXT)"
        run(path, min_area=9, overwrite=True, progress=lambda _: in_qgis.execute(edit))
        assert in_qgis.execute("SELECT count(*) FROM farm").fetchone() == (1,)
        assert in_qgis.execute("SELECT count(*) FROM notes").fetchone() == (0,)
    assert pyogrio.read_info(path, layer="last year")["features"] == 2


def test_a_stale_index_goes_and_a_style_stays(run, tmp_path):
    run(tmp_path / "out.shp")
    for name in ("out.qix", "out.qml"):
        (tmp_path / name).write_text("old")
    run(tmp_path / "out.shp", overwrite=True)
    assert {path.suffix for path in tmp_path.glob("out.*")} == {
        ".shp",
        ".shx",
        ".dbf",
        ".prj",
        ".cpg",
        ".xml",
        ".qml",
    }


@pytest.mark.parametrize(
    ("name", "cause"), [("out.dxf", "format"), ("mosaic.tif/out.gpkg", "Cannot write"), ("", "folder")]
)
def test_an_impossible_output_gets_a_message(run, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        run(tmp_path / name)


def test_a_geopackage_of_rasters_keeps_them(run, tmp_path):
    run(tmp_path / "first.gpkg")
    rasterio.shutil.copy(tmp_path / "mosaic.tif", tmp_path / "farm.gpkg", driver="GPKG", raster_table="flight")
    assert run(tmp_path / "farm.gpkg", overwrite=True).count == len(pyogrio.read_dataframe(tmp_path / "farm.gpkg"))
    with rasterio.open(tmp_path / "farm.gpkg") as kept:
        assert kept.read(2).max() == 140


@pytest.mark.parametrize("failing", range(12))
def test_a_file_that_cannot_be_moved_leaves_every_earlier_output_whole(run, tmp_path, monkeypatch, failing):
    run(tmp_path / "out.shp", classes=tmp_path / "classes.tif")
    before = contents(tmp_path)
    moves = itertools.count()
    rename = Path.rename

    def locked(path, target):
        if next(moves) == failing:
            raise PermissionError("it is open in another program")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", locked)
    with pytest.raises(InputError, match="another program"):
        run(tmp_path / "out.shp", classes=tmp_path / "classes.tif", min_area=9, overwrite=True)
    assert contents(tmp_path) == before


def test_a_read_only_folder_gets_a_message(run, tmp_path, monkeypatch):
    def refuse(*_, **__):  # Permissions do not stop root, which tests may run as.
        raise PermissionError("read-only")

    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(InputError, match=r"Cannot write.*read-only"):
        run(tmp_path / "out.gpkg")


def test_the_source_of_a_virtual_mosaic_is_never_an_output(run, green_model, tmp_path):
    rasterio.shutil.copy(tmp_path / "mosaic.tif", tmp_path / "m.vrt", driver="VRT")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"already an input of this job, in .*m\.vrt"):
        map_trees(
            tmp_path / "m.vrt",
            tmp_path / "t.gpkg",
            model=green_model,
            classes=tmp_path / "mosaic.tif",
            overwrite=True,
        )
    assert contents(tmp_path) == before


def test_a_mosaic_that_is_replaced_during_the_run_gives_no_result(run, raster, discs, tmp_path):
    def replace(done):
        raster(discs((100, 100), [(50, 50, 9)]), "new.tif").replace(tmp_path / "mosaic.tif")

    with pytest.raises(InputError, match="changed during the run"):
        run(tmp_path / "out.gpkg", progress=replace)
    assert [*contents(tmp_path)] == ["mosaic.tif"]


def test_a_changed_input_gets_a_message_in_a_job_that_writes_no_file(tmp_path):
    labels = tmp_path / "labels.geojson"
    labels.write_text("before")
    inputs = InputFiles([str(labels)], mosaics=[], read_late=[str(labels)])
    with pytest.raises(InputError, match="changed during the run"), stage_outputs({}, inputs, overwrite=False):
        labels.write_text("afterwards")


@pytest.mark.parametrize("moves", [1, 4, 7, 11])
def test_a_kill_during_the_final_move_loses_no_file(run, tmp_path, moves):
    """The next run puts the old shapefile back, even if it then fails."""
    run(tmp_path / "out.shp")
    before = contents(tmp_path)
    output = commit.Output(tmp_path / "out.shp")
    output.staged.parent.mkdir(parents=True)
    for file in tmp_path.glob("out.*"):
        output.staged.with_name(file.name).write_text("new")
    with mock.patch.object(commit, "_move", wraps=commit._move) as move, pytest.raises(SystemExit):
        move.side_effect = [mock.DEFAULT] * moves + [SystemExit]
        output.move_in()
    with pytest.raises(InputError):
        run(tmp_path / "out.shp", overwrite=True, area=tmp_path / "none.gpkg")
    assert contents(tmp_path) == before


def test_a_geopackage_whose_writer_was_killed_is_read_as_it_was(run, tmp_path):
    path = run(tmp_path / "out.gpkg").output
    script = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM out; CREATE TABLE t AS SELECT zeroblob(1e6)")
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, path], check=True)
    assert Path(f"{path}-journal").exists() and len(read_layer(path)) == 2


def test_an_output_that_is_locked_is_refused_before_the_work(run, tmp_path, monkeypatch):
    def held(*_):
        raise PermissionError(13, "In use", "out.dbf")

    run(tmp_path / "out.shp")
    monkeypatch.setattr("os.rename", held)
    with pytest.raises(InputError, match=r"out\.dbf, which is read-only or open in another program"):
        run(tmp_path / "out.shp", overwrite=True, progress=lambda _: pytest.fail("The work began."))
