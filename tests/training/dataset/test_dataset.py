"""What training is given, from labels in every form."""

import json

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image, ImageOps

from agriseg import InputError
from agriseg.core.models import catalog
from agriseg.jobs import TrainJob
from agriseg.training.dataset.sampling import TileSampler
from agriseg.training.train import read_dataset


def read(mosaic, labels, base=None, **options):
    job = TrainJob(mosaic, "m.onnx", labels=labels, base=base, **options)
    return read_dataset(job, catalog.load(base).card if base else None)


def is_green(patch):
    return patch.image[..., 1] > patch.image[..., 0]


def green_iou(dataset, number=1):
    """How well a class fits the green pixels."""
    patches = dataset.training + dataset.validation
    in_class = np.concatenate([(patch.classes == number)[patch.labelled] for patch in patches])
    green = np.concatenate([is_green(patch)[patch.labelled] for patch in patches])
    return (in_class & green).sum() / (in_class | green).sum()


@pytest.mark.parametrize("crs", [None, "EPSG:4326"])
@pytest.mark.parametrize("boxes", [False, True])
def test_polygons_and_boxes_are_trees(grove, layer, crs, boxes):
    mosaic, crowns = grove
    dataset = read(mosaic, layer(shapely.envelope(crowns) if boxes else crowns, to=crs))
    assert (dataset.card.classes, dataset.card.extras) == (("background", "canopy"), ("core",))
    assert green_iou(dataset) > 0.97
    assert any(((patch.weights > 0) & (patch.weights < 1)).any() for patch in dataset.training) == boxes


def test_nothing_outside_the_area_is_background_and_labels_may_cross_its_edge(grove, layer, rectangle):
    mosaic, crowns = grove
    area = rectangle(0, 0, 22.4, 32)
    dataset = read(mosaic, layer(crowns[shapely.intersects(crowns, area)], "labels.gpkg"), area=layer([area]))
    assert green_iou(dataset) > 0.97
    patches = dataset.training + dataset.validation
    last_columns = [patch.corner[0] + np.flatnonzero(patch.labelled.any(axis=0)).max() for patch in patches]
    assert max(last_columns) == 223


def test_with_no_area_unlabelled_trees_beyond_the_labels_are_not_background(grove, layer):
    mosaic, crowns = grove
    assert green_iou(read(mosaic, layer(crowns[:15]))) > 0.97


@pytest.mark.parametrize("field", ["class", "Type"])
def test_class_names_as_people_type_them(grove, layer, field):
    mosaic, crowns = grove
    names = np.resize(["Weed", "weed ", "WEEDS", "Crop"], 25)
    dataset = read(mosaic, layer(crowns, **{field: names}))
    assert dataset.card.classes == ("soil", "crop", "weed") and dataset.class_weights == (0.4, 1, 1.4)


def test_trees_labelled_by_their_species_adapt_a_tree_model(grove, layer):
    assert read(grove[0], layer(grove[1], label=["Olive"] * 25), "trees").card.extras == ("core",)


@pytest.mark.parametrize(("value", "nodata"), [(1, 255), (1, 0), (255, None)])
def test_a_class_raster_on_another_grid(grove, raster, value, nodata):
    with rasterio.open(grove[0]) as mosaic:
        mask = np.uint8(mosaic.read(2) > mosaic.read(1)).repeat(2, 0).repeat(2, 1)
    assert green_iou(read(grove[0], raster(mask * np.uint8(value), "labels.tif", cm=5, nodata=nodata))) == 1


def test_unlabelled_pixels_are_not_learned_from(grove, raster):
    with rasterio.open(grove[0]) as mosaic:
        mask = np.uint8(mosaic.read(2) > mosaic.read(1))
    mask[:130] = 255
    assert green_iou(read(grove[0], raster(mask, "labels.tif"))) == 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labelme_on_photos_turned_by_their_exif_tag(tmp_path, discs, orientation):
    for number in range(4):
        exif = Image.Exif()
        exif[0x0112] = orientation
        stored = Image.fromarray(np.dstack(discs((100, 160), [(30 + number, 25, 15), (100, 60, 20)])))
        stored.save(tmp_path / f"{number}.jpg", exif=exif, quality=98, subsampling=0)
        shown = np.array(ImageOps.exif_transpose(Image.open(tmp_path / f"{number}.jpg")))
        _, _, stats, centres = cv2.connectedComponentsWithStats(np.uint8(shown[..., 1] > shown[..., 0]))
        (first, second), radii = centres[1:] + 0.5, np.sqrt(stats[1:, 4] / np.pi)
        shapes = [
            {"label": "Pear", "shape_type": "circle", "points": [[*first], [first[0] + radii[0], first[1]]]},
            {"label": "pear", "points": list(shapely.Point(second).buffer(radii[1]).exterior.coords)},
        ]
        file = {"shapes": shapes, "imageWidth": shown.shape[1], "imageHeight": shown.shape[0]}
        (tmp_path / f"{number}.json").write_text(json.dumps(file), encoding="utf-8-sig")
    dataset = read(None, tmp_path)
    assert dataset.card.classes == ("background", "pear") and green_iou(dataset) > 0.95
    assert {patch.mosaic_index for patch in dataset.training}.isdisjoint(
        patch.mosaic_index for patch in dataset.validation
    )


