"""The trees job: a mosaic in, one measured polygon for each tree out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..jobs import TreesJob
from ..options import File
from .blocks import WORKERS, Progress, Window, bounded_cache, share
from .model import catalog, runtime
from .model.channels import INDICES, index
from .mosaic.grid import Grid
from .mosaic.heights import Heights
from .mosaic.reader import Mosaic
from .objects.classes import ClassRaster
from .objects.crowns import CONTEXT_M, Layers, crowns
from .orchard.relief import with_heights
from .orchard.scale import fitted
from .outputs.layers import write_layer
from .outputs.staging import staged
from .prediction.plan import Plan
from .prediction.predict import predict
from .prediction.save import CONFIDENCE, save
from .result import Result


def map_trees(
    mosaic: File | Sequence[File], output: File, *, progress: Progress | None = None, **options: Any
) -> Result:
    """Write one polygon for each tree in `mosaic` to `output`, and return the totals.

    `options` are those of `agriseg trees`, with underscores. `progress` is called with the share
    that is done, and may raise to cancel. Bad input raises `InputError`.
    """
    return run(TreesJob(mosaic, output, **options), progress)


def run(job: TreesJob, progress: Progress | None = None) -> Result:
    with bounded_cache(), staged(job) as staging:
        mosaic = Mosaic.open(job)
        model = catalog.load(job.model or "trees", mosaic.bands)
        canopy = catalog.class_number(model.card, "canopy")
        plan = Plan.of(job, mosaic, model.card)
        heights, network = Heights.open(job, plan.grid), runtime.start(model, job.device, WORKERS)
        plan = plan.on(plan.grid if job.resolution else fitted(plan, network), CONTEXT_M)
        grid = plan.grid.cropped(plan.window)

        blocks = predict(plan, network, share(progress, 0, 0.75))
        blocks = with_heights(blocks, plan, heights, canopy) if heights else blocks
        mapped = save(plan, blocks, staging.paths.get("classes"), scratch=staging.scratch)
        raster = ClassRaster(str(staging.scratch), grid, (canopy,), (CONFIDENCE, *model.card.extras))
        area, layers = plan.area.relative(plan.window), _layers(mosaic, heights, grid)
        found = crowns(raster, area, job.min_area, share(progress, 0.75, 1), layers, job.spacing)
        return Result(staging.finals, mapped, *write_layer(staging.paths["output"], grid, "tree_id", found))


def _layers(mosaic: Mosaic, heights: Heights | None, grid: Grid) -> Layers:
    """The indices and heights that the input allows."""
    indices = [name for name, bands in INDICES.items() if {*bands} <= {*mosaic.bands}]
    spectral = mosaic.only([band for name in indices for band in INDICES[name]])

    def read(window: Window) -> dict[str, np.ndarray]:
        layers: dict[str, np.ndarray] = {}
        if indices:
            bands, valid = spectral.read(grid, window)
            for name in indices:
                layers |= {name: index(name, bands) * valid, f"{name} known": valid}
        if heights:
            height, known = heights.read(grid, window)
            layers |= {"height": height, "depth": height, "depth known": known}
        return layers

    return read
