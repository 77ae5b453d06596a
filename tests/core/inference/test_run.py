"""Whole runs: on any number of workers, after a kill, and on a cluster."""

import os
import signal
import socket
import subprocess
import sys

import geopandas
import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.features import rasterize
from scipy import ndimage

from agriseg import InputError, map_trees, map_weeds
from agriseg.core.inference import run, tiling, workers
from agriseg.core.io import staging
from agriseg.core.polygonize import class_raster
from agriseg.core.weeds import cells


@pytest.fixture
def mosaic(raster):
    def write(seed=0, shape=(500, 400)):
        blobs = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, *shape)), (0, 4, 4)) * 900
        red, green, nir = 100 - blobs[0], 100 + blobs[0], 150 + 2 * blobs[1]
        return raster(np.clip([red, green, red, nir], 1, 254).astype("u1"), names=("red", "green", "blue", "nir"))

    return write


@pytest.fixture(scope="module")
def whole_tile_model(toy_model):
    """Its answer depends on the whole tile, so any slip in the tiling shows."""
    return toy_model(("red", "green", "blue"), ("background", "canopy"), [[0, 0, 0], [-25, 21, 0]], context=1)


def read(result):
    return geopandas.read_file(result.output)


@settings(max_examples=12)
@given(st.integers(0, 99), st.integers(1, 5), st.integers(1, 30), st.integers(40, 200))
def test_results_do_not_depend_on_blocks_or_workers_and_areas_add_up(
    mosaic, whole_tile_model, ndvi_model, tmp_path, seed, cores, tiles, block
):
    path = mosaic(seed, (230, 190))

    def map_both():
        trees = map_trees(path, tmp_path / "t.gpkg", model=whole_tile_model, overwrite=True)
        more = {"crop": tmp_path / "c.gpkg", "classes": tmp_path / "c.tif", "overwrite": True}
        weeds = map_weeds(path, tmp_path / "w.gpkg", model=ndvi_model, **more)
        return read(trees), read(weeds), trees.totals, weeds.totals

    expected = map_both()
    with pytest.MonkeyPatch.context() as patch:
        for module, name, value in (
            (workers, "CORES", cores),
            (tiling, "CORES", cores),
            (tiling, "BLOCK_VALUES", tiles * 64 * 64 * 2),
            (class_raster, "BLOCK_SIDE", block),
            (cells, "MAX_CELL", block),
        ):
            patch.setattr(module, name, value)
        trees, weeds, *totals = map_both()
    assert trees.equals(expected[0]) and weeds.equals(expected[1])
    assert totals == [pytest.approx(each) for each in expected[2:]]
    with rasterio.open(tmp_path / "c.tif") as file:
        crop, drawn = geopandas.read_file(tmp_path / "c.gpkg"), file.read(1)
        shapes = [(shape, 1) for shape in crop.geometry] + [(shape, 2) for shape in weeds.geometry]
        assert np.array_equal(rasterize(shapes, file.shape, transform=file.transform), drawn)
    assert weeds.area_m2.sum() == pytest.approx((drawn == 2).sum() / 100) == pytest.approx(weeds.area.sum())


@pytest.fixture
def interrupted(mosaic, whole_tile_model, tmp_path, monkeypatch):
    """Cancels a run at two thirds. Gives a function that runs again, for the result and the share it predicted."""
    monkeypatch.setattr(staging, "WORTH_KEEPING_S", 0)
    monkeypatch.setattr(tiling, "BLOCK_VALUES", 4 * 64 * 64 * 2)
    path = mosaic()
    predict_block = run.predict_block
    predicted_pixels = []

    def cancel(done):
        if done > 0.66:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        map_trees(path, tmp_path / "out.gpkg", model=whole_tile_model, progress=cancel)
    assert not (tmp_path / "out.gpkg").exists()

    def predict_and_count(plan, runtime, block, **options):
        predicted_pixels.append(np.prod(block.shape))
        return predict_block(plan, runtime, block, **options)

    def run_again(**options):
        result = map_trees(path, tmp_path / "out.gpkg", model=whole_tile_model, **options)
        return result, sum(predicted_pixels) / (500 * 400)

    monkeypatch.setattr(run, "predict_block", predict_and_count)
    return run_again


