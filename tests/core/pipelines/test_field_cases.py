"""Mosaics as their producers write them, through every job that reads one."""

import os
import resource
import socket
import subprocess
import sys

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.enums import Resampling

from agriseg import InputError, map_trees, map_weeds
from agriseg.core.io import limits
from agriseg.core.io.raster.source import RasterSource
from agriseg.core.pipelines import measure, segment
from agriseg.jobs import MeasureJob, SegmentJob, TrainJob
from agriseg.training.synthetic.field import paint_field_soil
from agriseg.training.train import open_labelled_mosaics

CIRCLES = [(70, 48, 20), (150, 60, 22), (188, 64, 21), (96, 144, 30)]
INSIDE = np.indices((200, 240))[1] >= 25  # The rest is empty ground.
CROWNS = [shapely.Point(500_000 + x / 10, 4_500_000 - y / 10).buffer(r / 10 - 0.1) for x, y, r in CIRCLES]
LEAF, SOIL = {"blue": 50, "green": 140, "red": 60, "rededge": 120, "nir": 240}, (90, 110, 150, 155, 160)


@pytest.fixture
def flight(discs):
    """Bands by their roles. A green patch lies on the empty ground, and must never be mapped."""
    canopy = discs((200, 240), [*CIRCLES, (10, 100, 12)])[0] == 60

    def stack(roles, factor=1, dtype="uint8", empty=None, alpha=None):
        planes = {
            role: np.where(canopy, leaf, soil) for (role, leaf), soil in zip(LEAF.items(), SOIL, strict=True)
        }
        bands = [planes.get(role, planes["blue"] // 2) * float(factor) for role in roles.split()]
        bands = [band if empty is None else np.where(INSIDE, band, empty) for band in bands]
        return np.array(bands + ([] if alpha is None else [INSIDE * alpha]), dtype)

    return stack


FIVE, ODM = "blue green red rededge nir", "red green blue nir rededge"


def masked_after_overviews(raster, flight):
    path = raster(flight(FIVE).repeat(4, 1).repeat(4, 2), names=FIVE.split(), cm=2.5, tiled=True)
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2], Resampling.average)
    with rasterio.open(path, "r+") as file:
        file.write_mask(INSIDE.repeat(4, 0).repeat(4, 1))
    return path, {}


def one_each(pattern, names, **profile):
    def write(raster, flight):
        bands = flight("green red rededge nir", 1e-3, "float32", -10000)
        return [raster(band, pattern.format(name), **profile) for band, name in zip(bands, names, strict=True)], {}

    return write


PRODUCERS = {
    "Metashape, alpha": lambda r, f: (r(f(FIVE, 128, "uint16", alpha=65535)), {"sensor": "micasense"}),
    "Metashape, white": lambda r, f: (r(f(FIVE, 128, "uint16", 65535)), {"bands": FIVE.replace(" ", ",")}),
    "Metashape, thermal": lambda r, f: (r(f(FIVE + " heat", 128, "uint16", 0)), {"sensor": "micasense-thermal"}),
    "Sequoia, 12 bits": lambda r, f: (r(f("green red rededge nir", 16, "uint16", 4095)), {"sensor": "sequoia"}),
    "OpenDroneMap, tiny": lambda r, f: (
        r(f(ODM, 1e-7, "float32", alpha=255), names=(*ODM.title().split(), None)),
        {},
    ),
    "Mavic 3M": lambda r, f: (
        r(f("red green nir rededge", 200, "uint16", alpha=65535), names=("Red", "Green", "NIR", "RedEdge", None)),
        {},
    ),
    "Pix4Dmapper": one_each(
        "farm_transparent_reflectance_{}.tif", ("green", "red", "red edge", "nir"), nodata=-10000
    ),
    "Pix4Dmapper, no tag": one_each("farm_reflectance_{}.tif", ("green", "red", "red edge", "nir")),
    "PIX4Dfields": lambda r, f: (
        r(
            f(FIVE, 1e-3, "float32", alpha=1),
            "Orthomosaic.data.tif",
            ("Blue", "Green", "Red", "Red edge", "NIR", "Alpha"),
        ),
        {},
    ),
    "DJI Terra": one_each("result_{}.tif", ("Green", "Red", "RedEdge", "NIR"), nodata=-10000),
    "NaN, no tag": lambda r, f: (r(f(FIVE, 1, "float32", np.nan), names=FIVE.split()), {}),
    "white, as floats": lambda r, f: (r(f(FIVE, 1, "float32", 255), names=FIVE.split()), {}),
    "RGB and a picked band": lambda r, f: (
        r(f("red green blue nir", empty=0), photometric="rgb", alpha="unspecified"),
        {"bands": "auto,auto,auto,nir"},
    ),
    "strips": lambda r, f: (r(f(FIVE, alpha=255), names=(*FIVE.split(), None), blockysize=1, compress="lzw"), {}),
    "a mask added after overviews": masked_after_overviews,
}


