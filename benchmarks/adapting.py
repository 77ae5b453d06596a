"""How many errors does adapting remove, on the rest of the mosaic?

    python benchmarks/adapting.py LABELS... [--minutes 3 | --steps N]

LABELS are NAME.crowns.gpkg, NAME.boxes.gpkg or NAME.labels.tif, beside NAME.tif. The labels of one square
stand in for a user's corrections: 30 trees around the middle one, or 9 m² with much crop and weed.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import numpy as np
import rasterio
import shapely
from scipy import ndimage

from agriseg import map_trees, map_weeds
from agriseg.jobs import AssessJob, TrainJob
from agriseg.training import assess, train

TREES, WEED_SIDE_M, GAP = 30, 3, 0.1


def square(labels: Path) -> shapely.Polygon:
    if labels.suffix == ".gpkg":
        centres = shapely.get_coordinates(geopandas.read_file(labels).centroid)
        distances = np.abs(centres - np.median(centres, 0)).max(1)
        return shapely.Point(np.median(centres, 0)).buffer(np.sort(distances)[TREES], cap_style="square")
    with rasterio.open(labels) as file:
        classes, side = file.read(1)[::8, ::8], WEED_SIDE_M / file.res[0] / 8
        both = np.minimum(
            *(ndimage.uniform_filter((classes == kind).astype("f4"), round(side)) for kind in (1, 2))
        )
        middle = file.xy(*np.multiply(np.unravel_index(both.argmax(), both.shape), 8))
    return shapely.Point(middle).buffer(WEED_SIDE_M / 2, cap_style="square")


def measure(labels: Path, work: Path, minutes: float, steps: int | None) -> str:
    mosaic, whole = (labels.with_name(labels.name.split(".")[0] + end) for end in (".tif", ".area.gpkg"))
    with rasterio.open(mosaic) as file:
        crs, nir = file.crs, "nir" in str(file.descriptions).lower()
        ground = geopandas.read_file(whole).union_all() if whole.exists() else shapely.box(*file.bounds)
    taught, trees = square(labels), labels.suffix == ".gpkg"
    rest = ground - taught.buffer(GAP * taught.area**0.5)
    for name, shape in (("taught", taught & ground), ("rest", rest)):
        geopandas.GeoSeries([shape], crs=crs).to_file(work / f"{name}.gpkg")
    base = "trees" if trees else "weeds-nir" if nir else "weeds-rgb"
    job = TrainJob(
        mosaic, work / "m.onnx", labels=labels, area=work / "taught.gpkg", base=base, minutes=minutes, steps=steps
    )
    trained, scores = train.run(job), []
    for model in (base, trained.output):
        mapping = map_trees if trees else map_weeds
        made = mapping(mosaic, work / "map.gpkg", classes=work / "map.tif", model=model, overwrite=True).outputs
        scores.append(
            assess.run(
                AssessJob(made["output" if trees else "classes"], labels=labels, area=work / "rest.gpkg")
            ).totals
        )
    changes = (
        f"{name} {before:.3f} to {after:.3f} ({(after - before) / max(1 - before, 1e-9):+.0%} of errors gone)"
        for name, before, after in ((n, scores[0][n], scores[1][n]) for n in ("f1", "miou") if n in scores[0])
    )
    return f"{mosaic.stem}, {taught.area**0.5:.0f} m square, {trained.totals['steps']} steps: {'; '.join(changes)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path, nargs="+")
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--steps", type=int)
    given = parser.parse_args()
    for path in given.labels:
        with TemporaryDirectory() as folder:
            print(measure(path, Path(folder), given.minutes, given.steps), flush=True)