def test_a_cancelled_run_goes_on_from_its_finished_blocks(interrupted, whole_tile_model, tmp_path):
    result, predicted = interrupted()
    whole = map_trees(tmp_path / "mosaic.tif", tmp_path / "whole.gpkg", model=whole_tile_model)
    assert predicted < 0.6 and read(result).equals(read(whole)) and result.totals == whole.totals
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("change", ["mosaic", "option"])
def test_a_changed_input_or_option_starts_afresh(interrupted, mosaic, change):
    if change == "mosaic":
        mosaic(1)
    options = {"nodata": 77} if change == "option" else {}
    _, predicted = interrupted(**options)
    assert predicted == 1


def test_a_killed_run_goes_on_and_a_second_run_meanwhile_is_refused(mosaic, whole_tile_model, tmp_path, caplog):
    path, output = mosaic(), tmp_path / "out.shp"
    script = """
import agriseg, sys, time
def stall(done):
    if done > 0.6:
        print(flush=True)
        time.sleep(99)
agriseg.map_trees(*sys.argv[1:3], model=sys.argv[3], progress=stall)
"""
    with subprocess.Popen(
        [sys.executable, "-I", "-c", script, path, output, whole_tile_model], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        with pytest.raises(InputError, match="Another run"):
            map_trees(path, output, model=whole_tile_model)
        process.kill()
    assert [file.name for file in tmp_path.glob("[!.]*")] == ["mosaic.tif"]
    caplog.set_level("INFO", "agriseg")
    result = map_trees(str(path), str(output), model=str(whole_tile_model))
    assert "Resuming an earlier run" in caplog.text and not list(tmp_path.glob(".*"))
    assert result.totals == map_trees(path, tmp_path / "whole.gpkg", model=whole_tile_model).totals


@pytest.fixture
def scheduler(tmp_path):
    """A real scheduler and two worker processes, on loopback."""
    dask = [sys.executable, "-I", "-m"]
    scheduler_file = tmp_path / "scheduler.json"
    shared = [
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        scheduler_file,
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    commands = [[*dask, "distributed.cli.dask_scheduler", "--port", "0", *shared]]
    commands += [[*dask, "distributed.cli.dask_worker", "--no-nanny", "--nthreads", "1", *shared]] * 2
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd="/") for command in commands]
    try:
        import distributed

        with distributed.Client(scheduler_file=scheduler_file, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_polygons_even_if_a_worker_is_killed(
    scheduler, mosaic, whole_tile_model, ndvi_model, tmp_path, monkeypatch
):
    client, processes = scheduler
    path = mosaic()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tiling, "BLOCK_VALUES", 4 * 64 * 64 * 2)
    address = client.scheduler.address
    remote = map_weeds(path.name, "remote.gpkg", model=ndvi_model, scheduler=address)
    assert read(remote).equals(read(map_weeds(path, "local.gpkg", model=ndvi_model)))
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def kill(done):
        if done > 0.3 and processes[0].poll() is None:
            os.kill(processes[0].pid, signal.SIGKILL)

    remote = map_trees(path.name, "remote.shp", model=whole_tile_model, scheduler=address, progress=kill)
    assert processes[0].poll() == -signal.SIGKILL
    assert read(remote).equals(read(map_trees(path, "local.shp", model=whole_tile_model)))
    with pytest.raises(InputError, match="On a worker: Cannot read"):
        map_trees(
            path,
            "gone.shp",
            model=whole_tile_model,
            scheduler=address,
            progress=lambda _: path.unlink(missing_ok=True),
        )


def test_a_scheduler_that_is_not_there_gets_a_message(mosaic, whole_tile_model, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CONNECTING_S", 0.3)
    with socket.socket() as silent, pytest.raises(InputError, match="Cannot reach"):
        silent.bind(("127.0.0.1", 0))  # Ours, and not listening.
        map_trees(
            mosaic(), tmp_path / "t.gpkg", model=whole_tile_model, scheduler=f"127.0.0.1:{silent.getsockname()[1]}"
        )