@pytest.mark.parametrize("producer", PRODUCERS)
def test_every_job_gets_the_same_numbers(producer, raster, flight, layer, toy_model, ndvi_model, tmp_path):
    mosaic, options = PRODUCERS[producer](raster, flight)
    green = toy_model(("red", "green"), ("background", "canopy"), [[0, 0], [-25, 21]])
    area = (flight("red")[0][INSIDE] == 60).sum() / 100

    trees = map_trees(mosaic, tmp_path / "trees.gpkg", model=green, **options)
    assert (trees.count, trees.mapped_m2, trees.area_m2) == (4, pytest.approx(430), pytest.approx(area, rel=0.005))
    assert np.allclose(geopandas.read_file(trees.output).ndvi, 0.6, atol=1e-3)
    weeds = map_weeds(mosaic, tmp_path / "weeds.gpkg", model=ndvi_model, fallow=True, **options)
    assert (weeds.count, weeds.area_m2) == (3, pytest.approx(area))
    assert segment.run(SegmentJob(mosaic, tmp_path / "c.tif", model=green, **options)).mapped_m2 == pytest.approx(
        430
    )
    measured = measure.run(MeasureJob(layer(CROWNS), tmp_path / "m.gpkg", mosaic=mosaic, **options))
    assert np.allclose(geopandas.read_file(measured.output).ndvi, 0.6, atol=1e-3)

    (labelled,) = open_labelled_mosaics(TrainJob(mosaic, "m.onnx", labels=layer(CROWNS), **options))
    grid = labelled.imagery.grid.fit_resolution(10, 10)
    assert np.array_equal(labelled.imagery.read(grid, grid.window)[1], INSIDE)


def test_pix4d_bytes_with_an_impossible_no_data_value(raster, flight, green_model, tmp_path):
    path = raster(flight("red green blue", empty=0), photometric="rgb", blockysize=1, compress="lzw", nodata=123)
    path.write_bytes(path.read_bytes().replace(b"123\0", b"-10\0"))
    assert map_trees(path, tmp_path / "trees.gpkg", model=green_model).mapped_m2 == pytest.approx(430)


def test_a_turned_mosaic_gives_the_same_weeds_in_the_same_places(raster, flight, ndvi_model, tmp_path):
    turned = Affine.translation(500_000, 4_500_000) @ Affine.rotation(30) @ Affine.scale(0.1, -0.1)
    path = raster(flight("red nir", empty=0), names=("red", "nir"), transform=turned)
    found = geopandas.read_file(map_weeds(path, tmp_path / "w.gpkg", model=ndvi_model, fallow=True).output)
    assert found.area_m2.sum() == pytest.approx(found.area.sum())
    assert found.centroid[0].coords[0] == pytest.approx(turned @ (70, 48), abs=1e-3)


def test_bands_of_two_flights_are_refused(raster, flight, tmp_path):
    red, nir = raster(flight("red"), "red.tif"), raster(flight("nir"), "nir.tif", crs="EPSG:32633")
    with pytest.raises(InputError, match="does not overlap"):
        map_weeds([red, nir], tmp_path / "w.gpkg")


