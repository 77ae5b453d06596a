"""Time a job through each interface, as a share of a plain tile loop's time in the same run.

    python benchmarks/speed.py MODEL MOSAIC...

The loop reads every tile of the extent with 15 % overlap and runs the same model file in ONNX Runtime;
it neither stitches nor makes polygons. It needs `pip install onnxruntime`. QGIS is timed if
`qgis_process` is on the PATH with the plugin enabled. For Linux.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.windows import Window

from agriseg.core.model import catalog  # Importing the engine turns usage reports off.
from agriseg.core.mosaic.grid import Grid

JOBS = {"trees": "trees", "trees-fast": "trees", "weeds-nir": "weeds", "weeds-rgb": "weeds"}


def tile_loop(name: str, path: str) -> float:
    import onnxruntime

    start, model = time.perf_counter(), catalog.load(name)
    session, tile = onnxruntime.InferenceSession(model.graph), model.card.tile
    with rasterio.open(path) as mosaic:
        grid = Grid.of(mosaic)
        span = round(tile * grid.working(*model.card.resolution_cm).pixel_cm / grid.pixel_cm)
        step, bands = round(span * 0.85), np.resize(mosaic.indexes, len(model.card.channels)).tolist()
        for top in range(0, mosaic.height - span + step, step):
            for left in range(0, mosaic.width - span + step, step):
                window, shape = Window(left, top, span, span), (len(bands), tile, tile)
                pixels = mosaic.read(bands, window=window, out_shape=shape, resampling=Resampling.bilinear)
                session.run(None, {session.get_inputs()[0].name: pixels[None] / np.float32(255)})[0].argmax(1)
    return time.perf_counter() - start


def interfaces(model: str, path: str, folder: str) -> Iterator[tuple[str, list[str]]]:
    job = JOBS[model]
    yield "command line", [sys.executable, "-m", "agriseg", job, path, "--model", model, "-o", f"{folder}/a.gpkg"]
    call = f"import sys, agriseg; agriseg.map_{job}(*sys.argv[1:], model={model!r})"
    yield "Python", [sys.executable, "-c", call, path, f"{folder}/b.gpkg"]
    if shutil.which("qgis_process"):
        yield (
            "QGIS",
            [
                "qgis_process",
                "run",
                f"agriseg:map{job}",
                "--",
                f"INPUT={path}",
                f"MODEL={model}",
                f"OUTPUT={folder}/c.gpkg",
            ],
        )


def measured(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak memory of the largest process in GB."""
    start = time.perf_counter()
    _, status, usage = os.wait4(
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid, 0
    )
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def main(model: str, paths: list[str]) -> None:
    # First, because a child's peak memory starts from its parent's, which the loop raises.
    with TemporaryDirectory() as folder:
        runs = {
            path: [(name, *measured(command)) for name, command in interfaces(model, path, f"{folder}/{number}")]
            for number, path in enumerate(paths)
        }
    for path, results in runs.items():
        loop = tile_loop(model, path)
        print(f"{path}: tile loop {loop:.1f} s")
        for name, seconds, memory in results:
            print(f"  {name}: {seconds / loop:.2f} of the loop ({seconds:.1f} s), {memory:.2f} GB")


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
