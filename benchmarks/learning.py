"""Time segment, vectorize, assess, export and one step of train, as shares of mapping in the same run.

    python benchmarks/learning.py {trees,weeds} MODEL MOSAIC...

The map serves as its own labels.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import interfaces, measured


def time_jobs(mapping_job: str, model: str, mosaic: str, work: Path) -> None:
    classes = work / "classes.tif"
    _, command = next(
        interfaces(mapping_job, {"input": mosaic, "model": model, "classes": classes}, work / "map.gpkg")
    )
    mapping_s, _ = measured(command)
    print(f"{mosaic}: mapping {mapping_s:.1f} s")

    labels = work / "map-0.gpkg" if mapping_job == "trees" else classes  # Each interface numbers its output.
    jobs: list[tuple[str, str, dict[str, object]]] = [
        ("segment", ".tif", {"input": mosaic, "model": model}),
        ("vectorize", ".gpkg", {"input": classes}),
        ("assess", ".html", {"input": labels, "labels": labels}),
        ("export", ".onnx", {"input": model}),
        ("train", ".onnx", {"input": mosaic, "labels": labels, "base": model, "steps": 1}),
    ]
    for job, extension, values in jobs:
        shares = []
        for interface, command in interfaces(job, values, work / f"{job}{extension}"):
            seconds, _ = measured(command)
            shares.append(f"{interface} {seconds / mapping_s:.2f}")
        print(f"  {job}: {', '.join(shares)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=("trees", "weeds"))
    parser.add_argument("model")
    parser.add_argument("mosaics", nargs="+")
    arguments = parser.parse_args()
    for mosaic in arguments.mosaics:
        with TemporaryDirectory() as work:
            time_jobs(arguments.job, arguments.model, mosaic, Path(work))


if __name__ == "__main__":
    main()
