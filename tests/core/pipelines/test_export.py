import json

import numpy as np
import onnx
import onnxruntime
import pytest
import rasterio

from agriseg import map_trees
from agriseg.core.io.raster.calibration import calibrate_on_soil
from agriseg.core.io.raster.radiometry import typical_level
from agriseg.core.models import catalog
from agriseg.core.models.runtimes import runtime
from agriseg.core.pipelines import export, segment
from agriseg.jobs import ExportJob, SegmentJob
from agriseg.training.synthetic.field import BANDS, generate_field
from agriseg.training.synthetic.mosaics import write_field, write_orchard
from agriseg.training.synthetic.orchard import generate_orchard
from agriseg.training.synthetic.paint import blur


@pytest.mark.parametrize("name", catalog.BUNDLED)
def test_an_export_meets_the_contract_of_deepness(name, tmp_path):
    model = catalog.load(name)
    card = model.card
    path = export.run(ExportJob(name, tmp_path / "plain")).output
    file = onnx.load(path)
    assert file.ir_version <= 9 and [(opset.domain, opset.version) for opset in file.opset_import] == [("", 18)]
    assert not [tensor for tensor in file.graph.initializer if tensor.data_type == onnx.TensorProto.INT8]
    metadata = {entry.key: json.loads(entry.value) for entry in file.metadata_props}
    assert metadata["model_type"] == "Segmentor" and metadata["tile_size"] == metadata["tiles_size"] == card.tile
    assert metadata["class_names"] == {str(number): text for number, text in enumerate(card.classes)}
    assert card.resolution_cm[0] <= metadata["resolution"] <= card.resolution_cm[1]
    assert metadata["exported_from"]["training_data"][0]["terms"]

    image = (
        generate_orchard(2_000_000, card.tile).image
        if "trees" in name
        else generate_field(2_000_000, card.tile).image * 200
    )
    bands = {band: np.float32(image[..., BANDS.index(band)].round()) for band in metadata["bands"]}
    raw = np.stack(list(bands.values()))[None]
    session = onnxruntime.InferenceSession(path)
    (port,) = session.get_inputs()
    assert (port.shape, port.type) == (list(raw.shape), "tensor(float)")
    (found,) = session.run(None, {port.name: raw / 255})
    gain = card.brightness / typical_level(raw)
    if card.calibrated:
        bands, gain = calibrate_on_soil([raw.reshape(len(bands), -1)], list(bands)).apply(bands), 1
    inputs = card.make_input(bands, np.ones(raw.shape[2:], bool), gain)
    own = runtime.start(model, "cpu", 1)(inputs[None])[:, : len(card.classes)]
    assert found.shape == own.shape and found.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert (found.argmax(axis=1) == own.argmax(axis=1)).mean() > 0.99
    assert np.isfinite(session.run(None, {port.name: raw * 0})[0]).all()


@pytest.mark.parametrize("name", ["weeds-nir", "weeds-rgb"])
def test_an_export_finds_no_plants_on_bare_soil(name, tmp_path):
    card = catalog.read_card(name)
    rng = np.random.default_rng(0)
    shape = len(card.bands), card.tile, card.tile
    tones = np.stack([blur(rng.normal(0, 0.12, shape[1:]), sigma=2) for _ in card.bands])
    soil = 0.4 * np.exp(blur(rng.normal(0, 0.5, shape[1:]), sigma=1) + tones)
    session = onnxruntime.InferenceSession(export.run(ExportJob(name, tmp_path / "plain")).output)
    (found,) = session.run(None, {"image": np.float32(soil[None])})
    assert (found.argmax(axis=1) > 0).mean() < 0.001


def test_exports_map_as_their_models_do(tmp_path):
    write_orchard(tmp_path / "orchard.tif")
    plain = export.run(ExportJob("trees-fast", tmp_path / "trees.onnx")).output
    areas = [
        map_trees(tmp_path / "orchard.tif", tmp_path / f"{number}", model=model, resolution=10).area_m2
        for number, model in enumerate(("trees-fast", plain))
    ]
    assert areas[0] == pytest.approx(areas[1], rel=0.02)

    write_field(tmp_path / "field.tif")
    plain = export.run(ExportJob("weeds-nir", tmp_path / "weeds.onnx")).output
    found = []
    for model in ("weeds-nir", plain):
        job = SegmentJob(tmp_path / "field.tif", tmp_path / "classes.tif", True, model=model, resolution=0.7)
        with rasterio.open(segment.run(job).output) as classes:
            found.append(classes.read(1))
    assert (found[0] == found[1]).mean() > 0.99
