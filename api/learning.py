"""Calls that make, check and hand on models."""

from collections.abc import Sequence

from ..core.pipelines.result import Result
from ..jobs import AssessJob, ExportJob, TrainJob
from ..options import File
from .call import Layer, Progress, Rasters, call


def train(
    mosaic: Rasters,
    output: File,
    *,
    labels: Layer,
    area: Layer | None = None,
    base: File | None = None,
    minutes: float = TrainJob.minutes,
    architecture: str = TrainJob.architecture,
    class_field: str | None = None,
    class_names: str | None = None,
    class_weights: str | None = None,
    channels: str | None = None,
    tile: int | None = None,
    batch: int = TrainJob.batch,
    steps: int | None = None,
    seed: int = TrainJob.seed,
    from_scratch: bool = False,
    bands: str | Sequence[str] | None = None,
    sensor: str = TrainJob.sensor,
    crs: str | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    resolution: float | None = None,
    device: str = TrainJob.device,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Train a model on `labels`, or fine-tune `base`. For a folder of labelled pictures, `mosaic` is `()`.

    The options are those of `agriseg train`. The totals are `score`, `base_score`, `miou`, `f1` and `steps`.
    Bad input raises `InputError`.
    """
    return call(TrainJob, locals())


def assess(
    result: Layer,
    output: File | None = None,
    *,
    labels: Layer,
    area: Layer | None = None,
    mosaic: File | None = None,
    probabilities: File | None = None,
    only: str | None = None,
    class_field: str | None = None,
    class_names: str | None = None,
    errors: File | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Measure how well the map `result` agrees with `labels`. `output` is an optional report.

    The options are those of `agriseg assess`. The totals are `f1`, `precision`, `recall`, `count_error`,
    `area_bias`, `crop_f1`, `weed_f1`, `weed_sprayed`, `saving`, `label_saving`, `miou`, `mpa`, `accuracy`,
    `auc` and `conf_auc`. Bad input raises `InputError`.
    """
    return call(AssessJob, locals())


def export(
    model: File,
    output: File,
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Save `model` as plain float32 ONNX, for Deepness and other tools.

    The options are those of `agriseg export`. Bad input raises `InputError`.
    """
    return call(ExportJob, locals())
