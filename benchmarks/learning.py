"""Time segment, vectorize, assess, export and one step of train, as shares of mapping in the same run.

    python benchmarks/learning.py {trees,weeds} MODEL MOSAIC...

The map serves as its own labels.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import interfaces, measured


def main(job: str, model: str, *mosaics: str) -> None:
    for mosaic in mosaics:
        with TemporaryDirectory() as name:
            folder = Path(name)
            values = {"input": mosaic, "model": model, "classes": folder / "classes.tif"}
            mapping, _ = measured(next(interfaces(job, values, folder / "map.gpkg"))[1])
            labels = folder / ("map-0.gpkg" if job == "trees" else "classes.tif")
            runs: dict[str, dict[str, object]] = {
                "segment.tif": {"input": mosaic, "model": model},
                "vectorize.gpkg": {"input": folder / "classes.tif"},
                "assess.html": {"input": labels, "labels": labels},
                "export.onnx": {"input": model},
                "train.onnx": {"input": mosaic, "labels": labels, "base": model, "steps": 1},
            }
            print(f"{mosaic}: mapping {mapping:.1f} s")
            for file, values in runs.items():
                ways = interfaces(Path(file).stem, values, folder / file)
                shares = (f"{way} {measured(command)[0] / mapping:.2f}" for way, command in ways)
                print(f"  {Path(file).stem}: {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