def test_a_sensor_with_other_bands_is_refused(raster, flight, tmp_path):
    with pytest.raises(InputError, match="`sensor` sequoia lists 4 bands but the mosaic has 5"):
        map_trees(raster(flight(FIVE)), tmp_path / "t.gpkg", sensor="sequoia")


@pytest.mark.parametrize("collar", [0, 255])
@pytest.mark.parametrize("model", ["trees", "trees-fast", "weeds-rgb"])
def test_bare_soil_in_a_compressed_collar_gives_nothing(raster, tmp_path, collar, model):
    rows, columns = np.indices((420, 420)) - 210
    values = np.moveaxis(paint_field_soil(np.random.default_rng(3), 420, 0.4)[..., :3], 2, 0) * 300
    values = np.where(abs(rows + columns / 3) + abs(columns - rows / 3) < 220, values.clip(20, 235), collar)
    cm, mapping = (0.6, map_weeds) if "weeds" in model else (10, map_trees)
    path = raster(values.astype(np.uint8), cm=cm, compress="jpeg", photometric="ycbcr", tiled=True)
    result = mapping(path, tmp_path / "out.gpkg", model=model)
    assert result.cover_pct < 0.05 and result.mapped_m2 == pytest.approx(
        (values[0] != collar).sum() * cm**2 / 1e4, rel=0.1
    )


def test_each_strip_is_decoded_about_once(raster, green_model, tmp_path, monkeypatch):
    rows, decode = [], RasterSource.decode
    monkeypatch.setattr(RasterSource, "decode", lambda *a, **k: rows.append(a[2].shape[0]) or decode(*a, **k))
    path = raster(np.full((3, 12_000, 2000), 90, np.uint8), cm=2, blockysize=1, compress="lzw")
    map_trees(path, tmp_path / "trees.gpkg", model=green_model)
    assert 12_000 <= sum(rows) < 1.5 * 12_000


def vrt(folder, width, height, bands=3, content="", block=""):
    names = ("red", "green", "blue")
    body = "".join(
        f'<VRTRasterBand dataType="Byte" band="{n + 1}" {block}><Description>{names[n] if n < 3 else ""}'
        f"</Description>{content.format(n + 1)}</VRTRasterBand>"
        for n in range(bands)
    )
    place = "<SRS>EPSG:32632</SRS><GeoTransform>500000,0.02,0,4500000,0,-0.02</GeoTransform>"
    (folder / "big.vrt").write_text(
        f'<VRTDataset rasterXSize="{width}" rasterYSize="{height}">{place}{body}</VRTDataset>'
    )
    return folder / "big.vrt"


def test_bands_of_different_types_in_one_file_are_refused(tmp_path):
    path = vrt(tmp_path, 9, 9)
    path.write_text(path.read_text().replace("Byte", "UInt16", 1))
    with pytest.raises(InputError, match="uint16, uint8"):
        map_trees(path, tmp_path / "t.gpkg")


