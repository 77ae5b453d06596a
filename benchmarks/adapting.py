"""How many errors does fine-tuning remove, on the rest of the mosaic?

    python benchmarks/adapting.py LABELS... [--minutes 3 | --steps N]

LABELS are NAME.crowns.gpkg, NAME.boxes.gpkg or NAME.labels.tif, beside NAME.tif. The labels of one square
stand in for a user's corrections: 30 trees around the middle one, or 9 m² with much crop and weed.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import numpy as np
import rasterio
import shapely
from scipy import ndimage

import agriseg
from agriseg.core.io import legend

TREE_COUNT = 30
WEED_SIDE_M = 3
WEED_STRIDE = 8  # The square of weeds is looked for in a sample of the pixels, this far apart.
GAP = 0.1  # Between the square and the area that is scored, as a share of the square's side.


def find_tree_square(labels: Path) -> shapely.Polygon:
    centres = shapely.get_coordinates(geopandas.read_file(labels).centroid)
    middle = np.median(centres, axis=0)
    half_sides = np.abs(centres - middle).max(axis=1)  # Of the square that just reaches each tree.
    return shapely.Point(middle).buffer(np.sort(half_sides)[TREE_COUNT], cap_style="square")


def find_weed_square(labels: Path) -> shapely.Polygon:
    """The square in which the rarer of crop and weed covers most."""
    with rasterio.open(labels) as file:
        classes = file.read(1)[::WEED_STRIDE, ::WEED_STRIDE]
        side = round(WEED_SIDE_M / file.res[0] / WEED_STRIDE)
        masks = [classes == legend.WEEDS.index(name) for name in (legend.CROP, legend.WEED)]
        rarer_cover = np.minimum(*(ndimage.uniform_filter(mask.astype(np.float32), side) for mask in masks))
        row, column = np.unravel_index(rarer_cover.argmax(), rarer_cover.shape)
        middle = file.xy(row * WEED_STRIDE, column * WEED_STRIDE)
    return shapely.Point(middle).buffer(WEED_SIDE_M / 2, cap_style="square")


def score_model(model: str | Path, mosaic: Path, labels: Path, area: Path, work: Path) -> Mapping[str, float]:
    """Trees are scored as polygons, and weeds as a class raster."""
    if labels.suffix == ".gpkg":
        result = agriseg.map_trees(mosaic, work / "map.gpkg", model=model, overwrite=True).output
    else:
        result = work / "map.tif"
        agriseg.map_weeds(mosaic, work / "map.gpkg", classes=result, model=model, overwrite=True)
    return agriseg.assess(result, labels=labels, area=area).totals


def describe_gain(name: str, before: float, after: float) -> str:
    errors_gone = (after - before) / max(1 - before, 1e-9)
    return f"{name} {before:.3f} to {after:.3f} ({errors_gone:+.0%} of errors gone)"


def measure(labels: Path, work: Path, minutes: float, steps: int | None) -> str:
    name = labels.name.split(".")[0]
    mosaic = labels.with_name(f"{name}.tif")
    area_file = labels.with_name(f"{name}.area.gpkg")
    with rasterio.open(mosaic) as file:
        crs = file.crs
        has_nir = "nir" in str(file.descriptions).lower()
        labelled = geopandas.read_file(area_file).union_all() if area_file.exists() else shapely.box(*file.bounds)
    if labels.suffix == ".gpkg":
        square = find_tree_square(labels)
        base = "trees"
    else:
        square = find_weed_square(labels)
        base = "weeds-nir" if has_nir else "weeds-rgb"

    side = square.area**0.5
    training_area, test_area = work / "training.gpkg", work / "test.gpkg"
    geopandas.GeoSeries([square & labelled], crs=crs).to_file(training_area)
    geopandas.GeoSeries([labelled - square.buffer(GAP * side)], crs=crs).to_file(test_area)

    tuned = agriseg.train(
        mosaic, work / "tuned.onnx", labels=labels, area=training_area, base=base, minutes=minutes, steps=steps
    )
    before = score_model(base, mosaic, labels, test_area, work)
    after = score_model(tuned.output, mosaic, labels, test_area, work)
    gains = [describe_gain(score, before[score], after[score]) for score in ("f1", "miou") if score in before]
    return f"{name}, {side:.0f} m square, {tuned.steps} steps: {'; '.join(gains)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path, nargs="+")
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--steps", type=int)
    arguments = parser.parse_args()
    for labels in arguments.labels:
        with TemporaryDirectory() as work:
            print(measure(labels, Path(work), arguments.minutes, arguments.steps), flush=True)


if __name__ == "__main__":
    main()
