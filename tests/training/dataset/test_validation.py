"""Validation must see a network as mapping does, or it would choose the wrong weights."""

from dataclasses import dataclass

import numpy as np
import pytest
import rasterio
import shapely
import torch

from agriseg import segment
from agriseg.core.io.raster.mosaic import Mosaic
from agriseg.core.io.vector.area import Area
from agriseg.core.models import catalog
from agriseg.core.models.card import CORE
from agriseg.core.polygonize.class_raster import ClassRaster
from agriseg.core.trees.crowns import CrownFinder
from agriseg.core.trees.measures import Imagery
from agriseg.training.dataset import prediction
from agriseg.training.dataset.patch import Patch
from agriseg.training.dataset.validation import find_crowns, trace_crowns
from agriseg.training.evaluation.matching import match_by_overlap
from agriseg.training.evaluation.metrics import TreeCounts

WEIGHTS = [[0, 0, 0], [-5, 4, 0]]
CONTEXT = 8.0  # So that each tile gives a pixel another score, and the tiles' places and weights show.


class ToyNetwork(torch.nn.Module):
    """The network of the fixture `toy_model`."""

    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.tensor(WEIGHTS, dtype=torch.float32)[..., None, None])

    def forward(self, tile):
        local = torch.nn.functional.conv2d(tile, self.weights)
        return local + CONTEXT * local.mean(dim=(2, 3), keepdim=True)


@dataclass(frozen=True, kw_only=True)
class CoresInMemory(ClassRaster):
    """Canopy is wherever the core is above 0."""

    core: np.ndarray

    def read(self, window):
        around = self.grid.window.grow(1)
        core = np.pad(np.uint8(self.core * 255), 1)[window.slices_in(around)]
        return np.uint8(core > 0), np.ones(window.shape, bool), {CORE: core}


def make_patch(image):
    """All of it is labelled, and its pixels are 10 cm."""
    shape = image.shape[:2]
    return Patch(0, (0, 0), 0.01, image, np.ones(shape, bool), np.zeros(shape, np.uint8), np.ones(shape))


def test_tiles_are_blended_as_in_mapping(grove, toy_model, tmp_path, monkeypatch):
    monkeypatch.setattr(prediction, "mixed_precision", lambda _: torch.autocast("cpu", enabled=False))
    model = toy_model(("red", "green", "blue"), ("background", "canopy"), WEIGHTS, context=CONTEXT)
    segment(grove[0], tmp_path / "classes.tif", model=model, probabilities=tmp_path / "percent.tif")
    with rasterio.open(tmp_path / "percent.tif") as file:
        mapped_percent = file.read(2)

    card = catalog.load(model).card
    mosaic = Mosaic.open([str(grove[0])])
    with rasterio.open(grove[0]) as file:
        image = np.dstack(file.read()) * card.choose_gain(mosaic.measure_level(mosaic.grid), "uint8")
    canopy = prediction.predict_patch(ToyNetwork(), card, make_patch(image))[1]
    assert np.ptp(mapped_percent) > 20
    assert np.abs(100 * canopy - mapped_percent).max() < 2


def test_crowns_are_split_and_dropped_as_in_mapping(grove):
    touching = [(60, 60, 25, 1), (104, 60, 25, 1), (80, 100, 22, 1)]
    alone, faint, tiny = (220, 80, 20, 1), (220, 220, 20, 0.2), (60, 250, 3, 1)
    rows, columns = np.indices((320, 320))
    core = np.zeros((320, 320))
    for x, y, radius, peak in [*touching, alone, faint, tiny]:
        core = np.maximum(core, peak * (1 - np.hypot(columns - x, rows - y) / radius))

    grid = Mosaic.open([str(grove[0])]).grid
    batches = CrownFinder(CoresInMemory("", grid, core=core), Imagery(grid)).find_all(Area(), 0.5)
    mapped = np.concatenate([batch.geometry.to_numpy() for batch in batches])
    validated = trace_crowns(find_crowns(np.uint8(core * 255) > 0, core), make_patch(core), 0.5)

    matches = match_by_overlap(validated, mapped)
    assert matches.counts == TreeCounts(matched=4, mapped=4, labelled=4)
    assert shapely.area(matches.true_positives) == pytest.approx(shapely.area(matches.found), rel=0.02)
