import os
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
from hypothesis import HealthCheck, Phase, settings
from onnx import TensorProto, helper, numpy_helper, save_model
from rasterio.transform import from_origin

from agriseg.core.models.card import Card
from agriseg.core.models.file import CARD_KEY

# Examples are made from seeds, so shrinking them would take minutes and show nothing.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")


@pytest.fixture
def data():
    if "AGRISEG_DATA" not in os.environ:
        pytest.skip("AGRISEG_DATA does not name the folder of real imagery")
    return Path(os.environ["AGRISEG_DATA"])


@pytest.fixture
def raster(tmp_path):
    """Writes a GeoTIFF: by default in UTM, with 10 cm pixels, and its corner at (500000, 4500000)."""

    def write(values, name="mosaic.tif", names=None, cm=10, **profile):
        values = values[None] if values.ndim == 2 else values
        corner = from_origin(500_000, 4_500_000, cm / 100, cm / 100)
        profile = {"crs": "EPSG:32632", "transform": corner, "dtype": values.dtype, **profile}
        count, height, width = values.shape
        with rasterio.open(tmp_path / name, "w", "GTiff", width, height, count, **profile) as out:
            out.write(values)
            if names:
                out.descriptions = names
        return tmp_path / name

    return write


@pytest.fixture
def layer(tmp_path):
    def write(shapes, name="area.gpkg", crs="EPSG:32632", to=None, **fields):
        frame = geopandas.GeoDataFrame(geometry=shapes, crs=crs).assign(**fields)
        frame.to_crs(to or crs).to_file(tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def discs():
    """Green discs on brown soil, as RGB bytes. Each disc is (column, row, radius)."""

    def draw(shape, circles):
        rows, columns = np.indices(shape) + 0.5
        canopy = np.zeros(shape, bool)
        for x, y, radius in circles:
            canopy |= np.hypot(columns - x, rows - y) < radius
        return np.where(canopy, np.uint8([[[60]], [[140]], [[50]]]), np.uint8([[[150]], [[110]], [[90]]]))

    return draw


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    """Writes a model with obvious answers: a softmax over weighted channels.

    `context` adds that much of the tile's mean, as global pooling does in a real network.
    """

    def write(channels, classes, weights, bias=None, context=0.0):
        card = Card("toy", "A toy.", "toy", channels, classes, (10, 10), tile=64, overlap=16)
        tensors = {
            "weights": np.float32(weights)[..., None, None],
            "bias": np.float32(bias or [0] * len(classes)),
            "context": np.float32(context),
        }
        nodes = [
            helper.make_node("Conv", ["tile", "weights", "bias"], ["local"]),
            helper.make_node("GlobalAveragePool", ["local"], ["mean"]),
            helper.make_node("Mul", ["mean", "context"], ["global"]),
            helper.make_node("Add", ["local", "global"], ["logits"]),
            helper.make_node("Softmax", ["logits"], ["scores"], axis=1),
        ]
        tile, scores = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, len(parts), 64, 64])
            for name, parts in (("tile", channels), ("scores", classes))
        )
        initializers = [numpy_helper.from_array(np.asarray(value), name) for name, value in tensors.items()]
        graph = helper.make_graph(nodes, "toy", [tile], [scores], initializers)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
        helper.set_model_props(model, {CARD_KEY: card.to_json()})
        path = tmp_path_factory.mktemp("model") / "toy.onnx"
        save_model(model, path)
        return path

    return write


@pytest.fixture(scope="session")
def green_model(toy_model):
    """Canopy is where green exceeds red by a fifth, about half-way between the colours of `discs`."""
    return toy_model(("red", "green", "blue"), ("background", "canopy"), [[0, 0, 0], [-25, 21, 0]])


@pytest.fixture(scope="session")
def ndvi_model(toy_model):
    """Soil is below an NDVI of 0.2, crop above 0.6, and weed between."""
    return toy_model(("ndvi",), ("soil", "crop", "weed"), [[-40], [40], [0]], [24, -32, 0])
