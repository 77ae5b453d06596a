import pytest
import rasterio

from agriseg import segment
from agriseg.core.io import legend


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        ([0, 1.0, 255], legend.TREES),
        ([0, 2], legend.WEEDS),
        ([3], ("background", "1", "2", "3")),
        (["Weeds ", "CROP", "ground"], legend.WEEDS),
        (["pear", "Fig"], ("background", "fig", "pear")),
        ([None], legend.TREES),
    ],
)
def test_a_legend_is_guessed_from_the_labels(values, classes):
    assert legend.guess_class_names({legend.normalize_name(value) for value in values}) == classes


def test_a_class_raster_carries_its_legend_and_colours(raster, discs, toy_model, tmp_path):
    classes = ("soil", "weed", "stone")
    model = toy_model(("red",), classes, [[0], [1], [2]])
    with rasterio.open(segment(raster(discs((64, 64), [])), tmp_path / "c.tif", model=model).output) as file:
        assert legend.unpack_tags(file.tags()) == legend.unpack_tags(legend.pack_tags(classes)) == classes
        assert {number: file.colormap(1)[number][:3] for number in range(3)} == legend.make_palette(classes)