@pytest.mark.parametrize(("picture", "mask"), [("{}.png", "{}_mask.png"), ("images/{}.png", "masks/{}.png")])
def test_a_folder_of_masks(tmp_path, discs, picture, mask):
    for number in range(4):
        image = np.dstack(discs((100, 160), [(30 + number, 25, 15), (100, 60, 20)]))
        for name, values in ((picture, image), (mask, np.uint8(image[..., 1] > image[..., 0]) * np.uint8(255))):
            (tmp_path / name.format(number)).parent.mkdir(exist_ok=True)
            Image.fromarray(values).save(tmp_path / name.format(number))
    dataset = read([tmp_path], tmp_path, pixel_size=10)
    assert green_iou(dataset) == 1 and dataset.card.resolution_cm == (9, 11)


def test_fine_imagery_of_trees_is_shrunk(raster, discs, layer):
    circles = [(150 + 300 * i, 150 + 300 * j, 110) for i in range(4) for j in range(4)]
    crowns = [shapely.Point(500_000 + x / 50, 4_500_000 - y / 50).buffer(r / 50) for x, y, r in circles]
    dataset = read(raster(discs((1200, 1200), circles), cm=2), layer(crowns))
    assert dataset.card.resolution_cm == pytest.approx((9.9, 12.1), rel=0.02) and green_iou(dataset) > 0.95


def test_a_corrected_weed_layer_leaves_the_crop_to_the_base(raster, discs, layer):
    circles = [(32 + 64 * i, 32 + 64 * j, 14) for i in range(5) for j in range(5)]
    weeds = [shapely.Point(500_000 + x / 200, 4_500_000 - y / 200).buffer(r / 200) for x, y, r in circles]
    dataset = read(raster(discs((320, 320), circles), cm=0.5), layer(weeds), "weeds-rgb")
    assert dataset.labelled_classes == (0, 2) and green_iou(dataset, 2) > 0.95


def test_augmented_tiles_keep_their_labels_in_place(grove, layer):
    dataset = read(grove[0], layer(grove[1]), tile=128)
    draw = TileSampler(dataset.training, dataset.card)
    rng = np.random.default_rng(0)
    for inputs, targets, weights in (draw(rng) for _ in range(40)):
        assert inputs.shape == (3, 128, 128) and targets[:2].sum(axis=0) == pytest.approx(1, abs=1e-4)
        assert ((inputs[1] > inputs[0]) == (targets[1] > 0.5))[weights > 0].mean() > 0.9


def test_the_fingerprint_follows_the_labels_and_not_their_file(grove, layer):
    mosaic, crowns = grove
    fingerprint = read(mosaic, layer(crowns, "a.gpkg")).fingerprint()
    assert read(mosaic, layer(crowns, "b.gpkg")).fingerprint() == fingerprint
    assert read(mosaic, layer(crowns[1:], "c.gpkg")).fingerprint() != fingerprint


def test_bad_labels_get_a_message(grove, layer, raster, rectangle, tmp_path):
    mosaic, crowns = grove
    gap = np.zeros((320, 320), np.uint8)
    gap[::3] = 2
    good = layer(crowns, "good.gpkg")
    (tmp_path / "empty").mkdir()
    far = rasterio.transform.from_origin(600_000, 4_500_000, 0.1, 0.1)
    cases = [
        (layer(shapely.transform(crowns, lambda xy: xy + 900), "far.gpkg"), {}, "outside the mosaic"),
        (raster(gap // 2, "far.tif", transform=far), {}, "outside the mosaic"),
        (
            layer(crowns[:5], "few.gpkg"),
            {"area": layer([rectangle(20, 0, 32, 32)], "east.gpkg")},
            "outside the area",
        ),
        (layer([], "none.gpkg"), {}, "no labels"),
        (layer(shapely.centroid(crowns), "points.gpkg"), {}, "only points"),
        (raster(gap, "gap.tif"), {}, r"crop \(1\) is empty"),
        (good, {"class_names": "soil,crop,weed"}, "is empty"),
        (layer(crowns[:2], "two.gpkg"), {}, "Too little"),
        (good, {"area": layer([rectangle(0, 0, 7, 7)], "small.gpkg")}, "Too little ground"),
        (layer(crowns, "blank.gpkg", label=["crop", None] + ["weed"] * 23), {}, "have no label"),
        (good, {"class_field": "kind"}, "no field kind"),
        (good, {"channels": "nir,red"}, "needs nir"),
        (good, {"channels": "heat"}, "`channels`"),
        (good, {"class_weights": "1"}, "`class_weights`"),
        (good, {"base": "trees", "architecture": "fcn8s"}, "leave out `architecture`"),
        (mosaic, {}, "3 bands"),
        (tmp_path / "missing.gpkg", {}, "no .*missing"),
    ]
    for labels, options, cause in cases:
        with pytest.raises(InputError, match=cause):
            read(mosaic, labels, **options)
    with pytest.raises(InputError, match="No picture"):
        read(None, tmp_path / "empty")
