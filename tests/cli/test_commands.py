import errno
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import termios

import numpy as np
import pyogrio
import pytest

from agriseg.cli.main import main

AGRISEG = [sys.executable, "-I", "-m", "agriseg"]


@pytest.fixture
def mosaic(raster, discs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return str(raster(discs((100, 100), [(30, 30, 15), (70, 70, 18)])))


def test_segment_then_vectorize_counts_what_trees_does(mosaic, green_model, capsys):
    assert main(["trees", mosaic, "-o", "trees.shp", "--model", str(green_model)]) == 0
    said = capsys.readouterr()
    assert "Trees: 2\nCanopy area (m²): 17.3" in said.out and "Canopy cover (%): 17.3" in said.out
    assert "bands 1 red, 2 green, 3 blue" in said.err
    assert main(["segment", mosaic, "-o", "classes.tif", "--model", str(green_model)]) == 0
    assert main(["vectorize", "classes.tif", "-o", "patches.fgb"]) == 0
    assert "Polygons: 2\nArea (m²): 17.36" in capsys.readouterr().out


def test_roles_may_begin_with_a_skip(mosaic, ndvi_model, capsys):
    assert (
        main(["--json", "weeds", mosaic, "-o", "w.gpkg", "--bands", "-,nir,red", "--model", str(ndvi_model)]) == 0
    )
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    progress = [event["progress"] for event in events if "progress" in event]
    assert progress == sorted(progress) and progress[-1] == 1
    assert events[-1]["totals"]["count"] == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("trees missing.tif -o out.gpkg", "missing.tif"),
        ("trees notes.txt -o out.gpkg", "notes.txt"),
        ("trees cut.tif -o out.gpkg", "cut.tif"),
        ("trees mosaic.tif", "--output"),
        ("trees mosaic.tif mosaic.tif -o out.gpkg", "one flight"),
        ("trees mosaic.tif -o out.gpkg --min-area -1", "--min-area"),
        ("trees mosaic.tif -o out.gpkg --resolution nan", "--resolution"),
        ("trees mosaic.tif -o out.gpkg --crs mars", "not a CRS"),
        ("trees mosaic.tif -o out.gpkg --area notes.txt", "notes.txt"),
        ("trees mosaic.tif -o out.gpkg --model oaks", "no model oaks"),
        ("trees mosaic.tif -o out.gpkg --model cut.tif", "damaged"),
        ("weeds mosaic.tif -o out.gpkg --model weeds-nir", "needs nir"),
        ("vectorize mosaic.tif -o out.gpkg --values one", "--values"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(mosaic, tmp_path, capfd, words, cause):
    (tmp_path / "notes.txt").write_text("no raster")
    (tmp_path / "cut.tif").write_bytes((tmp_path / "mosaic.tif").read_bytes()[:15000])
    assert main(words.split()) == 2
    said = capfd.readouterr()
    assert not said.out and said.err.count("\n") == 1 and cause in said.err
    assert len(os.listdir()) == 3


@pytest.mark.parametrize("how", ["interrupt", "terminate", "close input"])
def test_cancelling_exits_130_and_leaves_nothing(raster, tmp_path, how):
    large = raster(np.full((3, 2000, 2000), 90, np.uint8), cm=30, compress="deflate")
    # On a slow machine the finished blocks would be worth keeping, so the clock is taken out.
    script = (
        "import sys; from agriseg.core.io import staging; from agriseg.cli.main import main;"
        "staging.WORTH_KEEPING_S = 1000; sys.exit(main())"
    )
    words = ["--json", "--attached", "trees", large, "--model", "trees-fast", "-o", tmp_path / "out.gpkg"]
    command = [sys.executable, "-I", "-c", script, *words]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        next(line for line in process.stdout if b"progress" in line)
        if how == "close input":
            process.stdin.close()
        else:
            process.send_signal(signal.SIGINT if how == "interrupt" else signal.SIGTERM)
        assert process.wait(60) == 130
    assert os.listdir(tmp_path) == ["mosaic.tif"]


@pytest.mark.parametrize(("command", "name"), [("trees", "out.shp"), ("segment", "out.tif")])
def test_a_full_disk_keeps_the_earlier_output(raster, green_model, tmp_path, command, name):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    noisy = raster(np.random.default_rng(0).integers(1, 250, (3, 200, 200), np.uint8))
    (tmp_path / name).write_text("earlier")
    words = [*AGRISEG, command, noisy, "-o", tmp_path / name, "--model", green_model, "--overwrite"]
    done = subprocess.run(words, preexec_fn=fill_disk, capture_output=True, text=True)
    assert done.returncode == 2 and "Cannot write" in done.stderr
    assert (tmp_path / name).read_text() == "earlier" and len(os.listdir(tmp_path)) == 2


def test_a_terminal_shows_a_progress_bar(mosaic, green_model):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run(
        [*AGRISEG, "trees", mosaic, "-o", "out.gpkg", "--model", green_model], stderr=terminal, check=True
    )
    assert b"% |" in os.read(screen, 65536)


def test_mapping_on_the_cpu_imports_neither_torch_nor_telemetry(mosaic):
    script = (
        "import sys, agriseg; agriseg.map_trees('mosaic.tif', 'out.gpkg', device='cpu');"
        "print([m for m in ('torch', 'openvino_telemetry', 'openvino') if sys.modules.get(m)])"
    )
    assert subprocess.check_output([sys.executable, "-I", "-c", script], text=True).strip() == "['openvino']"


def test_models_lists_architectures_and_terms(capsys):
    assert main(["models"]) == 0
    said = capsys.readouterr().out
    assert all(word in said for word in ("trees-fast", "deeplab", "weeds-nir", "pan-mobilenetv2", "GPL-3.0"))


def test_the_demo_leaves_layers_and_a_picture(tmp_path, monkeypatch):
    monkeypatch.setattr("agriseg.training.synthetic.mosaics.SIZE", 400)
    assert main(["demo", str(tmp_path)]) == 0
    assert all(
        pyogrio.read_info(tmp_path / f"{name}.gpkg")["features"] > 20 for name in ("trees", "weeds", "crop")
    )
    assert (tmp_path / "preview.png").read_bytes().startswith(b"\x89PNG")
    assert main(["demo", str(tmp_path)]) == 2


def test_totals_survive_a_pipe_whose_code_page_lacks_their_letters(mosaic, green_model):
    command = [sys.executable, "-P", "-m", "agriseg", "trees", mosaic, "-o", "果园.gpkg", "--model", green_model]
    said = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "cp1250"}).decode()
    assert "Canopy area (m²): 17.3" in said and "果园.gpkg" in said


@pytest.mark.parametrize("form", [[], ["--json"]])
@pytest.mark.parametrize("number", [errno.EPIPE, errno.EINVAL])
def test_a_closed_pipe_does_not_stop_the_job(mosaic, green_model, monkeypatch, tmp_path, form, number):
    def closed(_):
        raise OSError(number, os.strerror(number))

    with (tmp_path / "log").open("w") as stream, monkeypatch.context() as patch:
        patch.setattr(stream, "write", closed)
        patch.setattr(sys, "stdout", stream)
        assert main([*form, "trees", mosaic, "-o", "out.gpkg", "--model", str(green_model)]) == 0
    assert pyogrio.read_info("out.gpkg")["features"] == 2
