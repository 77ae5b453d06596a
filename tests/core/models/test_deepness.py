"""Other people's models, in each shape that Deepness runs."""

import json

import numpy as np
import onnx
import pytest
import rasterio
import torch

from agriseg import InputError
from agriseg.core.pipelines import segment
from agriseg.jobs import SegmentJob

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def margin(x):
    """Above zero on the green discs of the test picture, if it is fed as value / 255."""
    return (x[:, 1:2] - 125 / 255) * 100


OUTPUTS = {
    "one map": lambda x: margin(x).sigmoid()[:, 0],
    "one channel": lambda x: margin(x).sigmoid(),
    "one logit": margin,
    "probabilities": lambda x: torch.cat([-margin(x), margin(x)], 1).softmax(1),
    "logits": lambda x: torch.cat([-margin(x), margin(x)], 1),
    "several": lambda x: (margin(x).sigmoid(), -x),
    "centre": lambda x: margin(x).sigmoid()[..., 13:-13, 13:-13],
}


@pytest.fixture
def foreign(tmp_path):
    """Writes a function as a model with Deepness metadata. The input's axes in `free` take any size."""

    def write(forward, shape=(1, 3, 96, 96), free=None, **metadata):
        class Wrapper(torch.nn.Module):
            def forward(self, x):
                return forward(x)

        network = Wrapper()
        path = tmp_path / "foreign.onnx"
        axes = {"x": {0: "batch"} | dict.fromkeys(free, "side")} if free else None
        torch.onnx.export(network, (torch.zeros(shape),), path, input_names=["x"], dynamic_axes=axes, dynamo=False)
        model = onnx.load(path)
        onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
        onnx.save(model, path)
        return path

    return write


@pytest.fixture
def picture(discs):
    return discs((150, 230), [(30, 40, 20), (150, 90, 45), (225, 145, 15)])


def on_discs(picture):
    return picture[1] == 140


def run_segment(mosaic, model, **options):
    """The class raster, the names of its classes, and its pixel size in metres."""
    done = segment.run(SegmentJob(mosaic, mosaic.with_name("classes.tif"), True, model=model, **options))
    with rasterio.open(done.output) as found:
        return found.read(1), found.tags()["CLASSES"], found.res[0]


@pytest.mark.parametrize("kind", OUTPUTS)
def test_every_kind_of_output(foreign, raster, picture, kind):
    model = foreign(OUTPUTS[kind], model_type="Segmentor", class_names={0: "ground", 1: "tree"}, resolution=10)
    found, names, _ = run_segment(raster(picture), model)
    assert np.array_equal(found, on_discs(picture)) and names.endswith(",tree")


@pytest.mark.parametrize(
    "options",
    [{"shape": (1, 3, 101, 101)}, {"free": (2, 3), "tiles_size": 64}, {"free": (2, 3)}, {"shape": (4, 3, 64, 64)}],
)
def test_odd_and_free_sizes_with_no_metadata(foreign, raster, picture, options):
    found, _, _ = run_segment(raster(picture, cm=3), foreign(OUTPUTS["logits"], **options))
    assert np.array_equal(found, on_discs(picture))


def test_standardization_threshold_and_resolution(foreign, raster, picture):
    metadata = {"standardization_mean": [0, 110 / 255, 0], "standardization_std": [1, 100 / 255, 1]}
    for threshold, share in ((0.25, on_discs(picture).mean()), (0.35, 0)):
        model = foreign(lambda x: x[:, 1].clamp(0, 1), seg_thresh=threshold, resolution=20, **metadata)
        found, _, pixel = run_segment(raster(picture), model)
        assert pixel == pytest.approx(0.2) and found.mean() == pytest.approx(share, abs=0.01)


def test_colours_go_by_role_and_other_bands_by_file_order(foreign, raster, picture):
    shuffled = raster(picture[[1, 2, 0]], names=("green", "blue", "red"))
    assert np.array_equal(run_segment(shuffled, foreign(OUTPUTS["logits"]))[0], on_discs(picture))
    two_bands = foreign(OUTPUTS["logits"], (1, 2, 64, 64))
    assert np.array_equal(run_segment(raster(picture), two_bands, bands="red,nir,-")[0], on_discs(picture))
    with pytest.raises(InputError, match="takes 2 bands"):
        run_segment(raster(picture), two_bands)


@pytest.mark.parametrize(
    ("forward", "metadata", "cause"),
    [
        (margin, {"model_type": "Detector"}, "Detector"),
        (lambda x: x.mean((2, 3)), {}, "not a map"),
        (margin, {"resolution": "fine"}, "Cannot use"),
        (margin, {"class_names": 3}, "malformed"),
        (margin, {"standardization_std": [0, 0, 0]}, "standardization"),
    ],
)
def test_unusable_models_get_a_message(foreign, raster, picture, forward, metadata, cause):
    with pytest.raises(InputError, match=cause):
        run_segment(raster(picture), foreign(forward, **metadata))
