"""Time assess, export and one step of train, as shares of the time to map the mosaic in the same run.

    python benchmarks/learning.py {trees,weeds} MODEL MOSAIC...

The map serves as its own labels. QGIS is timed if `qgis_process` is on the PATH with the plugin enabled.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory


def seconds(*command: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def from_shell(job: str, source: str, **options: str) -> float:
    flags = (f"--{name}={value}" for name, value in options.items())
    return seconds(sys.executable, "-m", "agriseg", job, source, "--overwrite", *flags)


def from_qgis(job: str, source: str, **options: str) -> float:
    values = (f"{name.upper()}={value}" for name, value in options.items())
    return seconds("qgis_process", "run", f"agriseg:{job}", "--", f"INPUT={source}", *values)


def main(job: str, model: str, *mosaics: str) -> None:
    for mosaic in mosaics:
        with TemporaryDirectory() as folder:
            layer, classes, report, onnx = (
                str(Path(folder, name)) for name in ("a.gpkg", "a.tif", "a.html", "a.onnx")
            )
            mapping = from_shell(job, mosaic, output=layer, classes=classes, model=model)
            labels = layer if job == "trees" else classes
            runs = {
                "assess": (labels, {"labels": labels, "output": report}),
                "export": (model, {"output": onnx}),
                "train": (mosaic, {"labels": labels, "base": model, "steps": "1", "output": onnx}),
            }
            print(f"{mosaic}: mapping {mapping:.1f} s")
            for name, (source, options) in runs.items():
                ways = (from_shell, from_qgis) if shutil.which("qgis_process") else (from_shell,)
                shares = (f"{way.__name__} {way(name, source, **options) / mapping:.2f}" for way in ways)
                print(f"  {name}: {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
