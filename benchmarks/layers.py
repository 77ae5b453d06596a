"""Time the jobs that take polygon layers, on generated orchards and weed maps of two sizes.

    python benchmarks/layers.py [TREES]

The larger size is TREES trees (100,000 by default) and five times as many weed patches; the smaller is a tenth.
Each figure is also given as a multiple of the smaller size's in the same run; 10 is in proportion.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import shapely
from rasterio.transform import from_origin
from timing import interfaces, measured

from agriseg.core.io.vector.layer import make_layer
from agriseg.core.io.vector.writer import write_layer

CRS, CORNER = "EPSG:32632", np.array([500_000, 4_500_000])


def write_inputs(folder: Path, count: int) -> None:
    rng, side = np.random.default_rng(count), round(count**0.5 * 1.03)
    places = np.indices((side, side)).reshape(2, -1).T * (4.0, 5.0) + rng.normal(0, 0.15, (side**2, 2)) + CORNER
    radii = rng.uniform(1.2, 1.8, len(places))
    for name, shift in (("earlier", 0), ("later", 1.3)):
        kept = rng.permutation(len(places))[:count]
        crowns = shapely.buffer(shapely.points(places[kept] + shift), radii[kept], quad_segs=16)
        write_layer(folder / f"{name}.gpkg", make_layer(crowns, crs=CRS))
    size, place = (side * 16, side * 20), from_origin(CORNER[0], CORNER[1] + side * 5, 0.25, 0.25)
    with rasterio.open(folder / "mosaic.tif", "w", "GTiff", *size, 2, CRS, place, "uint8", tiled=True) as mosaic:
        mosaic.descriptions = "red", "nir"
        mosaic.write(rng.integers(1, 250, (2, *size[::-1]), np.uint8))

    # Weeds come in nests: 1.25 to the square metre overall, on about a third of the field.
    width = 2 * count**0.5
    nests = rng.uniform(0, width, (count // 50, 2)).repeat(250, 0)
    spots = np.unique(((nests + rng.normal(0, 1.5, nests.shape)) * 20).round(), axis=0) / 20 + CORNER
    write_layer(
        folder / "weeds.gpkg", make_layer(shapely.buffer(shapely.points(spots), 0.024, quad_segs=4), crs=CRS)
    )
    write_layer(folder / "field.gpkg", make_layer(np.array([shapely.box(*CORNER, *CORNER + width)]), crs=CRS))


def main(count: int) -> None:
    smaller: dict[tuple[str, str], float] = {}
    for size in (count // 10, count):
        with TemporaryDirectory() as name:
            write_inputs(folder := Path(name), size)
            trees, weeds, field = (folder / f"{layer}.gpkg" for layer in ("earlier", "weeds", "field"))
            runs = {
                "measure": {"input": trees, "mosaic": folder / "mosaic.tif"},
                "rows": {"input": trees},
                "compare": {"input": trees, "later": folder / "later.gpkg"},
                "summarize": {"input": trees},
                "cover": {"input": weeds, "field": field},
                "spray": {"input": weeds, "field": field, "rate": 200},
            }
            for job, values in runs.items():
                for way, command in interfaces(job, values, folder / f"{job}.gpkg"):
                    seconds, memory = measured(command)
                    growth = seconds / smaller.setdefault((job, way), seconds)
                    print(
                        f"{size} trees, {job}, {way}: {seconds:.1f} s (x {growth:.1f}), {memory:.2f} GB",
                        flush=True,
                    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