def capped(*words, gigabytes=1.5, seconds=20):
    """The command with its heap and its time limited."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 2**30),) * 2)
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # Each thread reserves memory.

    command = [sys.executable, "-I", "-m", "agriseg", *map(str, words)]
    return subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, timeout=seconds)


linux = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")


@linux
def test_a_sparse_50_000_px_vrt_maps_in_bounded_memory(raster, discs, green_model, tmp_path):
    part = raster(discs((500, 500), [(250, 250, 100)]), cm=2)
    square = 'xSize="500" ySize="500"/>'
    content = (
        f"<SimpleSource><SourceFilename>{part}</SourceFilename><SourceBand>{{}}</SourceBand>"
        f'<SrcRect xOff="0" yOff="0" {square}<DstRect xOff="30000" yOff="41000" {square}</SimpleSource>'
    )
    done = capped(
        "trees",
        vrt(tmp_path, 50_000, 50_000, content=content),
        "--model",
        green_model,
        "-o",
        tmp_path / "t.gpkg",
        seconds=300,
    )
    assert done.stdout.startswith("Trees: 1\n"), done.stderr
    assert geopandas.read_file(tmp_path / "t.gpkg").area_m2[0] == pytest.approx(4 * np.pi, rel=0.01)


@linux
@pytest.mark.parametrize(
    "size", [(limits.SIDE + 1, 10), (200_000, 200_000), (2**31 - 1, 2**31 - 1), (99, 99, 5000)]
)
def test_a_raster_beyond_the_limits_is_refused_at_once(tmp_path, size):
    done = capped("trees", vrt(tmp_path, *size), "-o", tmp_path / "t.gpkg")
    assert done.returncode == 2 and "limit" in done.stderr and done.stderr.count("\n") == 1


@linux
def test_huge_stored_tiles_and_polygons_are_refused_at_once(raster, flight, layer, tmp_path):
    profile = {"tiled": True, "blockxsize": 16384, "blockysize": 16384, "sparse_ok": True}
    rasterio.open(tmp_path / "tiles.tif", "w", "GTiff", 20_000, 20_000, 3, dtype="uint8", **profile).close()
    ring = 9 * np.exp(2j * np.pi * np.linspace(0, 1, limits.POLYGON_VERTICES + 9, endpoint=False))
    round_area = layer([shapely.polygons(np.c_[500_010 + ring.real, 4_499_990 + ring.imag])])
    for words in ([tmp_path / "tiles.tif"], [raster(flight("red green blue")), "--area", round_area]):
        done = capped("trees", *words, "--model", "trees-fast", "-o", tmp_path / "t.gpkg")
        assert done.returncode == 2 and "limit" in done.stderr


def test_mapping_opens_no_connection(raster, flight, tmp_path):
    """Python's sockets are audited, and native libraries would come to the proxy."""
    script = """
import sys
watched = "socket.connect", "socket.getaddrinfo", "socket.sendto"
sys.addaudithook(lambda event, _: event in watched and print(event))
import agriseg
agriseg.map_trees(sys.argv[1], "t.gpkg", model="trees-fast")
agriseg.map_weeds(sys.argv[1], "w.gpkg", resolution=10)
"""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        variables = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and name != "CI"}
        variables |= dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), address)
        command = [sys.executable, "-I", "-c", script, raster(flight("red green blue"))]
        assert subprocess.check_output(command, env=variables, cwd=tmp_path) == b""
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


REFUSED = {
    "615.tif": "5 bands",
    "test_multispectral.tif": "6 bands",
    "ndvi_validation.tif": "Cannot tell which band",
    "soy_dsm.tif": "Cannot tell which band",
    "soy_dtm.tif": "Cannot tell which band",
    "rgb_uint16.tif": "`pixel_size`",
    "orthophoto.tif": "50 cm, too coarse",
}


def test_real_files_map_or_are_refused_for_a_reason(data, tmp_path):
    for path in sorted((data / "as_saved").glob("*/*.tif")):
        if path.name in REFUSED:
            with pytest.raises(InputError, match=REFUSED[path.name]):
                map_trees(path, tmp_path / path.stem, model="trees-fast")
        else:
            assert map_trees(path, tmp_path / path.stem, model="trees-fast").mapped_m2 > 5


def test_real_saturated_leaves_and_a_real_ndvi(data, layer, tmp_path):
    with rasterio.open(lettuce := data / "as_saved/pliman/lettuce.tif") as file:
        valid = (file.read() != 255).any(0).sum()
    assert map_weeds(lettuce, tmp_path / "w.gpkg").mapped_m2 == pytest.approx(valid / 1e4, rel=1e-4)
    folder = data / "as_saved/data-to-science"
    with rasterio.open(folder / "ndvi_validation.tif") as file:
        window = rasterio.windows.Window(80, 80, 20, 20)
        plot, right = (
            layer([shapely.box(*file.window_bounds(window))], crs=file.crs),
            file.read(1, window=window).mean(),
        )
    job = MeasureJob(plot, tmp_path / "m.gpkg", mosaic=folder / "test_multispectral.tif", bands="-,-,red,nir,-,-")
    assert geopandas.read_file(measure.run(job).output).ndvi[0] == pytest.approx(right, abs=0.002)
