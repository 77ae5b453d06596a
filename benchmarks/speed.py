"""Time mapping through each interface, as a share of a plain tile loop's time in the same run.

    python benchmarks/speed.py MODEL MOSAIC... [--bands ROLES] [--avx2] [--command-only]

The loop is the method of other plugins: it reads every tile of the extent with 15 % overlap and runs the exported
float32 model in ONNX Runtime. It neither stitches nor makes polygons, and is not charged for starting Python.
"""

import argparse
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.windows import Window
from timing import interfaces, measured

from agriseg.core.io.raster.grid import Grid
from agriseg.core.models import catalog
from agriseg.core.models.export import export_model


def tile_loop(name: str, path: str) -> float:
    import onnxruntime

    model = catalog.load(name)
    graph, tile, start = export_model(model).SerializeToString(), model.card.tile, time.perf_counter()
    session = onnxruntime.InferenceSession(graph)
    with rasterio.open(path) as mosaic:
        grid = Grid.from_dataset(mosaic)
        span = round(tile * grid.fit_resolution(*model.card.resolution_cm).pixel_cm / grid.pixel_cm)
        step, bands = round(span * 0.85), mosaic.indexes[: len(model.card.bands)]
        for top in range(0, mosaic.height - span + step, step):
            for left in range(0, mosaic.width - span + step, step):
                window = Window(min(left, mosaic.width - span), min(top, mosaic.height - span), span, span)
                shape = len(bands), tile, tile
                pixels = mosaic.read(bands, window=window, out_shape=shape, resampling=Resampling.bilinear)
                session.run(None, {"image": pixels[None] / np.float32(255)})[0].argmax(1)
    return time.perf_counter() - start


def main(given: argparse.Namespace) -> None:
    job = given.model.partition("-")[0]
    for path in given.mosaics:
        loop = tile_loop(given.model, path)
        print(f"{given.model} on {path}: tile loop {loop:.1f} s")
        values = {"input": path, "model": given.model} | ({"bands": given.bands} if given.bands else {})
        with TemporaryDirectory() as folder:
            runs = list(islice(interfaces(job, values, Path(folder, "a.gpkg")), 1 if given.command_only else None))
            if given.avx2:
                _, command = next(interfaces(job, values, Path(folder, "b.gpkg")))
                runs.append(("command, held to AVX2", ["env", "ONEDNN_MAX_CPU_ISA=AVX2", *command]))
            for name, command in runs:
                seconds, memory = measured(command)
                print(f"  {name}: {seconds / loop:.2f} of the loop ({seconds:.1f} s), {memory:.2f} GB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=catalog.BUNDLED)
    parser.add_argument("mosaics", nargs="+")
    parser.add_argument("--bands")
    parser.add_argument("--avx2", action="store_true", help="also with OpenVINO, but not the loop, held to AVX2")
    parser.add_argument("--command-only", action="store_true")
    main(parser.parse_args())
